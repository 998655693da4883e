"""Lost-track timeouts: how long a session keeps a track whose plate is not detected."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .track import Track

LOST_TIMEOUT_SECONDS = 3.0
_FALSE_POSITIVE_SECONDS = 0.5
# A stationary plate that vanishes is more likely occluded than gone. Each stationary second adds 2
# * lost_timeout, up to _MAX_TIMEOUT_FACTOR * lost_timeout.
_MAX_TIMEOUT_FACTOR = 200
_MAX_IDLE_TIMEOUT_FACTOR = 10
_REPLACED_FACTOR = 0.1  # multiplies the timeout once another vehicle is stationary at its position
_MAX_LOST_TRACKS = 200  # bounds the state, and the work of matching, whatever frames come
_OUTAGE_SECONDS, _OUTAGE_SECONDS_IF_PARKED = 120.0, 3600.0
_PARKED_SECONDS = 5.0
_FEW_FRAMES_SECONDS = 0.8  # between two
_SLOWEST_TIMER_SECONDS = 35.0


@dataclass(frozen=True)
class TimeoutPolicy:
    """The rules for one camera. See `Session` for the first two fields."""

    lost_timeout: float
    pushed: bool
    bays: frozenset[str]

    def find_expired(self, tracks: Sequence[Track], seconds: float) -> list[Track]:
        """The tracks that have been missing for longer than their timeouts."""
        stationary = [track for track in tracks if track.is_stationary and not track.misses]
        missing = sorted((t for t in tracks if t.misses), key=lambda track: -track.last_seen)
        retained, too_many = missing[:_MAX_LOST_TRACKS], missing[_MAX_LOST_TRACKS:]
        return too_many + [
            track for track in retained if self._is_expired(track, stationary, seconds)
        ]

    def _is_expired(self, track: Track, stationary: Sequence[Track], seconds: float) -> bool:
        assert track.missing_since is not None
        missing = seconds - track.missing_since + 1e-6
        if track.vehicle is None and not track.has_text:
            return track.misses >= (2 if missing >= _FALSE_POSITIVE_SECONDS else 3)
        if track.is_stationary:
            timeout_factor = min(2 * track.stationary_seconds, _MAX_TIMEOUT_FACTOR)
            if any(self._has_replaced(other, track) for other in stationary):
                timeout_factor *= _REPLACED_FACTOR
        else:
            timeout_factor = 1 + (track.is_slow or _may_have_stopped_unseen(track, missing))
        return missing >= self.lost_timeout * max(1, timeout_factor)

    def _has_replaced(self, other: Track, track: Track) -> bool:
        return track.is_resting_at(other.box) or bool(self.bays & {*track.zones} & {*other.zones})

    def compute_deadline(self, track: Track, frame_times: Sequence[float]) -> float:
        """When the track ends if no frame comes after those at `frame_times`."""
        if self.bays.intersection(track.zones):
            return math.inf
        if not self.pushed:  # a stream's silence is an outage, and says little about who has left
            parked = track.stationary_seconds >= _PARKED_SECONDS
            return frame_times[-1] + (_OUTAGE_SECONDS_IF_PARKED if parked else _OUTAGE_SECONDS)
        timeout_factor = min(max(1, track.stationary_seconds), _MAX_IDLE_TIMEOUT_FACTOR)
        if timer := _estimate_push_interval(frame_times):
            return frame_times[-1] + max(self.lost_timeout * timeout_factor, 2.5 * timer)
        return max(
            frame_times[-1] + self.lost_timeout,
            track.last_seen + self.lost_timeout * timeout_factor,
        )


def _may_have_stopped_unseen(track: Track, missing: float) -> bool:
    """Frames are too few to have shown it stop, and the next should have shown it somewhere."""
    step = missing / track.misses
    if step < _FEW_FRAMES_SECONDS or not (track.has_text and track.velocity):
        return False
    ahead = (
        coordinate + speed * step
        for coordinate, speed in zip(track.box.centre, track.velocity, strict=True)
    )
    return all(
        0 < coordinate < side for coordinate, side in zip(ahead, track.best.frame_wh, strict=True)
    )


def _estimate_push_interval(frame_times: Sequence[float]) -> float:
    """The interval of a camera that pushes by the clock, or 0. Its silence is no departure."""
    if len(frame_times) < 3:
        return 0.0
    first, second, third = frame_times[-3:]
    shorter, longer = sorted((second - first, third - second))
    return longer if longer <= min(1.25 * shorter, _SLOWEST_TIMER_SECONDS) else 0.0
