"""OCR rescoring: raises the score of a borderline candidate that has plate-like text.

It never lowers a score, since the recognizer rejects plates in other scripts.
"""

from dataclasses import replace

import numpy as np

from ..imaging.arrays import Floats
from ..imaging.boxes import are_contained, compute_bounds, compute_sizes
from ..imaging.pyramid import Pyramid
from ..reading.recognizer import PassResult
from .networks import DetectorModels
from .selection import MAX_CONTAINMENT
from .verifier import Detections

_MIN_SCORE = 0.2
_MAX_ABOVE_DEFAULT = 0.1  # so that plates which needed no rescoring rank first
_MIN_LEGIBLE_SIZE = 20
_MIN_TEXT_LENGTH = 5
_MIN_DIGITS = 2
_PLAIN_DIGITS = frozenset("23456789")  # 0 and 1 may be O and I


def rescore_with_ocr(
    detections: Detections,
    fitness: Floats,
    pyramid: Pyramid,
    models: DetectorModels,
    min_score: float,
) -> Detections:
    """Raises the scores that fall short of the default threshold, as far as the texts warrant.

    OCR replaces only the verifier's confidence, so the fitness still caps a score.
    """
    tuning, scores = models.detector, detections.scores
    ceiling = tuning.min_score + _MAX_ABOVE_DEFAULT
    highest = np.minimum(fitness**tuning.fitness_power, ceiling)
    borderline = (scores > _MIN_SCORE) & (scores < tuning.min_score) & (highest >= min_score)
    if not borderline.any():
        return detections
    boxes = compute_bounds(detections.corners)
    is_found = are_contained(boxes, boxes[scores > ceiling], MAX_CONTAINMENT)
    borderline &= ~is_found & (compute_sizes(boxes) >= _MIN_LEGIBLE_SIZE)
    scores = scores.copy()
    for row in np.flatnonzero(borderline).tolist():
        pass_result = models.recognizer.run_pass(pyramid, detections.corners[row])
        scores[row] += compute_text_probability(pass_result) * (highest[row] - scores[row])
    return replace(detections, scores=scores)


def compute_text_probability(pass_result: PassResult) -> float:
    """The probability that the crop shows plate-like text."""
    probabilities = (
        guess.probability for text, guess in pass_result.hypotheses.items() if _is_plate_like(text)
    )
    return pass_result.confidence * sum(probabilities)


def _is_plate_like(text: str) -> bool:
    """A sign or a camera's name has one digit at most, and its clock has no letter."""
    digits = sum(char in _PLAIN_DIGITS for char in text)
    return len(text) >= _MIN_TEXT_LENGTH and digits >= _MIN_DIGITS and not text.isdigit()
