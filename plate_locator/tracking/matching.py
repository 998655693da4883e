"""Associates a frame's plates with tracks, by text where there is one, and by motion."""

import math
from collections.abc import Iterable, Sequence

from ..reading.alphabet import fold
from ..reading.voting import (
    CERTAIN_SCORE,
    CONFIDENT_SCORE,
    MIN_DISTINCTIVE_LENGTH,
    compute_edit_distance,
)
from ..results import Box, Plate
from .confirmation import is_sign
from .track import SPARSE_FRAME_SECONDS, Track, compute_growth, compute_overlap

# Distances are in plate sizes, and speeds in plate sizes a second. A plate that crosses a 1080p
# frame in 0.8 s does about 50.
_MAX_SPEED, _MAX_DISTANCE = 70.0, 14.0
# The allowed deviation from the predicted path: per second, and in total.
_SPEED_TOLERANCE, _MAX_PATH_DEVIATION = 8.0, 3.0
_MAX_PREDICTION_SECONDS = 3.0
_MAX_REVERSE_DISTANCE = 2.5  # between two observations: a car reverses slowly
_MAX_SIZE_CHANGE = 2.0
_SHAPE_CHANGE, _GROSS_CHANGE = 1.18, 1.4
_FRAGMENT_WIDTH_FRACTION = 0.6  # of a plate's width
_FLICKER_SECONDS = 1.2  # too short for one stationary car to be replaced by another
_MIN_OVERLAP = 0.3  # of the smaller box


def match_tracks(
    tracks: Sequence[Track], plates: Sequence[Plate], seconds: float, frame_wh: tuple[int, int]
) -> dict[int, Track]:
    """The track that each plate continues, by the plate's index. The likeliest pairs go first."""
    matches: dict[int, Track] = {}
    free = dict(enumerate(tracks))
    # Most plates of a car park are where they were, and read as they did. Taking those first keeps
    # the work in step with their number.
    by_text = {track.votes.leader: row for row, track in free.items() if track.vehicle}
    for column, plate in enumerate(plates):
        row = by_text.get(fold(plate.text or ""), -1)
        if row in free and free[row].is_resting_at(plate.box):
            matches[column] = free.pop(row)
    pairs = [
        (cost, row, column)
        for column, plate in enumerate(plates)
        if column not in matches
        for row, track in free.items()
        if (cost := _compute_cost(track, plate, seconds, frame_wh)) < math.inf
    ]
    for _, row, column in sorted(pairs):
        if row in free and column not in matches:
            matches[column] = free.pop(row)
    return matches


def is_fragment(plate: Plate, followed: Iterable[Track]) -> bool:
    """Whether a new plate is a fragment of a stationary one that an occlusion splits in two."""
    return any(
        track.is_stationary
        and compute_overlap(plate.box, track.rest) > _MIN_OVERLAP
        and not _has_conflicting_text(track, plate, is_continuous=True)
        for track in followed
    )


def _compute_cost(track: Track, plate: Plate, seconds: float, frame_wh: tuple[int, int]) -> float:
    """Lower for a likelier pair, and infinite if the plate cannot be the track's."""
    gap = seconds - track.last_seen
    distance = _compute_distance(track, plate.box, gap, frame_wh)
    cost = min(distance, 1) + 0.5 * (track.vehicle is None) + 0.3 * (track.misses > 0)
    if (known := track.votes.leader) and plate.text:
        if (text := fold(plate.text)) == known:
            return cost - 4
        max_gap = _FLICKER_SECONDS if track.is_stationary else SPARSE_FRAME_SECONDS
        if _has_conflicting_text(track, plate, is_continuous=distance < 1 and gap < max_gap):
            return math.inf
        differing = compute_edit_distance(known, text)
        if min(len(known), len(text)) - differing >= max(MIN_DISTINCTIVE_LENGTH, 2 * differing + 1):
            return cost - 2  # too similar for coincidence, at any position
    elif track.was_read and track.misses and gap > _FLICKER_SECONDS:
        may_be_part = track.is_stationary and not _is_as_wide(plate.box, track.rest)
        cost += (
            0 if may_be_part else 0.5
        )  # a fully visible plate that was read is expected to be readable again
    if gap >= SPARSE_FRAME_SECONDS and _is_next_in_queue(track, plate):
        return math.inf
    if is_sign(track) and not track.is_resting_at(plate.box):
        return math.inf
    if distance < 1:
        return cost
    return cost + 1 if _may_have_jumped(track, plate.box, gap) else math.inf


def _is_next_in_queue(track: Track, plate: Plate) -> bool:
    """Whether the plate is behind the track, and too different to be that car reversing."""
    box, last = plate.box, track.box
    if compute_overlap(box, track.rest) or compute_overlap(box, last) or _is_ahead(track, box):
        return False
    minimum, maximum = sorted(compute_growth(last, box))
    return bool(plate.text and not track.has_text) or maximum > _SHAPE_CHANGE * minimum


def _has_conflicting_text(track: Track, plate: Plate, is_continuous: bool) -> bool:
    """Whether the texts differ by more than a misreading explains.

    Args:
        is_continuous: The track was at that place a moment ago, so that another plate is unlikely.
    """
    if (
        is_continuous
        and (_get_text_direction(plate) / _get_text_direction(track.best.plate)).real < 0
    ):
        return False  # one of the two was read upside down
    known, text = track.votes.leader or "", fold(plate.text or "")
    confidence = min(track.votes.score, plate.text_score or 0)
    allowed = (1 if confidence >= CONFIDENT_SCORE else 2) + is_continuous
    is_unhidden = len(text) == len(known) and _is_as_wide(plate.box, track.rest)
    if confidence >= CERTAIN_SCORE and is_unhidden and not is_continuous:
        allowed = 0  # the plates of a fleet may differ in one character
    return compute_edit_distance(known, text) > allowed


def _compute_distance(track: Track, box: Box, gap: float, frame_wh: tuple[int, int]) -> float:
    """The distance from `box` to the predicted position, as a fraction of the maximum allowed."""
    is_lost = gap > _MAX_PREDICTION_SECONDS
    if track.is_stationary or (is_lost and track.is_slow):
        is_alike = 1 / 3 < box.size / max(track.rest.size, 1) < 3
        if track.misses and gap > _FLICKER_SECONDS and _is_another_shape(track.rest, box):
            return math.inf
        if is_alike and (shared := compute_overlap(box, track.rest)) > _MIN_OVERLAP:
            return (1 - shared) / 4
        # An occluded car must reappear at its position, or a passing car would take its track.
        is_lost |= track.misses > 0 and gap > _FLICKER_SECONDS
    if is_lost or not _has_similar_size(track, box):
        return math.inf
    size, offset = max(track.box.size, 1), _get_centre(box) - _get_centre(track.box)
    if abs(offset) > _MAX_REVERSE_DISTANCE * size and not _is_ahead(track, box):
        return math.inf  # far behind on its trajectory, even if it had stopped
    if track.velocity is None:
        if track.misses and gap > _FLICKER_SECONDS:
            return math.inf
        return abs(offset) / size / (1 + min(_MAX_SPEED * gap, _MAX_DISTANCE))
    displacement = complex(*track.velocity) * gap
    ahead = _get_centre(track.box) + displacement / 2
    if track.misses and not (0 < ahead.real < frame_wh[0] and 0 < ahead.imag < frame_wh[1]):
        return math.inf  # it has driven out of view
    # It may have kept its speed, slowed or stopped, so measure from the nearest point of its
    # predicted path. It will not have gone back: what shows behind it is the next in the queue.
    along = (offset / displacement).real if displacement else 0.0
    is_behind = along < 0 and abs(displacement) > size
    reach = 0.8 if is_behind else 1.2 + min(_SPEED_TOLERANCE * gap, _MAX_PATH_DEVIATION)
    return abs(offset - min(max(along, 0), 1.5) * displacement) / size / reach


def _may_have_jumped(track: Track, box: Box, gap: float) -> bool:
    """Between sparse frames, a vehicle may start and move far along its trajectory."""
    if track.misses or not track.course or not SPARSE_FRAME_SECONDS <= gap <= _FLICKER_SECONDS:
        return False
    is_near = abs(_get_centre(box) - _get_centre(track.box)) < _MAX_DISTANCE * track.box.size
    return is_near and _is_ahead(track, box) and _has_similar_size(track, box)


def _is_ahead(track: Track, box: Box) -> bool:
    """Whether `box` lies the way that the track has come, if it has come far enough to tell."""
    here = _get_centre(track.box)
    heading = here - _get_centre(track.course[0]) if track.course else 0j
    if (
        not heading and track.velocity and not track.is_slow
    ):  # it has been fully in the frame only once
        heading = complex(*track.velocity)
    return abs(heading) < max(track.box.size, 1) or ((_get_centre(box) - here) / heading).real > 0


def _is_as_wide(box: Box, whole: Box) -> bool:
    return box.width > 0.9 * whole.width


def _is_another_shape(first: Box, second: Box) -> bool:
    """Wider and lower, narrower and taller, or larger all round: hiding a part does none of that.

    A small fragment's box is often somewhat taller than the plate.
    """
    across, down = compute_growth(first, second)
    if min(across, down) > _GROSS_CHANGE:
        return True
    maximum = _GROSS_CHANGE if across < _FRAGMENT_WIDTH_FRACTION else _SHAPE_CHANGE
    return max(across, down) > maximum and min(across, down) < 1 / _SHAPE_CHANGE


def _has_similar_size(track: Track, box: Box) -> bool:
    """A box that is truncated by the frame's edge, or by something before it, keeps one side."""
    return any(
        new <= _MAX_SIZE_CHANGE * old and old <= _MAX_SIZE_CHANGE * new
        for new, old in ((box.width, track.box.width), (box.height, track.box.height))
    )


def _get_text_direction(plate: Plate) -> complex:
    """The way that its text runs."""
    return complex(*plate.corners[1]) - complex(*plate.corners[0]) or 1


def _get_centre(box: Box) -> complex:
    return complex(*box.centre)
