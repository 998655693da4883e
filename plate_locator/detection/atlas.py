"""Packs octaves and ROIs into one atlas, so that each later step runs once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..imaging.arrays import Floats, Indices, Pixels
from ..imaging.boxes import to_corners
from ..imaging.pyramid import PADDING_GREY
from .octaves import Octave
from .packing import pack_rectangles

ATLAS_STEP = 16
"""The heatmap network's coarsest stride: an atlas's sides are multiples of it."""
_PREFILTER_OCTAVE_COUNT = 64


@dataclass(frozen=True)
class Atlas:
    pixels: Pixels
    placements: Indices
    """(octaves, 4) `xyxy`: where each octave lies."""
    axes: Floats
    """(octaves, 3, 2): each one's `Octave.axes`."""

    def stack_above(self, lower: Atlas) -> Atlas:
        """The two as one atlas."""
        placements = lower.placements + (0, len(self.pixels)) * 2
        return Atlas(
            stack_padded(self.pixels, lower.pixels, PADDING_GREY),
            np.concatenate([self.placements, placements]),
            np.concatenate([self.axes, lower.axes]),
        )

    def to_image_corners(self, xyxy: Floats) -> Floats:
        """Boxes on the atlas as corners in the image, each through the octave nearest to it."""
        if not (len(xyxy) and len(self.placements)):  # a tiny image holds no octave
            return to_corners(xyxy)
        placements, axes = self.placements, self.axes
        if len(placements) > _PREFILTER_OCTAVE_COUNT:  # a large atlas's boxes come a tile at a time
            near = _compute_gaps(placements, xyxy[:, :2].min(axis=0), xyxy[:, 2:].max(axis=0))
            placements, axes = (
                each[near <= max(near.min(), ATLAS_STEP)] for each in (placements, axes)
            )
        centres = (xyxy[:, None, :2] + xyxy[:, None, 2:]) / 2
        octave = _compute_gaps(placements, centres, centres).argmin(axis=1)
        axes = axes[octave]
        return (to_corners(xyxy) - placements[octave, None, :2]) @ axes[:, :2] + axes[:, 2:]


def _compute_gaps(placements: Indices, min_value: Floats, max_value: Floats) -> Floats:
    """The distance from each placement to the box between two corners; negative if they overlap."""
    return np.maximum(placements[:, :2] - max_value, min_value - placements[:, 2:]).max(axis=-1)


def stack_padded(upper: Floats, lower: Floats, filling: int) -> Floats:
    """One array above the other, the narrower filled out on its right."""
    shape = len(upper) + len(lower), max(upper.shape[1], lower.shape[1])
    both = np.full(shape, filling, upper.dtype)
    both[: len(upper), : upper.shape[1]], both[len(upper) :, : lower.shape[1]] = upper, lower
    return both


def build_atlas(octaves: Sequence[Octave]) -> Atlas:
    placements, size_wh = pack_rectangles([each.pixels.shape[::-1] for each in octaves], ATLAS_STEP)
    atlas = np.full(size_wh[::-1], PADDING_GREY, np.uint8)
    for octave, (left, top, right, bottom) in zip(octaves, placements, strict=True):
        atlas[top:bottom, left:right] = octave.pixels
    axes = np.array([each.axes for each in octaves]).reshape(-1, 3, 2)
    return Atlas(atlas, np.array(placements, np.intp).reshape(-1, 4), axes)
