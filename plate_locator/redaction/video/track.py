"""Tracks one plate by template matching, forwards or backwards in time."""

from dataclasses import dataclass, field

import numpy as np

from ...imaging.arrays import Floats
from ...imaging.boxes import compute_intersections, compute_sizes, grow_boxes, to_cxcywh, to_xyxy
from ...imaging.pyramid import Pyramid
from .matching import Match, Patch

_PLATE_AND_BUMPER = (1.3, 1.8)
_SURROUNDINGS = (3, 6)
_NEAR, _FAR = 0.4, 2.5  # reaches, in sizes of the patch
_GOOD, _FAIR, _HELD = 0.8, 0.7, 0.55  # likenesses
_ZOOM = 1.07
_SHRINK_SECONDS = 0.25  # a mask grows at once, and shrinks with this time constant
_SPEED_SECONDS = 0.1  # the time constant of its speed
_LOST_GROWTH_RATE = 0.6  # plate sizes per second, added to each side of a lost plate's mask
# Timeouts in seconds, for a low-confidence plate and for a confident one.
_UNDETECTED_TIMEOUTS = (2.0, 10.0)
"""While it matches but is not detected. Both exceed the look-back window."""
_WEAK_MATCH_TIMEOUTS = (0.5, 1.5)
"""While no match is strong. Most scenes have a weak match for any patch."""
_LOST_TIMEOUTS = (0.2, 0.5)
"""While nothing matches it at all."""


@dataclass
class FrameMasks:
    """A frame's brightness, and its masks so far."""

    pyramid: Pyramid
    seconds: float
    follows_cut: bool
    masks: list[Floats] = field(default_factory=list)
    clear: list[Floats] = field(default_factory=list)
    """The `masks` whose plates were detected or strongly matched in this frame."""


class MaskTrack:
    def __init__(self, shot: FrameMasks, xyxy: Floats, is_confident: bool) -> None:
        self.box, self.is_confident = xyxy, is_confident
        self.velocity: Floats | None = None
        """In pixels a second, in the direction in which it is followed."""
        self._mask, self._shot, self._step_seconds = xyxy, shot, 0.0
        self._predicted_centre: Floats
        """Its centre as extrapolated from its velocity since the last strong match."""
        self.add_detection(xyxy, is_confident)

    @property
    def is_clear(self) -> bool:
        return self._weak_match_seconds == 0

    @property
    def is_over(self) -> bool:
        return (
            self._unseen_seconds > _UNDETECTED_TIMEOUTS[self.is_confident]
            or self._weak_match_seconds > _WEAK_MATCH_TIMEOUTS[self.is_confident]
            or self._lost_seconds > _LOST_TIMEOUTS[self.is_confident]
        )

    @property
    def mask(self) -> Floats:
        growth = _LOST_GROWTH_RATE * self._lost_seconds * float(compute_sizes(self.box))
        return self._mask + growth * np.array([-1, -1, 1, 1])

    def add_detection(self, xyxy: Floats, is_confident: bool) -> None:
        """A search found the plate here, in the frame that the track has reached."""
        eased = xyxy + (self._mask - xyxy) * np.exp(-self._step_seconds / _SHRINK_SECONDS)
        self._mask, self._predicted_centre = _compute_union(eased, xyxy), to_cxcywh(xyxy)[:2]
        self.box, self.is_confident = xyxy, self.is_confident or is_confident
        self._patch, self._scale = (
            Patch(self._shot.pyramid, grow_boxes(xyxy, *_PLATE_AND_BUMPER)),
            1.0,
        )
        self._unseen_seconds = self._weak_match_seconds = self._lost_seconds = 0.0
        self._prediction_seconds = 0.0

    def advance(self, shot: FrameMasks) -> None:
        """Moves to the next frame by matching the plate or its surroundings, or by velocity."""
        seconds = self._step_seconds = max(1e-4, abs(shot.seconds - self._shot.seconds))
        centre = to_cxcywh(self.box)[:2]
        travel = 0 if self.velocity is None else self.velocity * seconds
        self._predicted_centre, expected = self._predicted_centre + travel, centre + travel
        self._unseen_seconds += seconds
        self._prediction_seconds += seconds
        match = self._find_match(shot.pyramid, expected)
        if match.correlation >= _HELD:
            self._lost_seconds, zoom, self._scale = 0, match.scale / self._scale, match.scale
        else:
            self._lost_seconds, zoom = self._lost_seconds + seconds, 1
            wider = Patch(self._shot.pyramid, grow_boxes(self.box, *_SURROUNDINGS))
            match = wider.find_match(shot.pyramid, expected, 2 * _NEAR)
        moved = match.centre if match.correlation >= _HELD else expected
        self.box, self._mask = (
            to_xyxy(np.hstack([moved + (each[:2] - centre) * zoom, each[2:] * zoom]))
            for each in map(to_cxcywh, (self.box, self._mask))
        )
        is_clear = not self._lost_seconds and match.correlation >= _GOOD
        self._weak_match_seconds = 0 if is_clear else self._weak_match_seconds + seconds
        if self.velocity is None:
            self.velocity = (moved - centre) / seconds
        elif is_clear:
            fraction = 1 - np.exp(-self._prediction_seconds / _SPEED_SECONDS)
            self.velocity = (
                self.velocity
                + fraction * (moved - self._predicted_centre) / self._prediction_seconds
            )
        if is_clear or not np.any(travel):
            self._predicted_centre, self._prediction_seconds = moved, 0.0
        self._shot = shot

    def add_mask(self) -> None:
        """Adds its mask to its current frame.

        An occluding object can drag the match along. So unless the match is strong, the
        extrapolated position is masked too.
        """
        mask = self.mask
        ahead = mask + np.tile(self._predicted_centre - to_cxcywh(self.box)[:2], 2)
        # One box around two distant positions could fill the frame.
        is_near = compute_intersections(mask[None], ahead[None]).item() > 0
        self._shot.masks += [_compute_union(mask, ahead)] if is_near else [mask, ahead]
        if self.is_clear:
            self._shot.clear.append(mask)

    def _find_match(self, frame: Pyramid, expected: Floats) -> Match:
        def select_best(*matches: Match) -> Match:
            return max(matches, key=lambda match: match.correlation)

        find, scale = self._patch.find_match, self._scale
        match = find(frame, expected, _NEAR, scale)
        if match.correlation < _GOOD:
            far = find(frame, self._predicted_centre, _FAR, scale)
            match = select_best(match, far) if far.correlation >= _FAIR else match
        if _HELD / 2 < match.correlation < (1 + _GOOD) / 2:
            zoomed = (find(frame, match.centre, 0, scale * by) for by in (_ZOOM, 1 / _ZOOM))
            match = select_best(match, *zoomed)
        return match


def _compute_union(first: Floats, second: Floats) -> Floats:
    return np.hstack([np.minimum(first, second)[:2], np.maximum(first, second)[2:]])
