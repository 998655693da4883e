"""Selects the finest octave's regions of interest (ROIs) by the next octave's small-object scores.

The finest octave holds three quarters of the pixels, and nearly all of it is road and wall. The
idea is AutoFocus's (Najibi, Singh and Davis, 2019).
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.pyramid import Pyramid
from .atlas import Atlas
from .heatmap import BLOCK_SIDE
from .octaves import ROI_OCTAVE_RATIO, Octave, sample_octave

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_TRIM_XY = (2, 4)  # trimmed from each ROI's sides, in the selecting octave's pixels
_MAX_ROI_FRACTION = 0.7  # above this fraction of an octave, ROIs cost more than the entire octave


def select_rois(
    pyramid: Pyramid, octaves: Sequence[Octave], atlas: Atlas, roi_scores: Floats, min_value: float
) -> list[Octave]:
    """An ROI around each block whose small-object score reaches `min_value`."""
    rois = []
    for octave, (left, top, right, bottom) in zip(octaves, atlas.placements.tolist(), strict=True):
        if not octave.selects_rois:
            continue
        selected = roi_scores[
            top // BLOCK_SIDE : -(-bottom // BLOCK_SIDE),
            left // BLOCK_SIDE : -(-right // BLOCK_SIDE),
        ]
        size_wh, offset_xy = (right - left, bottom - top), (left % BLOCK_SIDE, top % BLOCK_SIDE)
        for x, y, width, height in _find_roi_boxes(
            (selected >= min_value).view(np.uint8), offset_xy, size_wh
        ):
            axes = (
                np.array([[1 / ROI_OCTAVE_RATIO, 0, 0], [0, 1 / ROI_OCTAVE_RATIO, 0], [x, y, 1]])
                @ octave.axes
            )
            roi_wh = int(ROI_OCTAVE_RATIO * width), int(ROI_OCTAVE_RATIO * height)
            rois.append(Octave(sample_octave(pyramid, axes, roi_wh), axes))
    return rois


def _find_roi_boxes(
    selected: Pixels, offset_xy: tuple[int, int], size_wh: tuple[int, int]
) -> list[tuple[int, int, int, int]]:
    """Left, top, width and height, in an octave that starts `offset_xy` into the first block."""
    # Pad by one block, so that an ROI at the edge is trimmed like any other.
    grown = cv2.dilate(cv2.copyMakeBorder(selected, 1, 1, 1, 1, cv2.BORDER_CONSTANT), _NEIGHBOURS)
    boxes = []
    for blocks in cv2.connectedComponentsWithStats(grown, connectivity=4)[2][1:, :4].tolist():
        (left, right), (top, bottom) = (
            (
                max(0, (start - 1) * BLOCK_SIDE - offset + trim),
                min(side, (start + length - 1) * BLOCK_SIDE - offset - trim),
            )
            for start, length, offset, trim, side in zip(
                blocks[:2], blocks[2:], offset_xy, _TRIM_XY, size_wh, strict=True
            )
        )
        boxes.append((left, top, right - left, bottom - top))
    area = sum(width * height for _, _, width, height in boxes)
    return boxes if area <= _MAX_ROI_FRACTION * size_wh[0] * size_wh[1] else [(0, 0, *size_wh)]
