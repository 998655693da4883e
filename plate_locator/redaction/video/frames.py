"""One frame's planes, in display orientation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ...detection.mask_filter import MASK_GREY
from ...imaging.arrays import Pixels
from ..painting import Shapes, paint_shapes


@dataclass(frozen=True)
class Orientation:
    """From stored to display orientation: a transposition, then a row step and a column step."""

    transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def from_matrix(cls, matrix: Sequence[int] | None) -> Orientation:
        """The nearest to a display matrix, which shows (x, y) at (ax + cy, bx + dy)."""
        a, b, _, c, d, *_ = matrix or (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return cls(transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def get_upright_view(self, stored: Pixels) -> Pixels:
        return (stored.T if self.transposed else stored)[:: self.row_step, :: self.column_step]

    def copy_upright(self, stored: Pixels) -> Pixels:
        """A contiguous `get_upright_view`. OpenCV copies several times faster than NumPy."""
        pixels = cv2.transpose(stored) if self.transposed else stored
        code = {(-1, 1): 0, (1, -1): 1, (-1, -1): -1}.get((self.row_step, self.column_step))
        return np.ascontiguousarray(pixels) if code is None else cv2.flip(pixels, code)


@dataclass(frozen=True)
class Frame:
    """Planar YUV, of 8 bits or more."""

    stored: Any
    """A PyAV frame that nothing else refers to, so it may be painted."""
    seconds: float
    orientation: Orientation

    def to_grey(self) -> Pixels:
        """Upright and of 8 bits. It may share the frame's memory."""
        luma, extra_bits = get_planes(self.stored)[0], self._extra_bits
        return self.orientation.copy_upright(
            cv2.convertScaleAbs(luma, alpha=0.5**extra_bits) if extra_bits else luma
        )

    def paint_masks(self, shapes: Shapes, blur: bool) -> None:
        planes = [self.orientation.get_upright_view(plane) for plane in get_planes(self.stored)]
        for plane, grey in zip(planes, (MASK_GREY, 128, 128), strict=True):
            y, x = np.divide(plane.shape, planes[0].shape)
            paint_shapes(plane, shapes.scale_axes(x, y), [grey << self._extra_bits], blur)

    @property
    def _extra_bits(self) -> int:
        return int(self.stored.format.components[0].bits) - 8


def get_planes(frame: Any) -> list[Pixels]:
    """Views of a PyAV frame's planes, without the padding that ends each row."""
    kind = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [
        np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
