"""Converts the swarm's rectangles to candidates, and scored detections to plates."""

import numpy as np

from ..imaging.arrays import Floats, Indices
from ..imaging.boxes import clip_boxes, compute_bounds, suppress_overlaps, to_xyxy
from ..imaging.tiles import Tile
from ..results import Box, Plate
from .heatmap import CELL, CORE_FRACTION
from .planning import Plan
from .verifier import Detections

MAX_CONTAINMENT = 0.6
"""A box with more of its area in a better one is the same plate."""
_CELLS_TO_PLATE = np.array([CELL, CELL, CELL / CORE_FRACTION, CELL / CORE_FRACTION], np.float32)
_SEAM = 4  # atlas pixels that both tiles answer for, so that a plate on the seam is never lost


def to_atlas_boxes(cxcywh: Floats, tile: Tile) -> Floats:
    """Plates' cores, in a tile's heatmap cells, as whole plates' `xyxy` on the atlas."""
    return to_xyxy(cxcywh * _CELLS_TO_PLATE) + np.array(tile.origin_xy * 2, np.float32)


def is_in_tile_core(xyxy: Floats, tile: Tile) -> Floats:
    """True for each atlas box whose centre lies in this tile's core."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    left, top, right, bottom = tile.core
    inside = (centres >= (left - _SEAM, top - _SEAM)) & (centres <= (right + _SEAM, bottom + _SEAM))
    return np.asarray(inside.all(axis=1))


def deduplicate_candidates(corners: Floats, fitness: Floats, same_above_iou: float) -> Indices:
    """The fittest of those that overlap, as most are found in two octaves.

    Candidates from searches at right angles are all kept: only one of them sees its plate level.
    """
    boxes = compute_bounds(corners)
    if (sideways := corners[:, 0, 0] == corners[:, 1, 0]).any():
        boxes = boxes + sideways[:, None] * (np.ptp(boxes) + 1)
    return suppress_overlaps(boxes, fitness, same_above_iou)


def select_plates(detections: Detections, plan: Plan, size_wh: tuple[int, int]) -> dict[int, Plate]:
    """The plates, best first, by candidate: clipped, with overlaps and unwanted ones dropped."""
    rows = np.flatnonzero(detections.scores >= plan.min_raw_score)
    boxes = clip_boxes(compute_bounds(detections.corners[rows]), size_wh)
    plates = {}
    for index in suppress_overlaps(boxes, detections.scores[rows], 0.3, MAX_CONTAINMENT).tolist():
        row = int(rows[index])
        left, top, right, bottom = map(round, boxes[index].tolist())
        a, b, c, d = (
            (min(max(round(x), 0), size_wh[0]), min(max(round(y), 0), size_wh[1]))
            for x, y in detections.corners[row].tolist()
        )
        box = Box(left, top, right - left, bottom - top)
        plate = Plate(box, round(float(detections.scores[row]), 3), (a, b, c, d))
        if min(box.width, box.height) >= 2 and plan.accepts_plate(plate):
            plates[row] = plate
    return plates
