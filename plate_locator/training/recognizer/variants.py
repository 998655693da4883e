"""New plates from existing ones: flipped, or with another Chinese province."""

from dataclasses import replace
from random import Random

import cv2
import numpy as np

from ...imaging.boxes import compute_bounds, to_corners
from ...reading.alphabet import PROVINCES, ROTATABLE
from ...synthetic.texts import ASYMMETRIC
from ...synthetic.typefaces import Typefaces
from ..flat_plates import FlatPlate


def flip_plate(plate: FlatPlate, is_mirrored: bool, min_asymmetric: int) -> FlatPlate:
    """Mirrors the plate or rotates it by 180°, which makes it a rejection example.

    It is left unchanged if fewer than `min_asymmetric` of its characters would show the flip.
    """
    shows_flip = (c in ASYMMETRIC if is_mirrored else c not in ROTATABLE for c in plate.text or "")
    if sum(shows_flip) < min_asymmetric:
        return plate
    left, top, right, bottom = compute_bounds(plate.corners)
    height, width = plate.pixels.shape
    top, bottom = (top, bottom) if is_mirrored else (height - bottom, height - top)
    corners = to_corners(np.array([width - right, top, width - left, bottom], np.float32))
    pixels = cv2.flip(plate.pixels, 1 if is_mirrored else -1)
    return replace(plate, pixels=pixels, corners=corners, text=None)


def replace_province(plate: FlatPlate, typefaces: Typefaces, rng: Random) -> FlatPlate:
    """A real Chinese plate of seven characters, with a rendered province in its first cell."""
    if not plate.text or len(plate.text) != 7 or not typefaces.chinese:
        return plate
    left, top, right, bottom = compute_bounds(plate.corners).tolist()
    width, height = right - left, bottom - top
    rows = slice(round(top + 0.1 * height), round(bottom - 0.1 * height))
    columns = slice(round(left + 0.015 * width), round(left + 0.155 * width))
    pixels = plate.pixels.astype(np.float32)
    first_half = pixels[rows, columns.start : int(left + width / 2)]
    dark, median, light = np.percentile(first_half, (12, 50, 95))
    paper, ink = (dark, light) if median - dark < light - median else (light, dark)
    cell, province = pixels[rows, columns], rng.choice(PROVINCES)
    glyph = np.pad(rng.choice(typefaces.chinese)[province], ((0, 0), (4, 3)))
    mask = cv2.resize(glyph, cell.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    mask = cv2.GaussianBlur(mask, (0, 0), max(0.5, 35 / plate.size) * rng.uniform(0.8, 1.3))
    cell[:] = paper + (ink - paper) * (mask * rng.uniform(0.85, 1.3)).clip(0, 1)
    return replace(plate, pixels=pixels.astype(np.uint8), text=province + plate.text[1:])
