"""A grey image at halving sizes."""

import cv2
import numpy as np

from .arrays import Floats, Pixels

PADDING_GREY = 114
"""The grey level that pads the frame in the networks' training data."""


def halve_image(grey: Pixels) -> Pixels:
    """Means of 2x2 blocks; an odd last row or column is dropped, so scales stay exact."""
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    return cv2.resize(
        grey[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
    )


def pad_image(grey: Pixels, margin: int) -> Pixels:
    return cv2.copyMakeBorder(
        grey, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=(PADDING_GREY,)
    )


class Pyramid:
    """A grey image and its halvings, each made when first asked for.

    Coordinates are always the original's, of whose pixels one of `grey`'s spans `reduction`.
    """

    def __init__(self, grey: Pixels, reduction: int = 1) -> None:
        self._levels = [grey]
        self._reduction = reduction

    def get_level(self, step: float) -> tuple[Pixels, int]:
        """The coarsest level whose pixels span at most `step` original ones, and their span."""
        index = 0
        while 2 * self._reduction << index <= step and min(self._levels[index].shape) >= 2:
            index += 1
            if index == len(self._levels):
                self._levels.append(halve_image(self._levels[-1]))
        return self._levels[index], self._reduction << index

    def sample_patch(self, matrix: Floats, size_wh: tuple[int, int], step: float) -> Pixels:
        """A patch whose point (u, v) shows the image at `matrix` @ (u, v, 1)."""
        level, span = self.get_level(step)
        (a, b, x), (c, d, y) = (matrix / span).tolist()
        # OpenCV puts integer coordinates at pixel centres; ours are at pixel corners.
        centred = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(level, centred, size_wh, flags=flags, borderValue=(PADDING_GREY,))
