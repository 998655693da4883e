"""Detects that a profile no longer fits its camera, which has moved or changed aspect ratio.

For each of a camera's frames:

    profile = guard.next_profile(now)
    result = locate_frame(locator, frame, profile)
    guard.observe(profile, result)
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Unpack

import cv2
import numpy as np

from .errors import ProfileError
from .imaging.arrays import Pixels
from .imaging.decoding import ImageSource, to_picture
from .locator import Locator
from .options import CallKeywords
from .profile import VERSION, Frame, Profile
from .results import Result

CHECK_EVERY_FRAMES = 25
CHECK_EVERY_SECONDS = 10.0
TRUST_AFTER_PLATES = 200
_MASK_SIDE = 256


class ProfileGuard:
    """Searches the full frame periodically, and continuously while plates lie outside the lanes.

    The profile's zones are set by the operator, not estimated, so they always apply.

    Args:
        profile: The camera's profile.
        on_change: Called with `bypassed` whenever that, or the reason for it, changes.

    Attributes:
        other_size_wh: The latest frame's size if its shape is not the profile's, or else None.
    """

    def __init__(self, profile: Profile, on_change: Callable[[bool], None] | None = None) -> None:
        self.profile = profile
        self.other_size_wh: tuple[int, int] | None = None
        self._without_lanes = profile.model_copy(update={"lanes": ()})
        self._on_change = on_change
        self._frames = 0
        self._last_check = -math.inf
        self._plates_until_trusted = 0

    @property
    def bypassed(self) -> bool:
        """Whether every frame is being searched whole."""
        return self._plates_until_trusted > 0 or self.other_size_wh is not None

    def next_profile(self, now: float) -> Profile:
        """The profile to search the next frame with. `now` is in seconds, on any steady clock."""
        self._frames += 1
        due = self._frames >= CHECK_EVERY_FRAMES or now - self._last_check >= CHECK_EVERY_SECONDS
        if not (due or self.bypassed):
            return self.profile
        self._frames, self._last_check = 0, now
        return self._without_lanes

    def observe(self, used: Profile, result: Result) -> None:
        """Learn from what was found with the profile that `next_profile` gave."""
        before, size_wh = (self.bypassed, self.other_size_wh), (result.width, result.height)
        self.other_size_wh = None if _has_same_aspect(self.profile, size_wh) else size_wh
        if used is not self.profile and not self.other_size_wh:
            if all(self.profile.covers_box(plate.box, size_wh) for plate in result.plates):
                self._plates_until_trusted = max(0, self._plates_until_trusted - len(result.plates))
            else:
                self._plates_until_trusted = TRUST_AFTER_PLATES
        if self._on_change and (self.bypassed, self.other_size_wh) != before:
            self._on_change(self.bypassed)


def locate_frame(
    locator: Locator, image: ImageSource, profile: Profile | None, **options: Unpack[CallKeywords]
) -> Result:
    """`locator.locate`, except that a frame of another shape than `profile` is searched whole.

    The zones' position in such a frame is unknown, so a plate is dropped if they would exclude it
    under any stretching, cropping or extension of the view. If the frame has changed between
    landscape and portrait, they might exclude any plate.
    """
    picture = to_picture(image)
    if profile is None or _has_same_aspect(profile, picture.size_wh):
        return locator.locate(picture, profile=profile, **options)
    width, height = picture.size_wh
    # A camera that went from landscape to portrait, or back, was rotated or now turns its image.
    alike = (width - height) * (profile.frame.width - profile.frame.height) >= 0
    rotation = profile.rotation if alike else 0
    frame = Frame(width=width, height=height)
    whole = Profile(version=VERSION, frame=frame, rotation=rotation, **profile.options)
    return _drop_excluded_plates(locator.locate(picture, profile=whole, **options), profile)


def _has_same_aspect(profile: Profile, size_wh: tuple[int, int]) -> bool:
    try:
        profile.compute_scale(size_wh)
    except ProfileError:
        return False
    return True


def _drop_excluded_plates(result: Result, profile: Profile) -> Result:
    hidden = _build_exclusion_mask(profile)
    aspect, own_aspect = result.width / result.height, profile.frame.width / profile.frame.height
    if (aspect - 1) * (own_aspect - 1) < 0 and hidden.any():
        return replace(result, plates=())

    def may_be_excluded(x: float, y: float) -> bool:
        columns = _get_possible_cells(x / result.width, aspect / own_aspect)
        rows = _get_possible_cells(y / result.height, own_aspect / aspect)
        return bool(hidden[rows, columns].any())

    plates = tuple(plate for plate in result.plates if not may_be_excluded(*plate.box.centre))
    return replace(result, plates=plates)


def _build_exclusion_mask(profile: Profile) -> Pixels:
    """The profile's frame as a square mask, which is 1 where its zones hide a plate."""
    mask = np.full((_MASK_SIDE, _MASK_SIDE), bool(profile.include), np.uint8)
    scale = _MASK_SIDE / np.array([profile.frame.width, profile.frame.height])
    for value, zones in enumerate((profile.include, profile.excluded)):
        for zone in zones:
            cv2.fillPoly(mask, [np.rint(zone * scale).astype(np.int32)], (value,))
    return mask


def _get_possible_cells(fraction: float, span: float) -> slice:
    """Where in the mask a point may lie that is `fraction` of the way along one side of the frame.

    That side shows `span` times as much of the view as the profile's did. The extremes are that
    the two start together and that they end together; a stretched view lies between those.
    """
    ends = np.clip([fraction * span, 1 - (1 - fraction) * span], 0, 1) * _MASK_SIDE
    return slice(max(0, int(ends.min()) - 1), int(ends.max()) + 2)  # a cell more, for rounding
