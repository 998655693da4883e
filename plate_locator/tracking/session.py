"""One camera's session: results and times in, events out. It has no clock and does no I/O."""

import math
from collections.abc import Callable, Sequence

from ..errors import OptionError
from ..profile import Profile
from ..results import Plate, Result
from .confirmation import (
    has_enough_observations,
    is_bodywork,
    is_sign,
    is_text_confident,
    was_vehicle,
)
from .events import Event, Occupant, Step
from .matching import is_fragment, match_tracks
from .quality import compute_quality
from .state import State
from .timeouts import LOST_TIMEOUT_SECONDS, TimeoutPolicy
from .track import SPARSE_FRAME_SECONDS, StoredObservation, Track

# A plate counts as missing for at most this long before the first frame that lacks it. The rest of
# a longer gap between frames is an outage, in which it may well have been there.
_MAX_STEP_SECONDS = 1.0


class Session:
    """Gives each vehicle that passes a camera one `appeared`, at most one `read`, and one `left`.

    Vehicles are known by their texts as well as their motion, so locate with `read=True`.

    Args:
        patience: Seconds that a moving plate may go unseen before its vehicle has left. One that
            stood still may go unseen for longer.
        pushed: Whether the camera sends frames when it sees fit, so that its silence means that
            vehicles have gone. Otherwise silence is an outage.
        profile: The camera's, for its named zones.
        saved: What `to_json` gave, to go on from. The other arguments are not in it.

    Raises:
        OptionError: `saved` is not a saved session, or is from a newer release.
    """

    def __init__(
        self,
        patience: float = LOST_TIMEOUT_SECONDS,
        *,
        pushed: bool = False,
        profile: Profile | None = None,
        saved: str | bytes | None = None,
    ) -> None:
        self._profile, self._zones = profile, profile.zones if profile else ()
        self._timeouts = TimeoutPolicy(
            patience, pushed, frozenset(z.name for z in self._zones if z.bay)
        )
        self._state = State(version=1) if saved is None else State.from_json(saved)

    def to_json(self) -> str:
        """All that the session remembers. It holds plates' texts, and no pixels."""
        return self._state.to_json()

    @property
    def due(self) -> float | None:
        """When `advance` will next have something to do, if no frame comes before then."""
        due = min(map(self._get_deadline, self._state.tracks), default=math.inf)
        return due if due < math.inf else None

    @property
    def undecided(self) -> bool:
        """Whether a new plate needs more observations, so that even an unchanged frame counts."""
        return any(track.vehicle is None and not is_sign(track) for track in self._state.tracks)

    @property
    def wants_frames(self) -> bool:
        """Whether a plate is new, or is moving and not yet read: search every frame meanwhile."""
        return self.undecided or any(
            not (track.was_read or track.is_stationary or track.misses >= 3)
            for track in self._state.tracks
        )

    def occupants(self) -> dict[str, Occupant | None]:
        """The vehicle in each of the profile's named zones. An occluded car keeps its zone."""
        found: dict[str, Occupant | None] = {zone.name: None for zone in self._zones}
        for track in sorted(
            self._state.tracks, key=lambda each: (each.is_stationary, each.last_seen)
        ):
            if track.vehicle and (track.is_stationary or self._timeouts.pushed):
                now = track.build_event("appeared")
                times = track.rest_since, track.last_seen
                occupant = Occupant(now.vehicle, now.text, now.text_score, *times, now.best)
                found |= {name: occupant for name in track.zones if name in found}
        return found

    def update(
        self, result: Result, seconds: float, sharpness: Sequence[float] | None = None
    ) -> Step:
        """Take the next frame's plates.

        Args:
            result: What the locator found in the frame.
            seconds: The frame's time. One before the last frame's is taken to be the same.
            sharpness: What `tracking.sharpness` gives for the frame and `result`. Without it, the
                best image is chosen by the result alone.
        """
        state, before = self._state, self.advance(seconds)
        last = state.frame_times[-1] if state.frame_times else seconds
        seconds, retained, frame_wh = (
            max(seconds, last),
            self._get_retained_numbers(),
            (result.width, result.height),
        )
        if state.frame_wh and state.frame_wh != frame_wh:
            for track in state.tracks:
                track.rescale_boxes(
                    frame_wh[0] / state.frame_wh[0], frame_wh[1] / state.frame_wh[1]
                )
        state.frame_wh, state.frame_times = frame_wh, (*state.frame_times[-2:], seconds)

        matches = match_tracks(state.tracks, result.plates, seconds, frame_wh)
        for track in set(state.tracks).difference(matches.values()):
            track.misses += 1
            if track.missing_since is None:
                track.missing_since = max(last, seconds - _MAX_STEP_SECONDS)
        seen = [
            self._observe_plate(matches.get(index), plate, sharpness[index] if sharpness else 1.0)
            for index, plate in enumerate(result.plates)
            if index in matches or not is_fragment(plate, matches.values())
        ]
        bodywork = {track for track in seen if is_bodywork(track, state.tracks)}
        seen = [track for track in seen if track not in bodywork]
        state.tracks = [track for track in state.tracks if track not in bodywork]
        events = [event for track in seen for event in self._emit_events(track)]
        expired = set(self._timeouts.find_expired(state.tracks, seconds))
        after = self._end_tracks(lambda track: track in expired)
        keep = tuple(track.best.observation for track in seen if track.best.number not in retained)
        release = *before.release, *sorted(retained - self._get_retained_numbers())
        return Step(keep, (*before.events, *events, *after.events), release)

    def advance(self, seconds: float) -> Step:
        """Say that it is now `seconds`, and that no frame has come."""
        if not math.isfinite(seconds):
            raise OptionError(f"a time must be a finite number, not {seconds}")
        return self._end_tracks(lambda track: self._get_deadline(track) <= seconds)

    def finish(self) -> Step:
        """Say that the frames have ended: every vehicle still in view gets its `left`."""
        return self._end_tracks(lambda _: True)

    def _get_deadline(self, track: Track) -> float:
        return self._timeouts.compute_deadline(track, self._state.frame_times)

    def _get_retained_numbers(self) -> set[int]:
        return {track.best.number for track in self._state.tracks}

    def _observe_plate(self, track: Track | None, plate: Plate, sharpness: float) -> Track:
        """Continue `track` with a plate of the latest frame, or start a track."""
        state = self._state
        assert state.frame_wh
        seconds, frame_wh, box = state.frame_times[-1], state.frame_wh, plate.box
        state.sightings += 1
        quality = round(compute_quality(plate, frame_wh, sharpness), 4)
        observation = StoredObservation(state.sightings, plate, seconds, frame_wh, quality)
        if track is None:
            state.tracks.append(track := Track(box, seconds, seconds, box, seconds, observation))
            gap = seconds - state.frame_times[-2] if len(state.frame_times) > 1 else math.inf
            track.alone = self._timeouts.pushed or gap >= SPARSE_FRAME_SECONDS
        else:
            track.update_motion(plate, seconds)
        track.add_observation(
            observation, self._profile.find_zones(box, frame_wh) if self._profile else ()
        )
        return track

    def _emit_events(self, track: Track) -> list[Event]:
        """The events that a track has earned by its latest observation."""
        if track.vehicle is None and is_sign(track):
            return []
        confident, events = is_text_confident(track), []
        if track.vehicle is None and (confident or has_enough_observations(track)):
            events.append(self._confirm_vehicle(track))
        if confident and not track.was_read:
            track.was_read = True
            events.append(track.build_event("read"))
        return events

    def _confirm_vehicle(self, track: Track) -> Event:
        track.vehicle = self._state.vehicles = self._state.vehicles + 1
        return track.build_event("appeared")

    def _end_tracks(self, is_over: Callable[[Track], bool]) -> Step:
        events, release, staying = [], [], []
        for track in self._state.tracks:
            if not is_over(track):
                staying.append(track)
                continue
            if track.vehicle is None and was_vehicle(track, self._timeouts.pushed):
                events.append(self._confirm_vehicle(track))
            if track.vehicle is not None:
                events.append(track.build_event("left"))
            release.append(track.best.number)
        self._state.tracks = staying
        return Step((), tuple(events), tuple(release))
