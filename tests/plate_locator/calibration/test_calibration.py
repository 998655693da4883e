import itertools
import sys
from functools import partialmethod
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from plate_locator import CalibrationError, Locator, MissingExtraError, encode
from plate_locator.calibration import calibrate, render_report
from plate_locator.calibration.alignment import align_frames, compute_edge_map, shift_image
from plate_locator.calibration.frame_analysis import analyse_frame
from plate_locator.calibration.lanes import learn_lanes
from plate_locator.calibration.proposals import deduplicate_boxes, propose_background_zones
from plate_locator.calibration.static_objects import (
    StaticObjectDetector,
    extract_patches,
    make_thumbnail,
)
from plate_locator.calibration.validation import FrameComparison, compare_on_frame, count_vehicles
from plate_locator.imaging import zones
from plate_locator.imaging.boxes import compute_areas
from plate_locator.profile import Lane, Region
from plate_locator.synthetic.sequences import Gate
from tests.support import assert_finds, make_gate


@pytest.fixture(scope="module")
def frames():
    gate = make_gate()
    return [gate.draw_snapshot().image for _ in range(110)]


@pytest.fixture(scope="module")
def done(frames):
    return calibrate([*frames[:70], b"not a picture"])


@pytest.mark.slow
def test_learns_two_lanes(done):
    left, right = done.profile.lanes
    assert left.region.xyxy[2] < 700
    assert right.region.x > 580
    assert done.warnings == ()
    assert [(each.index, each.name) for each in done.left_out] == [(70, "frame 71")]
    assert done.frames + done.check.frames == 70


@pytest.mark.slow
def test_profile_keeps_held_out_plates_and_searches_fewer_pixels(done, frames, locator):
    kept = np.concatenate([compare_on_frame(done.profile, frame).kept for frame in frames[70:]])
    assert len(kept) > 30
    assert kept.mean() >= 0.99
    whole, part = (
        compute_areas(each.explain(frames[0]).atlas.placements).sum()
        for each in (locator, Locator(profile=done.profile))
    )
    assert part < 0.75 * whole


@pytest.mark.slow
def test_learns_camera_rotation(done, frames):
    on_its_side = calibrate([cv2.rotate(frame, cv2.ROTATE_90_CLOCKWISE) for frame in frames[:70]])
    assert (done.profile.rotation, on_its_side.profile.rotation) == (0, 90)
    assert on_its_side.check.kept >= 0.9 * done.check.kept


@pytest.mark.slow
def test_background_is_proposed_but_not_applied(done):
    proposed = [proposal.zone for proposal in done.profile.proposals]
    assert any(
        zones.contains_point(proposed, (x, y)) for x in range(100, 1200, 100) for y in (20, 100)
    )
    assert not zones.contains_point(proposed, (384, 520))
    assert done.profile.excluded == ()


@pytest.mark.slow
def test_parked_car_is_proposed_and_still_found(gate, frames):
    parked = [frame.copy() for frame in frames[:60]]
    for frame in parked:
        car = gate.cars[0].draw_onto(frame, 640, 260, 260)
    done = calibrate(parked)
    profile, (x, y) = done.profile, (car.plate.mean(axis=0) / 2).astype(int)
    in_report, in_frame = (
        each[y - 3 : y + 3, x - 10 : x + 10].std(axis=(0, 1)).max()
        for each in (done.scene, parked[0][::2, ::2])
    )
    assert in_report < in_frame / 3
    (spot,) = (each for each in profile.proposals if "parked car" in each.reason)
    assert zones.contains_point([spot.zone], car.plate.mean(axis=0).tolist())
    found = Locator(profile=profile).locate(parked[0], include=[spot.zone])
    assert_finds(found, [[*car.plate.min(axis=0), *car.plate.max(axis=0)]])


@pytest.mark.slow
def test_rarely_detected_sign_is_not_a_lost_vehicle(gate, frames, monkeypatch):
    given = [frame.copy() for frame in frames[:60]]
    for frame in given:
        sign = gate.cars[0].draw_onto(frame, 1100, 130, 260).plate.mean(axis=0)
    surveys = itertools.count()

    def analyse_with_rare_detections(picture_and_flag, models):
        with monkeypatch.context() as patch:
            zone = [sign + each for each in [(-60, -40), (60, -40), (60, 40), (-60, 40)]]
            blind = partialmethod(Locator.locate, exclude=[np.array(zone).tolist()])
            if next(surveys) % 12:
                patch.setattr(Locator, "locate", blind)
            return analyse_frame(picture_and_flag, models)

    monkeypatch.setattr(
        sys.modules[calibrate.__module__], "analyse_frame", analyse_with_rare_detections
    )
    done = calibrate(given)
    assert done.check.kept == done.check.vehicles
    (spot,) = (each for each in done.profile.proposals if "a sign" in each.reason)
    assert zones.contains_point([spot.zone], sign.tolist())


def test_clock_overlay_is_static_despite_camera_shift(frames):
    def add_label(frame, left, text):
        frame[30:70, left : left + 140] = 0
        return cv2.putText(frame, text, (left + 4, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2)

    shifts = {n: np.array([n // 3 * 24.0, 0]) for n in range(15)}
    given = {
        n: add_label(shift_image(frames[n], each), 40, "GATE 12") for n, each in shifts.items()
    }
    add_label(given[0], 600, "AB 3456")
    thumbnails = {n: make_thumbnail(frame) for n, frame in given.items()}
    passes = extract_patches(
        thumbnails[0], np.array([[40, 30, 180, 70], [600, 30, 740, 70]]), (1280, 720)
    )
    assert StaticObjectDetector(thumbnails, shifts, (1280, 720)).flag_static(
        passes, 0
    ).tolist() == [
        True,
        False,
    ]


def test_cars_stopping_at_one_position_count_once_each():
    boxes = np.tile([600.0, 500, 720, 530], (6, 1))
    assert sorted(deduplicate_boxes(boxes, ["AB1", "AB1", "CD2", "", "", "EF3"])) == [0, 2, 3, 5]


def test_outlier_box_is_dropped_and_sparse_lane_is_kept():
    rng = np.random.default_rng(0)
    corners = np.vstack(
        [rng.normal((300, 500), 20, (300, 2)), rng.normal((900, 500), 20, (6, 2)), [[1150, 20]]]
    )
    learnt = learn_lanes(
        np.hstack([corners, corners + np.array([120, 30])]), (1280, 720), "lane", True
    )
    assert np.flatnonzero(learnt.outliers).tolist() == [306]
    assert len(learnt.lanes) == 2


@pytest.mark.parametrize(("tiny", "lanes"), [(10, 1), (60, 2)])
def test_very_small_plates_get_a_lane_only_when_there_are_many(tiny, lanes):
    rng = np.random.default_rng(0)
    near, far = rng.normal((600, 500), 20, (100, 2)), rng.normal((200, 90), 20, (tiny, 2))
    boxes = np.vstack([np.hstack([near, near + (120, 30)]), np.hstack([far, far + (32, 8)])])
    assert len(learn_lanes(boxes, (1280, 720), "lane", True).lanes) == lanes


@pytest.mark.slow
def test_report_is_self_contained_and_escapes_its_title(done):
    page = render_report(done, "<script>alert(1)</script>")
    assert page.count("data:image/png;base64,") == page.count("src=") == 7
    assert "<script>" not in page
    assert f"{done.check.kept} of {done.check.vehicles} vehicles" in page
    assert page.index("What to decide") < page.index("How to use it") < page.index("Silhouette")
    assert "frame 71" in page


def test_too_few_plates_raises(frames, gate):
    for few in (frames[:8], [gate.empty] * 12, [frames[0]] * 40):
        with pytest.raises(CalibrationError, match=r"too few plates.*Give more"):
            calibrate(few)


def align_images(frames):
    sizes = {n: frame.shape[1::-1] for n, frame in enumerate(frames)}
    return align_frames(sizes, dict(enumerate(map(compute_edge_map, frames))))


def test_minority_frame_size_is_skipped_and_no_majority_raises(frames):
    small = cv2.resize(frames[9], (640, 360))
    assert align_images([*frames[:9], small]).others == {9: "it is 640x360, and most are 1280x720"}
    with pytest.raises(CalibrationError, match=r"2 of 1280x720, 2 of 640x360.*Give"):
        calibrate([*frames[:2], small, encode(small)])


@pytest.mark.parametrize("shift", [lambda n: 14 * n, lambda n: n * 150 % 610], ids=["pan", "tour"])
def test_moving_camera_raises_with_advice(frames, shift):
    with pytest.raises(CalibrationError, match=r"camera moves.*Give the frames of one camera"):
        align_images([frame[:, shift(n) : shift(n) + 660] for n, frame in enumerate(frames[:45])])


def test_night_frames_belong_to_the_main_view(frames):
    assert (
        align_images(
            [*frames[:20], *(frame // 3 for frame in frames[20:25]), frames[25] // 20]
        ).others
        == {}
    )


def test_mostly_occluded_frame_is_kept():
    rng = np.random.default_rng(0)

    def make_texture():
        return cv2.resize(rng.integers(0, 256, (60, 100, 3), np.uint8), (1280, 720))

    wall = make_texture()
    hidden = wall.copy()
    hidden[:, 260:] = make_texture()[:, 260:]
    assert list(align_images([*[wall] * 8, hidden, make_texture()]).others) == [9]


@pytest.mark.slow
def test_shifted_camera_with_a_sign_and_foreign_frames(gate, frames):
    other, days = Gate(np.random.default_rng(5)), [(0, 0), (28, -12), (-20, 16)]
    given = []
    for number, frame in enumerate(frames[:66]):
        frame = frame.copy()
        sign = gate.cars[0].draw_onto(frame, 640, 260, 260).plate.mean(axis=0)
        given.append(shift_image(frame, np.array(days[number // 22])))
    strangers = [7, 8, 40, 69, 70, 71, 72, 73]
    for index in strangers:
        given.insert(index, np.ascontiguousarray(other.draw_snapshot().image[::-1]))
    done = calibrate(given)
    assert [each.index for each in done.left_out] == strangers
    assert "re-aimed" in done.warnings[0]
    (spot,) = (each for each in done.profile.proposals if "a sign" in each.reason)
    assert all(zones.contains_point([spot.zone], (sign + day).tolist()) for day in days)
    assert 5 <= done.check.kept == done.check.vehicles <= 2 * done.check.frames - 8


def test_validation_counts_vehicles_not_observations_or_signs():
    def make_frame(*plates):
        boxes = np.array([[x, 100, x + 90, 130] for x, _, _ in plates], np.float32)
        _, texts, kept = zip(*plates, strict=True)
        return FrameComparison(boxes, (), np.zeros((len(plates), 8)), texts, np.array(kept), 2, 1)

    sign, waiting = (900, "EX1T", True), (700, "", True)
    tried = {n: make_frame(sign, (100 + 40 * n, "AB123", True)) for n in range(8)}
    tried |= {n: make_frame(sign, waiting) for n in (8, 20, 40)}
    tried[41] = make_frame(sign, (100, "XY987", False))
    are_static = dict.fromkeys(tried, np.array([True, False]))
    check = count_vehicles(tried, dict.fromkeys(tried, np.zeros(2)), are_static)
    assert (check.vehicles, check.kept, check.speed_up) == (3, 2, 2)


@pytest.mark.parametrize("seed", range(20))
def test_no_background_is_proposed_inside_a_lane(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 6, (5, 8)).repeat(4, axis=0).repeat(4, axis=1)
    labels[:4] = 6
    x, y = rng.integers((0, 200), (900, 400)).tolist()
    lane = Lane(name="a", region=Region(x=x, y=y, width=350, height=300), min_size=20, max_size=90)
    boxes, scene = np.array([[x, y, x + 90, y + 30]]), SimpleNamespace(labels=labels)
    proposed = [each.zone for each in propose_background_zones(scene, boxes, [lane], (1280, 720))]
    assert zones.contains_point(proposed, (640, 50))
    inside = rng.uniform((x, y), (x + 350, y + 300), (300, 2)).tolist()
    assert not any(zones.contains_point(proposed, point) for point in inside)


@pytest.mark.slow
def test_frames_without_common_background(gate):
    rng = np.random.default_rng(0)

    def draw_frame(x_fraction, nearness):
        frame = cv2.resize(rng.integers(0, 256, (5, 8, 3), np.uint8), (1280, 720))
        gate.draw_car(frame, gate.cars[rng.integers(12)], x_fraction, nearness)
        return frame

    done = calibrate([draw_frame(rng.normal(0.5, 0.04), rng.random()) for _ in range(45)])
    assert "no steady background" in done.warnings[0]
    assert done.profile.proposals == ()


def test_missing_extra_error_gives_install_command(monkeypatch, frames):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(MissingExtraError, match=r'pip install ".\[calibrate\]"'):
        calibrate(frames)
