"""When a track is a vehicle and not a false positive, and when its text may open a barrier."""

import math
from collections.abc import Sequence

from ..reading.voting import CERTAIN_SCORE, CONFIDENT_SCORE
from .quality import is_inside_frame
from .track import SPARSE_FRAME_SECONDS, Track, compute_overlap

_CONFIDENT_PLATE_SCORE = 0.75  # a score that signs and grilles seldom reach, even after reading
_HIDDEN_SECONDS = 2.0  # after this, an undetected stationary plate may have left
_SAME_VEHICLE_DISTANCE = 2.2  # plate sizes, or about half a metre


def is_text_confident(track: Track) -> bool:
    """Whether to emit `read`. A single frame needs `CERTAIN_SCORE` unless frames are sparse."""
    votes = track.votes
    if not track.has_text:
        return votes.score >= CONFIDENT_SCORE and votes.frames >= 3
    return votes.score >= (CONFIDENT_SCORE if track.alone or votes.frames > 1 else CERTAIN_SCORE)


def is_sign(track: Track) -> bool:
    """Whether it has a low score, has never moved, and reads as a word."""
    text = track.votes.reading.text
    first, last = track.course or (track.box, track.box)
    is_doubtful = track.best.plate.score < _CONFIDENT_PLATE_SCORE
    return is_doubtful and bool(text and text.isalpha()) and compute_overlap(first, last) > 0


def is_bodywork(track: Track, others: Sequence[Track]) -> bool:
    """Whether it is new, has no text, and lies so near a plate with one that it is on that car."""
    if track.vehicle is not None or track.has_text:
        return False
    return any(
        math.dist(track.box.centre, other.rest.centre) < _SAME_VEHICLE_DISTANCE * other.rest.size
        and not other.is_resting_at(track.box)
        and track.last_seen - other.last_seen <= (_HIDDEN_SECONDS if other.is_stationary else 0)
        for other in others
        if other.has_text
    )


def has_enough_observations(track: Track) -> bool:
    """Three observations, or two where frames are so far apart that a third may never come."""
    is_sparse = track.alone and track.last_seen - track.first_seen >= SPARSE_FRAME_SECONDS
    return track.hits >= 3 or is_sparse


def was_vehicle(track: Track, pushed: bool) -> bool:
    """Whether a track that ended with too few observations was a vehicle."""
    best = track.best.plate
    if pushed and not track.misses:  # the camera pushed it, and then no frame without it
        return True
    if is_sign(track):
        return False
    if track.has_text:
        return track.alone or track.hits > 1
    is_plain = best.score >= _CONFIDENT_PLATE_SCORE and is_inside_frame(
        best.box, track.best.frame_wh
    )
    return track.alone and is_plain and best.text_score is not None
