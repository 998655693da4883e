"""Rejects redaction's grey masks, which the networks may detect as plates."""

from dataclasses import replace

import numpy as np

from ..imaging.arrays import Floats
from ..imaging.pyramid import Pyramid
from ..reading.rectification import TEXT_WINDOW, rectify_crop
from .verifier import Detections

MASK_GREY = 96
_TOLERANCE = 3  # grey levels, for what compression does to an even area
_MIN_UNIFORM_FRACTION = 0.9  # of the text window


def reject_masks(detections: Detections, pyramid: Pyramid, min_score: float) -> Detections:
    """Sets the score to 0 for each mask that would reach `min_score`."""
    scores = detections.scores.copy()
    for row in np.flatnonzero(scores >= min_score).tolist():
        if _is_mask(pyramid, detections.corners[row]):
            scores[row] = 0
    return replace(detections, scores=scores)


def _is_mask(pyramid: Pyramid, corners: Floats) -> bool:
    grey, span = pyramid.get_level(1)
    (left, top), _, (right, bottom), _ = corners.tolist()
    row = min(max(int((top + bottom) / 2 / span), 0), grey.shape[0] - 1)
    column = min(max(int((left + right) / 2 / span), 0), grey.shape[1] - 1)
    if abs(grey.item(row, column) - MASK_GREY) > _TOLERANCE:  # rules out most, at little cost
        return False
    view = rectify_crop(pyramid, corners)[TEXT_WINDOW].astype(np.int16)
    return bool((abs(view - MASK_GREY) <= _TOLERANCE).mean() >= _MIN_UNIFORM_FRACTION)
