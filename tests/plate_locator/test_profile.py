import json
from pathlib import Path

import cv2
import jsonschema
import pytest

from plate_locator import Box, Locator, Profile, ProfileError
from plate_locator.guard import CHECK_EVERY_FRAMES, TRUST_AFTER_PLATES, ProfileGuard
from tests.processes import ROOT

STORED = Path(__file__).with_name("profile-version-1.json")
LEFT = {"region": {"x": 0, "y": 250, "width": 640, "height": 470}, "min_size": 40, "max_size": 140}
LEFT_ZONE = [[0, 0], [640, 0], [640, 720], [0, 720]]


def make_profile(**parts):
    return Profile.parse(
        json.dumps({"version": 1, "frame": {"width": 1280, "height": 720}} | parts).encode()
    )


def test_version_1_file_loads_unchanged():
    """This file represents users' stored profiles, and must never be edited."""
    assert json.loads(Profile.load(STORED).to_json()) == json.loads(STORED.read_text())


def test_published_schema_is_current():
    schema = json.loads((ROOT / "docs" / "profile.schema.json").read_text())
    assert schema == Profile.model_json_schema()
    jsonschema.validate(json.loads(STORED.read_text()), schema)


def test_only_a_profile_with_names_is_version_2():
    named = make_profile(zones=[{"name": " Bay ü ", "zone": LEFT_ZONE, "bay": True}])
    written = json.loads(named.to_json())
    assert (named.version, written["version"], written["zones"][0]["name"]) == (2, 2, "Bay ü")
    jsonschema.validate(written, Profile.model_json_schema())
    assert Profile.parse(named.to_json().encode()) == named
    for plain in (make_profile(version=2, zones=[]), named.model_copy(update={"zones": ()})):
        assert json.loads(plain.to_json()).keys() == json.loads(STORED.read_text()).keys()
        assert plain.model_dump()["version"] == 1


@pytest.mark.parametrize(
    ("zones", "cause"),
    [
        ([{"name": " ", "zone": LEFT_ZONE}], "zones.0.name"),
        ([{"name": "a", "zone": LEFT_ZONE}] * 2, "2 zones are named 'a'"),
        ([{"name": "a", "zone": [[2000, 0], [2100, 0], [2100, 90]]}], "outside"),
    ],
)
def test_invalid_named_zones(zones, cause):
    with pytest.raises(ProfileError, match=cause):
        make_profile(zones=zones)


def test_named_zones_scale_and_hide_nothing(bgr):
    corner = [[0, 0], [640, 0], [0, 720]]
    named = make_profile(
        zones=[{"name": "left", "zone": LEFT_ZONE}, {"name": "top", "zone": corner}]
    )
    assert named.find_zones(Box(0, 0, 40, 10), (1280, 720)) == ("left", "top")
    assert named.find_zones(Box(500, 500, 40, 10), (1280, 720)) == ("left",)
    assert named.find_zones(Box(500, 300, 40, 10), (640, 360)) == ()
    assert named.find_zones(Box(0, 0, 40, 10), (720, 720)) == ()
    assert len(Locator(profile=named).locate(bgr).plates) == 2


def test_windows_encoded_file_loads():
    data = b"\xef\xbb\xbf" + STORED.read_bytes().replace(b"\n", b"\r\n")
    assert Profile.parse(data) == Profile.load(STORED)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b'{"version": 1, "fra', "stops short of its end"),
        (b'{"version": 1,\n}', "a comma too many at line 2"),
        (b"plate,label", "another kind of file"),
        (b'{"version": 1}', "frame: it is missing"),
        (b'{"version": 1, "frame": {"width": "wide"}}', "frame.width: it must be a valid integer;"),
        (b'{"version": 3}', "newer release"),
        (STORED.read_bytes().replace(b'"exclude"', b'"exlude"'), "exlude: this name is not known"),
        (STORED.read_text().encode("utf-16"), "save it as UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * 2_000_001, "over 2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_files_name_the_cause(data, cause):
    with pytest.raises(ProfileError, match=cause):
        Profile.parse(data)


@pytest.mark.parametrize("scale", [0.5, 1, 1.5])
def test_lanes_scale_with_the_frame(bgr, scale):
    (plate,) = (
        Locator(profile=make_profile(lanes=[LEFT]))
        .locate(cv2.resize(bgr, None, fx=scale, fy=scale))
        .plates
    )
    assert plate.box.centre[0] < 640 * scale


def test_lanes_search_less(locator, bgr):
    whole, part = (
        each.explain(bgr).atlas.pixels.size
        for each in (locator, Locator(profile=make_profile(lanes=[LEFT])))
    )
    assert part < whole / 3


def test_lanes_lower_only_the_default_threshold():
    def get_threshold(lanes, **options):
        return Locator(profile=make_profile(lanes=lanes), **options).threshold()

    assert (get_threshold([]), get_threshold([LEFT]), get_threshold([LEFT], min_score=0.8)) == (
        0.63,
        0.45,
        0.8,
    )


def test_profiles_preset_and_threshold_apply_unless_others_are_given(locator, bgr):
    def count_searched_pixels(locator, **options):
        return locator.explain(bgr, **options).atlas.pixels.shape

    fast, strict = make_profile(preset="fast"), make_profile(min_score=0.999)
    assert (
        count_searched_pixels(locator, profile=fast)
        == count_searched_pixels(Locator("fast"))
        != count_searched_pixels(locator)
    )
    assert count_searched_pixels(Locator("balanced", profile=fast)) == count_searched_pixels(
        locator
    )
    assert Locator(profile=strict).threshold() == 0.999
    assert not locator.locate(bgr, profile=strict).plates
    assert len(Locator(profile=strict).locate(bgr, min_score=0.6).plates) == 2


def test_another_shape_is_an_error(bgr):
    with pytest.raises(ProfileError, match="another shape"):
        Locator(profile=make_profile()).locate(bgr[:, :960])


@pytest.mark.parametrize(("accepted", "plates"), [(False, 2), (True, 1)])
def test_proposals_apply_only_when_accepted(bgr, accepted, plates):
    chosen = make_profile(proposals=[{"accepted": accepted, "zone": LEFT_ZONE}])
    assert len(Locator(profile=chosen).locate(bgr).plates) == plates


def test_guard_bypasses_lanes_after_an_outside_plate_and_recovers(bgr):
    changes = []
    guard = ProfileGuard(make_profile(lanes=[LEFT]), changes.append)
    as_calibrated = bgr.copy()
    as_calibrated[:, 640:] = 100

    def locate_plates(frame):
        used = guard.next_profile(now=0)
        guard.observe(used, result := Locator(profile=used).locate(frame))
        return len(result.plates)

    assert locate_plates(as_calibrated) == 1
    assert [locate_plates(bgr) for _ in range(CHECK_EVERY_FRAMES + 2)] == [1] * (
        CHECK_EVERY_FRAMES - 1
    ) + [2] * 3
    assert changes == [True]
    for _ in range(TRUST_AFTER_PLATES):
        locate_plates(as_calibrated)
    assert changes == [True, False]


def test_infrequent_frames_are_always_searched_in_full():
    guard = ProfileGuard(make_profile(lanes=[LEFT]))
    assert [guard.next_profile(now).lanes for now in (0, 60, 120)] == [(), (), ()]
