"""Rasterises text as masks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..imaging.arrays import Pixels
from .scripts import OTHER_SCRIPTS, Script

_FONT_SIZE = 40
_built_in_font = cache(lambda: ImageFont.load_default(_FONT_SIZE))


@cache
def _load_font(name: str | None) -> ImageFont.FreeTypeFont | None:
    """None if it is not installed."""
    try:
        return ImageFont.truetype(name, _FONT_SIZE) if name else None
    except OSError:
        return None


@cache
def list_installed_scripts() -> list[Script]:
    """The other scripts, each with those of its fonts that are here."""
    scripts = [replace(each, fonts=tuple(filter(_load_font, each.fonts))) for each in OTHER_SCRIPTS]
    return [script for script in scripts if script.fonts]


def rasterise_text(
    text: str,
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont,
    size_wh: tuple[int, int],
    origin_xy: tuple[int, int],
    stroke_width: int,
    anchor: str | None = None,
) -> Image.Image:
    """White `text` on a black image. `anchor` is Pillow's: the text's point at `origin_xy`."""
    image = Image.new("L", size_wh)
    ImageDraw.Draw(image).text(origin_xy, text, 255, font, anchor, stroke_width=stroke_width)
    return image


def render_text_mask(text: str, font_name: str | None) -> Pixels:
    """White `text` on black, cut to its ink. Pillow's typeface stands in for a missing font."""
    font = _load_font(font_name) or _built_in_font()
    stroke = 0 if _load_font(font_name) else 1  # Pillow's own typeface is thinner than a plate's
    image = rasterise_text(text, font, (int(font.getlength(text)) + 24, 96), (12, 12), stroke)
    return np.asarray(image.crop(image.getbbox()))


def join_masks(masks: Sequence[Pixels], gap: int) -> Pixels:
    """Masks brought to one height, with `gap` pixels between them."""
    height = 32
    parts = []
    for mask in masks:
        width = max(1, round(mask.shape[1] * height / max(mask.shape[0], 20)))
        parts += [cv2.resize(mask, (width, height)), np.zeros((height, gap), np.uint8)]
    return np.hstack(parts[:-1])
