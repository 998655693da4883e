"""Step 1: the octaves to search, each under half the last one's size."""

import math
from dataclasses import dataclass

import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.pyramid import Pyramid

OCTAVE_MIN_SIZE = 10.0
OCTAVE_MAX_SIZE = 38.0
"""An octave looks for plates whose size, in its own pixels, lies between these."""
ROI_OCTAVE_RATIO = 2.25
"""The scale ratio between the finest octave and the one that selects its ROIs."""
_RATIO = 2.5  # between the others: their ranges still overlap by half
_MAX_PIXELS_WITHOUT_ROIS = 30_000  # on a smaller octave, selecting ROIs costs more than it saves


@dataclass(frozen=True)
class SearchRegion:
    """A part of the image and the range of plate sizes to look for in it, in its pixels."""

    xyxy: tuple[float, float, float, float]
    min_size: float
    max_size: float = math.inf
    quarter_turns: int = 0
    """How far clockwise level plates are rotated in the image."""

    @property
    def pixels(self) -> float:
        """In its finest octave."""
        left, top, right, bottom = self.xyxy
        return (right - left) * (bottom - top) * (OCTAVE_MIN_SIZE / self.min_size) ** 2


@dataclass(frozen=True)
class Octave:
    """A resampled part of the image, rotated upright for its region."""

    pixels: Pixels
    axes: Floats
    """(3, 2) in the image: one pixel across, one pixel down, and the top left corner."""
    selects_rois: bool = False
    """Whether its small-object scores select the finest octave's ROIs."""


def sample_octave(pyramid: Pyramid, axes: Floats, size_wh: tuple[int, int]) -> Pixels:
    return pyramid.sample_patch(axes.T, size_wh, 1.01 * math.hypot(*axes[0].tolist()))


def build_octaves(pyramid: Pyramid, region: SearchRegion) -> list[Octave]:
    """The region's octaves, finest first.

    A large finest octave is omitted, and searched by ROIs.
    """
    left, top, right, bottom = region.xyxy
    clockwise = [(left, top), (right, top), (right, bottom), (left, bottom)] * 2
    (x, y), (a, b), _, (c, d) = clockwise[region.quarter_turns % 4 :][:4]
    across, down = math.hypot(a - x, b - y), math.hypot(c - x, d - y)
    max_size = min(region.max_size, math.sqrt(across * down))
    selects_rois = region.pixels > _MAX_PIXELS_WITHOUT_ROIS
    step = region.min_size / OCTAVE_MIN_SIZE * (ROI_OCTAVE_RATIO if selects_rois else 1)
    octaves: list[Octave] = []
    while min(size_wh := (round(across / step), round(down / step))) >= 2:
        width, height = size_wh
        axes = np.array(
            [[(a - x) / width, (b - y) / width], [(c - x) / height, (d - y) / height], [x, y]]
        )
        octaves.append(
            Octave(sample_octave(pyramid, axes, size_wh), axes, selects_rois and not octaves)
        )
        if max_size <= OCTAVE_MAX_SIZE * step:
            break
        step *= _RATIO
    return octaves
