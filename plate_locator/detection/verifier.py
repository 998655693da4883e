"""Step 7: a network scores each candidate and regresses its corners, in two passes.

The first takes the swarm's rectangles, and rejects most. The second takes the rest, rectified by
the first one's corners, so that a tilted plate is scored level. It may use a larger network.
"""

from dataclasses import dataclass

import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import compute_bounds, compute_iou, rotate_corners_180, suppress_overlaps
from ..imaging.pyramid import Pyramid
from ..inference.inputs import standardise_input
from ..inference.network import Network
from .tuning import DetectorTuning

CROP_WH = (128, 64)
CROP_GROWTH = (2.0, 2.6)
"""The crop shows the candidate grown by this much in width and height."""
INPUT_SHAPE = (CROP_WH[1] // 2, CROP_WH[0] // 2, 4)
_MIDDLE = np.s_[14:50, 24:104]  # the candidate and a little more: sets the crop's exposure
_CONTRAST_FLOOR = 3.0
_BATCH_SIZE = 32

# The network's output columns.
PLATE_LOGIT = 0
IOU_LOGIT = 1
"""The predicted IoU between the regressed corners and the plate."""
UPSIDE_DOWN_LOGIT = 2
CORNERS = slice(3, 11)
"""Clockwise from the crop's top left, in the candidate's own axes."""
OUTPUTS = 11

_SECOND_PASS_MIN_CONFIDENCE = 0.3  # a candidate above this is rectified and scored again
_SECOND_PASS_WEIGHT = 0.85
_DUPLICATE_IOU = 0.5
_UPSIDE_DOWN_ABOVE = 0.6
_AMBIGUOUS_ORIENTATION_RANGE = (0.02, 0.97)
# From four corners: the mean edge across, the mean edge down, and the centre.
_AXES = np.array([[-2, 2, 2, -2], [-2, -2, 2, 2], [1, 1, 1, 1]], np.float32) / 4
_CROP_TO_AXES = np.array(
    [
        [CROP_GROWTH[0] / CROP_WH[0], 0, -CROP_GROWTH[0] / 2],
        [0, CROP_GROWTH[1] / CROP_WH[1], -CROP_GROWTH[1] / 2],
        [0, 0, 1],
    ]
)


@dataclass(frozen=True)
class Detections:
    """One row for each candidate."""

    scores: Floats
    corners: Floats
    """(candidates, 4, 2), clockwise from the top left of the plate's text."""
    ambiguous_rows: frozenset[int] = frozenset()
    """The rows whose orientation is ambiguous: their text may be upside down."""


def compute_min_fitness(min_score: float, tuning: DetectorTuning) -> float:
    """The fitness below which no verifier output can give a score of `min_score`."""
    return float(min_score ** (1 / tuning.fitness_power))


def compute_axes(corners: Floats) -> Floats:
    """(..., 3, 2): the x axis, y axis and centre of the parallelogram nearest to the corners."""
    return _AXES @ corners


def compute_crop_matrix(axes: Floats) -> Floats:
    """The affine map from a candidate's crop to the image."""
    return axes.swapaxes(-1, -2) @ _CROP_TO_AXES


def compute_crop_step(matrix: Floats) -> float:
    """The coarsest pyramid level that a candidate's crop may be read from."""
    (a, b, _), (c, d, _) = matrix.tolist()
    return float(1.2 * abs(a * d - b * c) ** 0.5)


def standardise_crop(crop: Pixels) -> Pixels:
    """A crop as the network's input, whatever its exposure."""
    return standardise_input(crop, _MIDDLE, _CONTRAST_FLOOR)


def _run_pass(network: Network, pyramid: Pyramid, corners: Floats) -> tuple[Floats, Floats]:
    """For each candidate: the network's three probabilities, and its regressed corners."""
    axes = compute_axes(corners)
    matrices = compute_crop_matrix(axes)
    outputs = np.empty((len(corners), OUTPUTS), np.float32)
    for start in range(0, len(corners), _BATCH_SIZE):
        crops = [
            standardise_crop(pyramid.sample_patch(matrix, CROP_WH, compute_crop_step(matrix)))
            for matrix in matrices[start : start + _BATCH_SIZE]
        ]
        outputs[start : start + _BATCH_SIZE] = network(np.array(crops))
    found = outputs[:, CORNERS].reshape(-1, 4, 2) @ axes[:, :2] + axes[:, 2:]
    return 0.5 + 0.5 * np.tanh(outputs[:, : CORNERS.start] / 2), found


def _group_duplicates(corners: Floats, priorities: Floats) -> tuple[list[int], list[int]]:
    """The row of each group's best candidate, and for each candidate the index of its group."""
    boxes = compute_bounds(corners)
    leaders = suppress_overlaps(boxes, priorities, _DUPLICATE_IOU)
    overlaps = compute_iou(boxes, boxes[leaders]) * (priorities[leaders] >= priorities[:, None])
    groups = overlaps.argmax(axis=1)
    groups[leaders] = np.arange(len(leaders))  # a box with no area does not overlap itself
    return leaders.tolist(), groups.tolist()


def verify_candidates(
    network: Network,
    second_network: Network | None,
    tuning: DetectorTuning,
    pyramid: Pyramid,
    corners: Floats,
    fitness: Floats,
) -> Detections:
    """Scores every candidate with `network`, and the likely ones again with `second_network`."""
    confidences, corners = _run_pass(network, pyramid, corners)
    rows = np.flatnonzero(confidences[:, PLATE_LOGIT] > _SECOND_PASS_MIN_CONFIDENCE)
    if second_network and len(rows):
        leaders = groups = list(range(len(rows)))
        # Duplicates share a pass only of a large network: sharing costs about 0.3 points of recall.
        if second_network is not network:
            priorities = confidences[rows, PLATE_LOGIT] * confidences[rows, IOU_LOGIT]
            leaders, groups = _group_duplicates(corners[rows], priorities)
        new_confidences, new_corners = _run_pass(second_network, pyramid, corners[rows[leaders]])
        confidences[rows] += _SECOND_PASS_WEIGHT * (new_confidences[groups] - confidences[rows])
        corners[rows] = new_corners[groups]
    scores = (
        confidences[:, PLATE_LOGIT] ** tuning.belief_power
        * confidences[:, IOU_LOGIT] ** tuning.fit_power
        * fitness**tuning.fitness_power
    )
    upside_down, (min_value, max_value) = (
        confidences[:, UPSIDE_DOWN_LOGIT].tolist(),
        _AMBIGUOUS_ORIENTATION_RANGE,
    )
    for row, confidence in enumerate(upside_down):
        if confidence > _UPSIDE_DOWN_ABOVE:
            corners[row] = rotate_corners_180(corners[row])
    ambiguous = frozenset(
        row for row, confidence in enumerate(upside_down) if min_value < confidence < max_value
    )
    return Detections(scores, corners, ambiguous)
