"""Rectified colour crops of detected plates."""

import math

import cv2
import numpy as np

from ..results import Plate, Result
from .arrays import Pixels
from .boxes import to_corners
from .decoding import ImageSource, to_picture

_CROP_MARGIN = (0.03, 0.06)  # OCR engines lose characters that touch the edge
_CROP_MIN_HEIGHT = 64


def crops(image: ImageSource, result: Result) -> list[Pixels]:
    """Each plate seen square-on. The arguments and errors are those of `draw`.

    Returns:
        A BGR array for each plate, in the result's order, with a thin margin. A small plate is
        enlarged towards 64 pixels high, by at most 8 times.
    """
    pixels = to_picture(image).bgr() if result.plates else np.empty(0)
    return [rectify_plate(pixels, plate) for plate in result.plates]


def rectify_plate(pixels: Pixels, plate: Plate) -> Pixels:
    """One of `crops`, from pixels that are already decoded."""
    a, b, c, d = plate.corners
    width = max(1.0, (math.dist(a, b) + math.dist(d, c)) / 2)
    height = max(1.0, (math.dist(a, d) + math.dist(b, c)) / 2)
    sides = np.array([width, height]) * min(8.0, max(1.0, _CROP_MIN_HEIGHT / height))
    margin = sides * _CROP_MARGIN
    target = to_corners(np.concatenate([margin, margin + sides])).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(np.array(plate.corners, np.float32) - 0.5, target - 0.5)
    size_wh = np.ceil(sides + 2 * margin).astype(int).tolist()
    return cv2.warpPerspective(
        pixels, matrix, size_wh, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
