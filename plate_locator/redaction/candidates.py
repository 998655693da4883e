"""Second opinions on the detector's candidates, and how those that pass are merged into plates."""

import re
from collections.abc import Sequence

import cv2
import numpy as np

from ..detection.verifier import Detections, verify_candidates
from ..imaging.arrays import Floats
from ..imaging.boxes import (
    clip_boxes,
    compute_areas,
    compute_bounds,
    compute_intersections,
    compute_iou,
    compute_sizes,
    rotate_corners_180,
)
from ..imaging.pyramid import Pyramid
from ..models.model_set import Models
from ..reading.formats import get_formats
from ..reading.recognizer import Recognizer
from ..reading.rectification import TEXT_WINDOW, rectify_crop
from ..results import Box, Plate

_SHADING_KERNEL = (
    17,
    9,
)  # keeps a crop's shading and removes most of its text
_CLEAR_OF_EDGE = np.s_[4:-4, 8:-8]
_MIN_DETAIL = 0.7  # grey levels
_MIN_FIRST_PASS_PROBABILITY = 0.1  # below this, an unlikely candidate is not read
_MIN_PARTIAL_TEXT_SCORE = 0.8  # ignoring the rejection logit
_MIN_LEGIBLE_SIZE = 16  # pixels: the square root of a box's area
_MIN_CHARACTERS = 4
# No digit but those that may be O and I, or more letters in a row than a registration has.
_WORD = re.compile(r"^[^2-9]*$|[A-Z]{6}")
_SMALL_SIDE = 256
_SAME_IOU, _SAME_INSIDE = 0.3, 0.6


def is_flat(pyramid: Pyramid, corners: Floats) -> bool:
    """Whether the quadrilateral holds only a uniform colour or a smooth gradient."""
    view = rectify_crop(pyramid, corners)[TEXT_WINDOW].astype(np.float32)
    detail = view - cv2.blur(view, _SHADING_KERNEL)
    return bool(detail[_CLEAR_OF_EDGE].std() < _MIN_DETAIL)


def is_legible(recognizer: Recognizer, pyramid: Pyramid, corners: Floats, is_likely: bool) -> bool:
    """Whether the recognizer finds all or part of a plate's text, in either orientation.

    Signs and packaging are full of words, so a word counts only if a plate `is_likely`. Such a
    candidate is also read in full, whatever its first pass gives.
    """
    if compute_sizes(compute_bounds(corners)) < _MIN_LEGIBLE_SIZE:
        return False
    formats = get_formats((), ())
    for quadrilateral in (corners, rotate_corners_180(corners)):
        pass_result = recognizer.run_pass(pyramid, quadrilateral, allow_partial=True)
        partial = recognizer.read_partial_text(pass_result, formats)
        if partial.text_score >= _MIN_PARTIAL_TEXT_SCORE and _is_plate_text(
            partial.text, allow_words=False
        ):
            return True
        if is_likely or pass_result.best_probability > _MIN_FIRST_PASS_PROBABILITY:
            text = recognizer.read_plate(pyramid, quadrilateral, formats).text
            if _is_plate_text(text, allow_words=is_likely):
                return True
    return False


def _is_plate_text(text: str | None, allow_words: bool) -> bool:
    if text is None or len(text) < _MIN_CHARACTERS:
        return False
    return allow_words or not _WORD.search(text)


def score_without_frame(models: Models, pyramid: Pyramid, corners: Floats) -> float:
    """The verifier's opinion when the image's edge is continued outwards.

    With the usual grey padding, the border of any image resembles that of a plate.
    """
    level, span = pyramid.get_level(max(pyramid.get_level(1)[0].shape) / _SMALL_SIDE)
    reach = max(level.shape)
    padded = Pyramid(cv2.copyMakeBorder(level, reach, reach, reach, reach, cv2.BORDER_REPLICATE))
    quadrilateral = corners[None] / span + reach
    networks = models.verifier, models.large_verifier
    return float(
        verify_candidates(*networks, models.detector, padded, quadrilateral, np.ones(1)).scores[0]
    )


def compute_consensus_scores(found: Detections, other_passes: Sequence[Detections]) -> Floats:
    """Each score, lowered halfway to the best score of an overlapping box in another pass.

    A faint plate is faint in most passes, while a false candidate is often seen by only one.
    """
    if not other_passes:
        return found.scores
    boxes, support = compute_bounds(found.corners), np.zeros(len(found.scores))
    for other in other_passes:
        same = compute_iou(boxes, compute_bounds(other.corners)) > _SAME_IOU
        support = np.maximum(support, (same * other.scores).max(axis=1, initial=0))
    return (found.scores + np.minimum(found.scores, support)) / 2


def merge_candidates(corners: Floats, scores: Floats, size_wh: tuple[int, int]) -> list[Plate]:
    """Best first. A plate has its best candidate's score and corners, and a box around them all.

    Detections of one plate differ most when it is hard to see, so all of them are masked.
    """
    boxes = clip_boxes(compute_bounds(corners), size_wh)
    groups: dict[int, list[int]] = {}
    for row in np.argsort(-scores, kind="stable").tolist():
        leaders, box = list(groups), boxes[row : row + 1]
        inside = compute_intersections(box, boxes[leaders])[0] > _SAME_INSIDE * compute_areas(box)
        same = np.flatnonzero(inside | (compute_iou(box, boxes[leaders])[0] > _SAME_IOU))
        groups.setdefault(leaders[same[0]] if len(same) else row, []).append(row)
    plates = []
    for leader, rows in groups.items():
        left, top, right, bottom = map(round, compute_bounds(boxes[rows].reshape(-1, 2)).tolist())
        a, b, c, d = ((round(x), round(y)) for x, y in corners[leader].clip(0, size_wh).tolist())
        if min(right - left, bottom - top) >= 2:
            bounds = Box(left, top, right - left, bottom - top)
            plates.append(Plate(bounds, round(float(scores[leader]), 3), (a, b, c, d)))
    return plates
