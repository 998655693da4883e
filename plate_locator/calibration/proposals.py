"""Exclude zones worth suggesting. None applies until the operator accepts it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np
from pydantic import ValidationError

from ..clustering import Segmentation
from ..imaging.arrays import Floats, Indices, Mask, Pixels
from ..imaging.boxes import (
    compute_bounds,
    compute_iou,
    compute_sizes,
    grow_boxes,
    to_corners,
    to_cxcywh,
)
from ..profile import Lane, Proposal

_SAME_POSITION_IOU = 0.4
_MIN_OBSERVATIONS = 3  # a static object with fewer detections gets no zone
_MIN_BACKGROUND = 0.02  # of the frame
_FLOOR_FRACTION = 0.2  # a kind of background with this much of its area in lanes is driven on
_MASK_SCALE = 4  # pixels of a mask along a cell's side, so that a strip one cell high has an area


def deduplicate_boxes(boxes: Floats, texts: Sequence[str] = ()) -> Indices:
    """The index of one box for each position, size and text, most frequent first.

    So a waiting car counts once, and so does each of the cars that stop at one barrier.
    """
    steps = np.round(np.log(compute_sizes(boxes)) / 0.2)
    cells = np.round(to_cxcywh(boxes)[:, :2] / (0.25 * np.exp(0.2 * steps))[:, None])
    text_numbers = np.unique(texts or [""] * len(boxes), return_inverse=True)[1]
    _, firsts, counts = np.unique(
        np.column_stack([cells, steps, text_numbers]), axis=0, return_index=True, return_counts=True
    )
    return firsts[np.argsort(-counts, kind="stable")]


def group_by_position(boxes: Floats, aligned: Floats) -> list[Indices]:
    """Groups static objects' boxes by position. `aligned` are `boxes` without the camera shifts."""
    free: Mask = np.ones(len(boxes), bool)
    spots = []
    for index in deduplicate_boxes(aligned):
        overlaps = np.maximum(
            *(compute_iou(each[index][None], each)[0] for each in (boxes, aligned))
        )
        members = np.flatnonzero(free & (overlaps >= _SAME_POSITION_IOU))
        if len(members) >= _MIN_OBSERVATIONS:
            spots.append(members)
            free[members] = False
    return spots


def propose_static_zone(boxes: Floats, frames: int) -> Proposal:
    """A zone that contains the centres of one static object's boxes, under every camera shift."""
    reason = (
        f"Something that stays here was taken for a plate in {min(1, len(boxes) / frames):.0%} "
        "of the frames: a sign, or else a parked car."
    )
    reference = to_corners(grow_boxes(np.median(boxes, axis=0), 1.2, 1.4))
    points = np.vstack([reference, to_cxcywh(boxes)[:, :2]])
    zone = to_corners(compute_bounds(points) + (-2, -2, 2, 2))
    return Proposal(reason=reason, zone=zone.round().tolist())


def propose_background_zones(
    scene: Segmentation, boxes: Floats, lanes: Sequence[Lane], size_wh: tuple[int, int]
) -> Iterator[Proposal]:
    """Proposes large regions, outside every lane, of background classes that had no plate."""
    kinds = scene.labels.repeat(_MASK_SCALE, axis=0).repeat(_MASK_SCALE, axis=1)
    step_wh = np.array(size_wh) / kinds.shape[::-1]
    columns, rows = (to_cxcywh(boxes)[:, :2] / step_wh).astype(int).T
    taken = np.zeros(kinds.shape, np.uint8)
    for lane in lanes:
        left, top, right, bottom = (lane.region.xyxy / np.tile(step_wh, 2)).astype(int).tolist()
        cv2.rectangle(taken, (left - 1, top - 1), (right + 1, bottom + 1), (1,), cv2.FILLED)
    taken[rows, columns] = 1
    for kind in np.setdiff1d(kinds, kinds[rows, columns]):
        if taken[kinds == kind].mean() >= _FLOOR_FRACTION:
            continue
        for polygon in _find_contours(kinds == kind, taken):
            if (fraction := cv2.contourArea(polygon) / kinds.size) >= _MIN_BACKGROUND:
                reason = (
                    f"No plate was seen before this kind of background (kind {kind + 1} of the "
                    f"scene map). It is {fraction:.0%} of the frame."
                )
                with suppress(ValidationError):  # a ragged outline makes no usable zone
                    yield Proposal(reason=reason, zone=((polygon + 0.5) * step_wh).round().tolist())


def _find_contours(patches: Mask, taken: Pixels) -> Iterator[Indices]:
    """The simplified contour of each region, excluding `taken`.

    No contour encloses `taken` pixels.
    """
    square = np.ones((5, 5), np.uint8)
    free = patches & (cv2.dilate(taken, square) == 0)
    # Opening separates patches that touch only at a corner.
    opened = cv2.morphologyEx(free.view(np.uint8), cv2.MORPH_OPEN, square)
    for contour in cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        polygon = cv2.approxPolyDP(contour, 2, True)[:, 0]
        if not (cv2.fillPoly(np.zeros_like(taken), [polygon], (1,)) & taken).any():
            yield polygon
