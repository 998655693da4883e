"""Runs the partly trained locator on a training image, to estimate corners and mine errors."""

from dataclasses import replace

import numpy as np

from ... import Locator
from ...detection.ocr_rescoring import compute_text_probability
from ...detection.verifier import verify_candidates
from ...imaging.arrays import Floats
from ...imaging.boxes import (
    compute_areas,
    compute_bounds,
    compute_intersections,
    compute_iou,
    rotate_corners_180,
    to_corners,
)
from ..images import TrainingImage, make_empty_boxes
from .sampling import MinedCandidates

_MIN_OCR_SCORE = 0.3
_CONFIDENT_SCORE = 0.87


def mine_image(image: TrainingImage, locator: Locator, rng: np.random.Generator) -> MinedCandidates:
    min_size = max(8.0, max(image.size_wh) * rng.uniform(0.014, 0.024))
    trace = locator.explain(image.grey, min_size=min_size)
    boxes, fitness, confidence = trace.candidates, trace.fitness, trace.scores

    overlaps = np.pad(compute_iou(boxes, image.boxes), ((0, 0), (0, 1)))
    on_two = (compute_intersections(boxes, image.boxes) > 0.6 * compute_areas(image.boxes)).sum(
        axis=1
    ) > 1
    on_plate = (overlaps.max(axis=1) >= 0.3) & ~on_two
    labelled = np.vstack([image.boxes, image.ignored])
    near_label = compute_iou(boxes, labelled).max(axis=1, initial=0) > 0.12
    in_ignored = compute_intersections(boxes, image.ignored).sum(axis=1) > 0.3 * compute_areas(
        boxes
    )
    kept = on_plate | on_two | ~(near_label | in_ignored)
    # In an image with labelled plates, a confident false positive is often an unlabelled plate, so
    # its weight is capped.
    uncertainty = np.minimum(confidence, 0.6 if len(image.boxes) else 1)
    weights = np.where(on_plate, 1 + 2 * (1 - confidence), 0.1 + fitness / 2 + 3 * uncertainty)
    outlined = ~on_plate & (confidence > 0.1)
    corners = np.where(outlined[:, None, None], trace.corners, to_corners(boxes))
    plates = np.where(on_plate, overlaps.argmax(axis=1), -1)
    scores = (confidence[:, None] * (overlaps[:, :-1] >= 0.3)).max(axis=0, initial=0)
    suspects = kept & ~on_plate & ~on_two & (confidence > _MIN_OCR_SCORE) & bool(len(image.boxes))
    unlabelled = [
        row
        for row in np.flatnonzero(suspects).tolist()
        if confidence[row] > _CONFIDENT_SCORE
        or compute_text_probability(locator.models.recognizer.run_pass(image.pyramid, corners[row]))
        > 0.4
    ]
    quadrilaterals = _estimate_corners(image, locator)
    return MinedCandidates(
        corners[kept],
        weights[kept],
        plates[kept],
        quadrilaterals,
        scores,
        compute_bounds(corners[unlabelled]),
    )


def ignore_unlabelled_plates(image: TrainingImage, candidates: MinedCandidates) -> MinedCandidates:
    """Adds unlabelled plates to the image's ignored regions, and returns the other candidates.

    The other false positives beside plates are signs, logos and lamps: the most useful negatives.
    """
    image.ignored = np.vstack([image.ignored, candidates.unlabelled], dtype=np.float32)
    overlaps = compute_iou(compute_bounds(candidates.corners), candidates.unlabelled).max(
        axis=1, initial=0
    )
    kept = (candidates.plates >= 0) | (overlaps < 0.1)
    return replace(
        candidates,
        corners=candidates.corners[kept],
        weights=candidates.weights[kept],
        plates=candidates.plates[kept],
    )


def estimate_corners_only(image: TrainingImage, locator: Locator) -> MinedCandidates:
    """No search: every plate counts as found."""
    none, scores = np.empty((0, 4, 2)), np.ones(len(image.boxes))
    return MinedCandidates(
        none,
        none[:, 0, 0],
        none[:, 0, 0],
        _estimate_corners(image, locator),
        scores,
        make_empty_boxes(),
    )


def _estimate_corners(image: TrainingImage, locator: Locator) -> Floats:
    """The verifier's corners, moved towards the labelled boxes by the image's `box_weight`."""
    if not np.isnan(image.corners).any():
        return image.corners
    labelled = image.boxes.reshape(-1, 2, 2)
    models, fitness = locator.models, np.ones(len(labelled))
    networks = models.verifier, models.large_verifier
    found = verify_candidates(
        *networks, models.detector, image.pyramid, to_corners(image.boxes), fitness
    ).corners
    upside_down = found[:, 1, :1, None] < found[:, 0, :1, None]
    found = np.where(upside_down, rotate_corners_180(found), found)
    own = compute_bounds(found).reshape(-1, 2, 2)
    fractions = (found - own[:, :1]) / np.maximum(own[:, 1:] - own[:, :1], 1e-3)
    agree = compute_iou(own.reshape(-1, 4), image.boxes).diagonal() > 0.45
    pull = np.where(agree, image.box_weight, 1)[:, None, None]
    box = own + pull * (labelled - own)
    return np.asarray(box[:, :1] + fractions * (box[:, 1:] - box[:, :1]), np.float32)
