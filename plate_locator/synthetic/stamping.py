"""Blends a text mask into a plate.

The two functions round the box and resample the mask differently. The sample images depend on the
first and the recognizer's training distribution on the second, so neither can replace the other.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels


def stamp_colour(
    image: Pixels, mask: Pixels, relative_box: Sequence[float], colour: Sequence[float]
) -> None:
    """Ink `mask`, stretched over the `xyxy` part of `image` given as fractions of its sides."""
    height, width = image.shape[:2]
    left, top, right, bottom = (np.array(relative_box) * (width, height, width, height)).astype(int)
    part = image[top:bottom, left:right]
    if part.size:
        ink = cv2.resize(mask, part.shape[1::-1], interpolation=cv2.INTER_AREA)[..., None] / 255
        part[:] = part + ink * (np.array(colour, float) - part)


RelativeBox = tuple[float, float, float, float]
"""`xyxy` as fractions of the plate's sides."""


def stamp_grey(canvas: Floats, mask: Pixels, relative_box: RelativeBox, grey: float) -> None:
    """Ink `mask`, stretched over that part of the canvas."""
    height, width = canvas.shape
    left, top = max(0, round(relative_box[0] * width)), max(0, round(relative_box[1] * height))
    part = canvas[
        top : max(0, round(relative_box[3] * height)), left : max(0, round(relative_box[2] * width))
    ]
    if part.size:
        if mask.shape[1] > 1.5 * part.shape[1] or len(mask) > 1.5 * len(part):
            across, down = mask.shape[1] // part.shape[1], len(mask) // len(part)
            mask = cv2.blur(mask, (max(1, across), max(1, down)))
        part += (grey - part) * cv2.resize(mask, part.shape[::-1]) * np.float32(1 / 255)
