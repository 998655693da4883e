"""Simulates the framing errors of a detector or a manual crop, and measures what they cut off."""

import math
from random import Random

import cv2
import numpy as np

from ...imaging.arrays import Floats
from ...imaging.boxes import compute_bounds, to_corners
from ...reading import rectification
from ..flat_plates import FlatPlate

_UNIT_SQUARE = to_corners(np.array([0, 0, 1, 1], np.float32))


def perturb_corners(corners: Floats, rendered: bool, rng: Random) -> Floats:
    """The corners as a detector might give them: a little off, and at times short of one end."""
    spread = rng.choice((0.5, 1, 1, 1.8)) * (1 if rendered else 0.7)
    left, right = rng.gauss(0, 0.022 * spread), rng.gauss(0, 0.022 * spread)
    top, bottom = rng.gauss(0, 0.05 * spread), rng.gauss(0, 0.05 * spread)
    if rng.random() < 0.07:
        short = rng.uniform(0.05, 0.33)
        left, right = (short, right) if rng.random() < 0.5 else (left, -short)
    fractions = to_corners(np.array([left, top, 1 + right, 1 + bottom]))
    fractions += [(rng.gauss(0, 0.011 * spread), rng.gauss(0, 0.035 * spread)) for _ in range(4)]
    return transform_points(fractions, _compute_plate_matrix(corners))


def draw_crop_corners(corners: Floats, rendered: bool, rng: Random) -> Floats:
    """An upright box around the plate, from tighter than its rim to very loose."""
    box = compute_bounds(corners)
    width, height = (box[2:] - box[:2]).tolist()
    loose = rng.choice((0.02, 0.06, 0.2, 0.55) if rendered else (0.02, 0.06, 0.1))
    margins = [rng.uniform(-0.04, loose) * width, rng.uniform(-0.14, 1.3 * loose) * height]
    margins += [rng.uniform(-0.04, loose) * width, rng.uniform(-0.14, 1.3 * loose) * height]
    box += np.multiply(margins, (-1, -1, 1, 1))
    return to_corners(box.round())


def draw_edge_frame(estimate: Floats, corners: Floats, rng: Random) -> tuple[Floats, Floats]:
    """`xyxy` of a frame whose edge is near or in the plate, and the corners found there."""
    frame, plate = _add_crop_margins(compute_bounds(estimate)), compute_bounds(corners)
    side = rng.choice((0, 2, 0, 2, 1, 3))
    depth = rng.uniform(-0.07, 0.02) if rng.random() < 0.5 else rng.uniform(0.02, 0.45)
    inwards = plate[side - 2] - plate[side]
    frame[side] = plate[side] + inwards * depth
    limits = frame.copy()
    limits[side] += inwards * rng.gauss(0.005, 0.02)  # a detector's corners end near the edge
    return frame.round(), np.clip(estimate, limits[:2], limits[2:])


def _add_crop_margins(xyxy: Floats) -> Floats:
    return xyxy + np.tile(xyxy[2:] - xyxy[:2], 2) * (-0.1, -0.13, 0.1, 0.13)


def draw_frame(estimate: Floats, corners: Floats, as_crop: bool, rng: Random) -> Floats:
    """`xyxy` of the image. A crop ends at its corners, and some crops cut through the plate."""
    frame = compute_bounds(estimate)
    if not as_crop:
        frame = _add_crop_margins(frame)
        choice, plate = rng.random(), compute_bounds(corners)
        if choice < 0.18:  # a second pass within a tight crop
            sides = np.tile(plate[2:] - plate[:2], 2) * (-1, -1, 1, 1)
            frame = plate + sides * [rng.uniform(-reach, 0.04) for reach in (0.035, 0.12) * 2]
        elif choice < 0.205:
            side = rng.randrange(4)
            frame[side] = plate[side] + (plate[side - 2] - plate[side]) * rng.uniform(0.05, 0.45)
    return frame.round()


def compute_min_visibility(
    plate: FlatPlate, corners: Floats, size_wh: tuple[int, int], to_view: Floats
) -> float:
    """The minimum fraction of any character's width or height that is in both image and crop."""
    boxes = plate.characters
    if boxes is None:  # a real plate's text is taken to begin and end about here
        boxes = np.array([[0.04, 0.2, 0.2, 0.8], [0.8, 0.2, 0.96, 0.8]])
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    # Two points for each character's width, and two for its height.
    crosses = np.hstack([boxes, middles])[:, [[0, 5], [2, 5], [4, 1], [4, 3]]]
    in_picture = transform_points(crosses, _compute_plate_matrix(corners))
    minimum = 1.0
    for points, limits in (
        (in_picture, size_wh),
        (transform_points(in_picture, to_view), rectification.CROP_WH),
    ):
        ends = points.reshape(-1, 8)[:, [[0, 5], [2, 7]]]
        inside = np.minimum(np.maximum(ends, 0), limits)
        minimum = min(minimum, ((inside[:, 1] - inside[:, 0]) / (ends[:, 1] - ends[:, 0])).min())
    return minimum if math.isfinite(minimum) else 0.0


def _compute_plate_matrix(corners: Floats) -> Floats:
    """The map from fractions of a plate's sides to the image."""
    return cv2.getPerspectiveTransform(_UNIT_SQUARE, corners.astype(np.float32))


def transform_points(points: Floats, matrix: Floats) -> Floats:
    return cv2.perspectiveTransform(points.reshape(1, -1, 2), matrix)[0]
