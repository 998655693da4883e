"""Overlapping tiles, so that a large image needs no more working memory than a small one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from .arrays import Floats


@dataclass(frozen=True)
class Tile:
    window: tuple[slice, slice]
    """Rows and columns to read: the core and the margin around it."""
    core: tuple[int, int, int, int]
    """`xyxy` that this tile owns. The cores partition the image."""

    @property
    def origin_xy(self) -> tuple[int, int]:
        return self.window[1].start, self.window[0].start

    def scale_down(self, factor: int) -> Tile:
        """The same tile in an array that is downscaled by `factor`."""
        rows, columns = (slice(each.start // factor, each.stop // factor) for each in self.window)
        left, top, right, bottom = (edge // factor for edge in self.core)
        return Tile((rows, columns), (left, top, right, bottom))

    def copy_core(self, part: Floats, whole: Floats) -> None:
        """Copies the core of `part`, which was computed from the window, into `whole`."""
        (left, top, right, bottom), (x, y) = self.core, self.origin_xy
        whole[top:bottom, left:right] = part[top - y : bottom - y, left - x : right - x]


def split_into_tiles(
    shape: tuple[int, ...], side: int, margin: int = 0, step: int = 1
) -> Iterator[Tile]:
    """Tiles of about equal size, with cores of at most `side` that start on multiples of `step`."""

    def split_axis(length: int) -> list[tuple[int, int]]:
        stride = math.ceil(length / math.ceil(length / side) / step) * step
        return list(pairwise([*range(0, length, stride), length]))

    for (top, bottom), (left, right) in product(split_axis(shape[0]), split_axis(shape[1])):
        rows = slice(max(0, top - margin), min(shape[0], bottom + margin))
        columns = slice(max(0, left - margin), min(shape[1], right + margin))
        yield Tile((rows, columns), (left, top, right, bottom))
