"""Frames of another shape than their camera's profile."""

import cv2
import pytest

from plate_locator import Locator, Profile
from plate_locator.guard import ProfileGuard, locate_frame

CORNER = {"region": {"x": 0, "y": 0, "width": 300, "height": 200}, "min_size": 30, "max_size": 99}
CHANGES = {
    "stretched": lambda bgr: cv2.resize(bgr, (1024, 768)),
    "left cut off": lambda bgr: bgr[:, 150:],
    "right cut off": lambda bgr: bgr[:, :1130],
    "top cut off": lambda bgr: bgr[200:],
    "strip added": lambda bgr: cv2.copyMakeBorder(bgr, 0, 120, 0, 0, cv2.BORDER_CONSTANT),
}


def make_profile(**parts):
    return Profile(version=1, frame={"width": 1280, "height": 720}, **parts)


def make_rectangle(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


@pytest.mark.parametrize("change", CHANGES)
def test_other_aspect_ratio_is_searched_in_full_except_possible_exclusions(
    locator, bgr, expected, change
):
    frame = CHANGES[change](bgr)
    left, right = sorted(locator.locate(frame).plates[:2], key=lambda plate: plate.box.x)
    x, y = min(plate.box.centre for plate in expected.plates)

    def make_result(**parts):
        own = make_profile(lanes=[CORNER], **parts)
        return set(locate_frame(Locator(profile=own), frame, own).plates) & {left, right}

    small_zone = make_rectangle(x - 4, y - 4, x + 4, y + 4)
    assert make_result() == make_result(exclude=[make_rectangle(0, 0, 400, 40)]) == {left, right}
    assert make_result(exclude=[small_zone]) == {right}
    assert make_result(proposals=[{"accepted": True, "zone": small_zone}]) == {right}
    assert make_result(include=[make_rectangle(x + 10, 0, 1280, 720)]) == {right}


def test_in_a_rotated_frame_a_zone_might_hide_anything(locator, bgr):
    portrait = bgr[:, :600]
    assert len(locate_frame(locator, portrait, make_profile()).plates) == 1
    zoned = make_profile(exclude=[make_rectangle(1200, 0, 1280, 40)])
    assert locate_frame(locator, portrait, zoned).plates == ()


def test_guard_reports_aspect_change_and_recovery_once_each(locator, bgr):
    changes = []
    guard = ProfileGuard(make_profile(), lambda now: changes.append((now, guard.other_size_wh)))
    for frame in (bgr, bgr[:, :900], bgr[:, :900], bgr):
        used = guard.next_profile(0)
        guard.observe(used, locate_frame(locator, frame, used))
    assert changes == [(True, (900, 720)), (False, None)]
