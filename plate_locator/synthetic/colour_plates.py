"""Colour plates of many shapes and scripts, as BGRA sprites."""

from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.arrays import Pixels
from .random_choice import choose_item
from .scripts import BUILT_IN, Script
from .sprites import Colour, apply_weathering, make_blank_sprite, round_corners
from .stamping import stamp_colour
from .text_masks import join_masks, render_text_mask
from .texts import generate_characters

ASPECTS = {
    "long": (3.0, 5.0),
    "short": (1.9, 2.6),
    "two-row": (1.35, 2.2),
    "square": (0.95, 1.35),
    "tall": (0.6, 0.95),
}
"""Width over height, by layout."""
DARK_ON_LIGHT: tuple[tuple[Colour, Colour], ...] = (
    *(((238, 238, 238), (20, 20, 20)),) * 4,
    ((30, 200, 240), (15, 15, 15)),
    ((235, 235, 235), (30, 30, 170)),
    ((230, 235, 235), (110, 45, 20)),
    ((225, 235, 230), (50, 95, 20)),
    ((170, 225, 150), (15, 15, 15)),
    ((40, 140, 245), (15, 15, 15)),
)
LIGHT_ON_DARK: tuple[tuple[Colour, Colour], ...] = (
    *(((22, 22, 22), (232, 232, 232)),) * 2,
    ((165, 65, 15), (240, 240, 240)),
    ((35, 30, 170), (240, 240, 240)),
    ((55, 105, 20), (240, 240, 240)),
    ((20, 20, 20), (40, 205, 240)),
)
_BANDS = ((160, 60, 10), (30, 30, 190), (230, 180, 90), (20, 140, 245), (60, 140, 30), (30, 30, 30))


class _Print(NamedTuple):
    mask: Pixels
    text: str


class ColourPlate(NamedTuple):
    sprite: Pixels
    text: str


def draw_colour_plate(
    rng: np.random.Generator,
    layout: str,
    script: Script = BUILT_IN,
    latin: Script = BUILT_IN,
    colours: tuple[tuple[Colour, Colour], ...] = DARK_ON_LIGHT + LIGHT_ON_DARK,
    unusual_fraction: float = 0,
) -> ColourPlate:
    """A random plate. `latin` supplies the digits of scripts that have none of their own.

    `unusual_fraction` is the probability of each of: spaced letters, small characters in wide
    margins, a deep header band, and rounded corners. Very short texts are a quarter as likely.
    """

    def is_unusual(factor: float = 1) -> bool:
        return bool(unusual_fraction and rng.random() < factor * unusual_fraction)

    spacing, is_sparse = " " * is_unusual(), is_unusual()
    paper, ink_colour = choose_item(rng, colours)
    ink = (*ink_colour, 255)
    sprite = make_blank_sprite(rng.uniform(*ASPECTS[layout]), paper)
    height, width = sprite.shape[:2]
    font = choose_item(rng, script.fonts)
    borrows_digits = script is not latin and script.digits == latin.digits
    digit_font = choose_item(rng, latin.fonts) if borrows_digits else font

    def draw_letters(min_count: int, max_count: int) -> _Print:
        text = generate_characters(rng, script.letters, min_count, max_count)
        return _Print(render_text_mask(spacing.join(text), font), text)

    def draw_digits(min_count: int, max_count: int) -> _Print:
        text = generate_characters(rng, script.digits, min_count, max_count)
        return _Print(render_text_mask(text, digit_font), text)

    def join_groups(*groups: _Print) -> _Print:
        masks, texts = zip(*(groups[i] for i in rng.permutation(len(groups))), strict=True)
        return _Print(join_masks(masks, int(rng.integers(3, 22))), "".join(texts))

    left, top = rng.uniform(0.04, 0.09), rng.uniform(0.08, 0.15)
    left *= rng.uniform(1, 2.5) if is_sparse else 1
    right, bottom = 1 - left, 1 - top
    band = (*choose_item(rng, _BANDS), 255)
    if layout == "long" and rng.random() < 0.5:
        sprite[:, : width // 11] = band
        stamp_colour(
            sprite, draw_letters(1, 2).mask, (0.02, 0.58, 0.07, 0.85), (235, 235, 235, 255)
        )
        left = 0.12
    elif rng.random() < (0.15 if layout == "long" else 0.4):
        fraction = rng.uniform(0.17, 0.42 if layout != "long" and is_unusual() else 0.3)
        sprite[: int(height * fraction)] = band
        stamp_colour(
            sprite,
            draw_letters(4, 9).mask,
            (0.25, 0.04, 0.75, fraction - 0.04),
            (*choose_item(rng, (paper, ink_colour)), 255),
        )
        top = fraction + 0.05
    elif layout == "short":
        _draw_background(sprite, rng)
        stamp_colour(sprite, draw_letters(5, 10).mask, (0.26, 0.07, 0.74, 0.21), band)
        top = 0.3
    if layout != "long" and rng.random() < (0.7 if layout == "short" else 0.15):
        stamp_colour(sprite, draw_letters(7, 14).mask, (0.2, 0.84, 0.8, 0.94), ink)
        bottom = 0.79

    if layout in ("long", "short") and is_unusual(0.25):
        rows, left = [join_groups(draw_letters(1, 1), draw_digits(1, 2))], rng.uniform(0.25, 0.39)
        right = 1 - left
    elif layout == "long":
        rows = [
            join_groups(
                draw_letters(1, 3),
                draw_digits(3, 4),
                choose_item(rng, (draw_letters, draw_digits))(1, 2),
            )
        ]
    elif layout == "short":
        styles = (
            (draw_letters(1, 3), draw_digits(3, 4)),
            (draw_digits(1, 3), draw_letters(1, 3), draw_digits(1, 3)),
            (draw_digits(3, 6),),
        )
        rows = [join_groups(*styles[rng.choice(3, p=(0.5, 0.35, 0.15))])]
    else:
        rows = [
            join_groups(draw_letters(1, 3), draw_digits(1, 2))
            if rng.random() < 0.6
            else draw_letters(2, 4),
            draw_digits(3, 5),
        ]
        if layout != "two-row" and rng.random() < 0.35:
            rows.append(draw_letters(2, 3))
        if rng.random() < 0.25:
            rows.reverse()
    weights = rng.uniform(0.6, 1.0, len(rows))
    edges = top + (bottom - top + 0.07) * np.append(0, weights.cumsum()) / weights.sum()
    for index, (mask, _) in enumerate(rows):
        inset = rng.uniform(0, 0.18) if len(rows) > 1 and index != 1 else 0
        upper, lower = edges[index], edges[index + 1] - 0.07
        margin = (lower - upper) * rng.uniform(0, 0.2) if is_sparse else 0
        stamp_colour(
            sprite, mask, (left + inset, upper + margin, right - inset, lower - margin), ink
        )

    if rng.random() < 0.7:
        gap = int(rng.integers(0, 4))
        cv2.rectangle(
            sprite, (gap, gap), (width - 1 - gap, height - 1 - gap), ink, int(rng.integers(1, 3))
        )
    if rng.random() < 0.4:
        for x in (width // 5, 4 * width // 5):
            cv2.circle(sprite, (x, height // 9), 2, (90, 90, 90, 255), -1, cv2.LINE_AA)
    if is_unusual():
        round_corners(sprite, rng.uniform(0.04, 0.12))
    return ColourPlate(apply_weathering(sprite, rng), "".join(text for _, text in rows))


def _draw_background(sprite: Pixels, rng: np.random.Generator) -> None:
    """A faint landscape, as many North American plates have."""
    blots = cv2.resize(
        rng.uniform(-1, 1, (4, 6, 3)), sprite.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    sprite[..., :3] = np.clip(sprite[..., :3] + blots * rng.uniform(0, 60), 0, 255)
