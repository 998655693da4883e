"""Geometry on arrays of boxes.

`xyxy` rows are (left, top, right, bottom) and `cxcywh` rows are (centre x, centre y, width,
height). Coordinates are continuous: the first pixel spans 0 to 1.
"""

import numpy as np

from .arrays import Floats, Indices, Mask

_TO_XYXY = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)
_TO_CXCYWH = np.linalg.inv(_TO_XYXY)


def to_xyxy(cxcywh: Floats) -> Floats:
    return cxcywh @ _TO_XYXY


def to_cxcywh(xyxy: Floats) -> Floats:
    return xyxy @ _TO_CXCYWH


def compute_areas(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def compute_sizes(xyxy: Floats) -> Floats:
    """A plate's size is the square root of its box's area, whatever its shape."""
    return np.sqrt(compute_areas(xyxy))


def grow_boxes(xyxy: Floats, x_factor: float, y_factor: float) -> Floats:
    return to_xyxy(to_cxcywh(xyxy) * np.array([1, 1, x_factor, y_factor], np.float32))


def clip_boxes(xyxy: Floats, size_wh: tuple[float, float]) -> Floats:
    return np.minimum(np.maximum(xyxy, 0), np.array(size_wh * 2, np.float32))


def to_corners(xyxy: Floats) -> Floats:
    """(..., 4, 2): top left, top right, bottom right, bottom left."""
    return xyxy[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def rotate_corners_180(corners: Floats) -> Floats:
    """The same (..., 4, 2) quadrilaterals, each starting from its opposite corner."""
    return corners[..., [2, 3, 0, 1], :]


def compute_bounds(points: Floats) -> Floats:
    """The box around each set of (..., points, 2)."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def compute_intersections(first: Floats, second: Floats) -> Floats:
    """(len(first), len(second)) areas shared by two sets of `xyxy` boxes."""
    first = first[:, None]
    sides = np.minimum(first[..., 2:], second[:, 2:]) - np.maximum(first[..., :2], second[:, :2])
    np.maximum(sides, 0, out=sides)
    return sides[..., 0] * sides[..., 1]


def compute_iou(first: Floats, second: Floats) -> Floats:
    """(len(first), len(second)) intersection over union."""
    shared = compute_intersections(first, second)
    return shared / np.maximum(compute_areas(first)[:, None] + compute_areas(second) - shared, 1e-9)


def suppress_overlaps(
    xyxy: Floats, scores: Floats, max_iou: float, max_inside: float = 1.0
) -> Indices:
    """Indices, best first, of the boxes that clash with no better box that is kept.

    Two boxes clash above `max_iou`, or when more than `max_inside` of the smaller is shared.
    """
    order = np.argsort(-scores, kind="stable")
    if len(order) < 2:
        return order
    ranked, area = xyxy[order], compute_areas(xyxy)[order]
    free = np.ones(len(order), bool)
    block = 256  # rows of the clash matrix held at once
    for start in range(0, len(order), block):
        own = area[start : start + block, None]
        shared = compute_intersections(ranked[start : start + block], ranked)
        allowed = np.minimum(max_iou * (own + area - shared), max_inside * np.minimum(own, area))
        for index, apart in enumerate(shared <= allowed, start):
            if free[index]:
                free[index + 1 :] &= apart[index + 1 :]
    return order[free]


def are_contained(xyxy: Floats, others: Floats, fraction: float) -> Mask:
    """True for each box that has at least `fraction` of its area in one of `others`."""
    return compute_intersections(xyxy, others).max(axis=1, initial=0) >= fraction * compute_areas(
        xyxy
    )
