"""A plate rectified into the recognizer's input, and what the recognizer answers about it."""

import math

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import to_corners
from ..imaging.pyramid import Pyramid
from ..inference.inputs import standardise_input

CROP_WH = (128, 48)
WIDE_CROP_WH = (192, 48)
"""The large recognizer's input: the same region, at a higher resolution along the text."""
_PLATE_FRACTION = (0.86, 0.84)  # the margin shows a character that the corners cut through
_PLATE_WH = np.multiply(CROP_WH, _PLATE_FRACTION)
PLATE_IN_CROP = to_corners(np.concatenate([CROP_WH - _PLATE_WH, CROP_WH + _PLATE_WH]) / 2).astype(
    np.float32
)
TEXT_WINDOW = np.s_[8:40, 14:114]
"""The part of a crop that holds the characters, and sets its exposure."""
_TEXT_WINDOW_BY_WIDTH = {CROP_WH[0]: TEXT_WINDOW, WIDE_CROP_WH[0]: np.s_[8:40, 21:171]}
_CONTRAST_FLOOR = 2.0

# The network's output is one row: these columns, then each position's class probabilities.
REJECTION_LOGIT = 0
"""The logit that the crop is unreadable."""
CORNER_OFFSETS = slice(1, 9)
"""The plate's corners relative to `PLATE_IN_CROP`, in crop widths and heights."""
POSITION_COUNT = 64
"""Two rows of 32, end to end. At each there is one character, or a blank, which is class 0."""


def compute_crop_matrix(corners: Floats) -> Floats:
    """The perspective transform from a crop to the image, for a plate at `corners`."""
    return cv2.getPerspectiveTransform(PLATE_IN_CROP, corners.astype(np.float32))


def rectify_crop(pyramid: Pyramid, corners: Floats, size_wh: tuple[int, int] = CROP_WH) -> Pixels:
    """The plate at `corners` (4, 2), seen square-on. The image's edge is continued outwards."""
    a, b, c, d = corners.tolist()
    stretch = np.array([size_wh[0] / CROP_WH[0], 1], np.float32)
    across = (math.dist(a, b) + math.dist(d, c)) / 2 / _PLATE_WH[0] / stretch.item(0)
    down = (math.dist(a, d) + math.dist(b, c)) / 2 / _PLATE_WH[1]
    level, span = pyramid.get_level(1.3 * math.sqrt(across * down))
    # OpenCV puts integer coordinates at pixel centres; ours are at pixel corners.
    matrix = cv2.getPerspectiveTransform(
        PLATE_IN_CROP * stretch - 0.5, (corners / span - 0.5).astype(np.float32)
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(level, matrix, size_wh, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def standardise_crop(crop: Pixels) -> Pixels:
    """Encodes a crop as the network's input, normalising its exposure."""
    return standardise_input(crop, _TEXT_WINDOW_BY_WIDTH[crop.shape[1]], _CONTRAST_FLOOR)
