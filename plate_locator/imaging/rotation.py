"""An image rotated by any angle."""

import cv2
import numpy as np

from .arrays import Floats, Pixels
from .boxes import to_corners
from .pyramid import PADDING_GREY


def rotate_image(
    pixels: Pixels, degrees: float, outside: int = PADDING_GREY
) -> tuple[Pixels, Floats]:
    """All of the image, rotated anticlockwise; and the (2, 3) affine map from that back to it."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    corners = to_corners(np.array([0, 0, width - 1, height - 1])) @ matrix[:, :2].T
    matrix[:, 2] = -corners.min(axis=0)
    size_wh = (np.rint(np.ptp(corners, axis=0)).astype(int) + 1).tolist()
    whole = cv2.warpAffine(pixels, matrix, size_wh, borderValue=(outside,) * 3)
    return whole, cv2.invertAffineTransform(matrix)
