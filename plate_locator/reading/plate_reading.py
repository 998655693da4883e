"""Reads the plates that were located in an image, or an image that is itself one plate."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import compute_bounds, to_corners
from ..imaging.decoding import Picture
from ..imaging.pyramid import Pyramid, pad_image
from ..results import Plate, Reading
from .alphabet import ROTATABLE
from .formats import Formats
from .recognizer import Recognizer

_CONFIDENT_CROP_SCORE = 0.95
_MIN_CROP_PASSES = 2  # a crop's first pass is unaligned, and may miss an end character
_CONFIDENT_ORIENTATION_SCORE = 0.98  # some texts read quite well upside down
_MIN_SCORE_TO_ROTATE = 0.8
_ROTATION_ERROR_RATIO = 4  # hysteresis: a symmetric text would otherwise flip between frames
_MAX_STARTS = 3
_EDGE_FRACTION = 0.06  # of the plate's side; a truncated plate's box may end this far from the edge


def read_plates(
    recognizer: Recognizer,
    picture: Picture,
    plates: Sequence[Plate],
    formats: Formats,
    ambiguous: Container[Plate] = (),
    quarter_turns: int = 0,
) -> tuple[Plate, ...]:
    """The plates with their texts, from full-resolution pixels.

    A plate in `ambiguous` may be upside down. It is rotated if that divides its error probability
    by `_ROTATION_ERROR_RATIO`, or if it then reads better and is upright in the scene, which is
    rotated by `quarter_turns`. A text that is valid in both orientations, such as S9 or 6S, is read
    upright in the scene.
    """
    if not plates:
        return ()
    grey, _ = picture.grey()

    def read_plate(plate: Plate) -> Plate:
        # Only the plate's surroundings: halving a whole 4K frame takes longer than reading.
        box = plate.box
        left, top = max(0, box.x - box.width // 2), max(0, box.y - box.height // 2)
        near = grey[top : box.y + 3 * box.height // 2, left : box.x + 3 * box.width // 2]
        corners = _get_corners(plate) - (left, top)
        if sides := _find_sides_at_edge(plate, picture.size_wh):
            return replace(plate, **vars(_read_at_edge(recognizer, near, corners, sides, formats)))
        return replace(plate, **vars(recognizer.read_plate(Pyramid(near), corners, formats)))

    def read_best_orientation(plate: Plate) -> Plate:
        first = read_plate(plate)
        is_symmetric = not _is_upright(plate, quarter_turns) and _is_valid_upside_down(first.text)
        is_uncertain = plate in ambiguous and (first.text_score or 0) < _CONFIDENT_ORIENTATION_SCORE
        if not (is_symmetric or is_uncertain):
            return first
        a, b, c, d = plate.corners
        other = read_plate(replace(plate, corners=(c, d, a, b)))
        error, other_error = (1 - (each.text_score or 0) for each in (first, other))
        ratio = 1 if _is_upright(other, quarter_turns) else _ROTATION_ERROR_RATIO
        is_better = is_symmetric or other_error < error / ratio
        wins = is_better and other_error < 1 - _MIN_SCORE_TO_ROTATE
        return other if wins and other.text else first

    return tuple(map(read_best_orientation, plates))


def correct_orientations(
    recognizer: Recognizer,
    picture: Picture,
    plates: Sequence[Plate],
    formats: Formats,
    ambiguous: Sequence[Plate],
    quarter_turns: int,
) -> tuple[Plate, ...]:
    """The plates without texts, each one that is `ambiguous` rotated the way that it reads best."""
    read = read_plates(recognizer, picture, ambiguous, formats, ambiguous, quarter_turns)
    rotated = {a: replace(a, corners=b.corners) for a, b in zip(ambiguous, read, strict=True)}
    return tuple(rotated.get(plate, plate) for plate in plates)


def read_crop(
    recognizer: Recognizer,
    picture: Picture,
    locate: Callable[[], Sequence[Plate]],
    formats: Formats,
) -> Reading:
    """Reads the entire image as the plate.

    If confidence is low, reads what `locate` finds in it.
    """
    pyramid = Pyramid(*picture.grey())
    whole = to_corners(np.array([0, 0, *picture.size_wh], np.float32))
    alignment_passes = recognizer.run_alignment_passes(pyramid, whole)
    first = list(islice(alignment_passes, _MIN_CROP_PASSES))
    if (reading := recognizer.combine_passes(first, formats)).text_score >= _CONFIDENT_CROP_SCORE:
        return reading
    first += alignment_passes
    reading = recognizer.read_with_margins(pyramid, first, formats)
    if reading.text_score >= _CONFIDENT_CROP_SCORE:
        return reading
    others = [
        list(recognizer.run_alignment_passes(pyramid, _get_corners(each)))
        for each in locate()[:_MAX_STARTS]
    ]
    best = max(
        [first, *others], key=lambda passes: sum(result.best_probability for result in passes)
    )
    return reading if best is first else recognizer.read_with_margins(pyramid, best, formats)


def _get_corners(plate: Plate) -> Floats:
    return np.array(plate.corners, np.float32)


def _is_upright(plate: Plate, quarter_turns: int) -> bool:
    a, b, _, d = (complex(*corner) / 1j**quarter_turns for corner in plate.corners)
    return b.real > a.real and d.imag > a.imag


def _is_valid_upside_down(text: str | None) -> bool:
    return bool(text and set(text) <= ROTATABLE)


def _find_sides_at_edge(plate: Plate, size_wh: tuple[int, int]) -> list[int]:
    """The indices in `xyxy` of the sides where the frame's edge may hide part of the plate.

    A plate that spans the image has been cropped by someone, and has none on that axis.
    """
    box, sides = plate.box, []
    for axis, extent, max_fraction in ((0, box.width, 0.8), (1, box.height, 0.6)):
        if extent < max_fraction * size_wh[axis]:
            gaps = {axis: box.xyxy[axis], axis + 2: size_wh[axis] - box.xyxy[axis + 2]}
            sides += [side for side, gap in gaps.items() if gap <= 1 + _EDGE_FRACTION * extent]
    return sides


def _read_at_edge(
    recognizer: Recognizer, grey: Pixels, corners: Floats, sides: list[int], formats: Formats
) -> Reading:
    """No text unless the plate ends inside `grey` on each of those `sides`.

    A cut between two characters leaves a text that seems complete. So the frame is padded, which
    the recognizer sees as an occlusion, and its estimated corners must lie inside the frame.
    """
    margin = max(grey.shape) // 4
    padded = Pyramid(pad_image(grey, margin))
    passes = recognizer.run_passes(padded, corners + margin, is_suspect=True)
    box = compute_bounds(passes[-1].refine_corners()) - margin
    gaps = np.concatenate([box[:2], grey.shape[::-1] - box[2:]])
    if gaps[sides].min() < 0:
        return Reading(None, 0.0)
    return recognizer.combine_passes(passes, formats)
