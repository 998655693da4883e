import cv2
import numpy as np
import pytest

from plate_locator import Result
from plate_locator.tracking import Tracker, sharpness
from tests.plate_locator.tracking.helpers import make_plate
from tests.support import SAMPLES


def run_tracker(plates_at, seconds, fps=10, frame=None):
    tracker, seen = Tracker(), []
    for now in np.arange(0, seconds, 1 / fps):
        seen += tracker.update(Result(1920, 1080, tuple(plates_at(now))), now, frame)
    return seen + tracker.finish()


def summarise_events(*args, **options):
    return [(event.kind, event.vehicle) for event in run_tracker(*args, **options)]


ONE_VISIT = [("appeared", 1), ("left", 1)]
TWO_VISITS = [*ONE_VISIT, ("appeared", 2), ("left", 2)]


def test_empty_frames_give_no_events():
    assert summarise_events(lambda t: [], 5) == []


@pytest.mark.parametrize("fps", [1, 2, 10, 25])
def test_passing_car(fps):
    assert (
        summarise_events(lambda t: [make_plate(100 + 400 * t)] if t < 4 else [], 10, fps)
        == ONE_VISIT
    )


@pytest.mark.parametrize("fps", [1, 10, 25])
def test_box_in_single_frames_is_no_event(fps):
    assert (
        summarise_events(lambda t: [make_plate(500)] if round(t * fps) % 20 == 3 else [], 60, fps)
        == []
    )


def test_parked_car_is_reported_once_though_others_hide_it():
    assert (
        summarise_events(lambda t: [] if 100 < t < 115 else [make_plate(500 + t * 7 % 2)], 600, 2)
        == ONE_VISIT
    )


def test_briefly_occluded_moving_plate_keeps_its_track():
    assert (
        summarise_events(lambda t: [] if 1 < t < 2.5 else [make_plate(100 + 300 * t)], 5)
        == ONE_VISIT
    )


def test_car_that_stops_while_occluded():
    assert (
        summarise_events(lambda t: [] if 1 < t < 2.5 else [make_plate(100 + 300 * min(t, 1.2))], 5)
        == ONE_VISIT
    )


def test_next_car_at_the_barrier_is_another_vehicle():
    def get_gate_plates(t):
        t %= 14
        return [make_plate(500, 300 + 200 * min(t, 1) + 400 * max(0, t - 8))] if t < 9.3 else []

    assert summarise_events(get_gate_plates, 28) == TWO_VISITS


def test_two_cars_passing_each_other_keep_their_identities():
    seen = run_tracker(
        lambda t: [
            make_plate(100 + 400 * t, 400, score=0.99),
            make_plate(1700 - 400 * t, 440, score=0.8),
        ],
        4,
    )
    assert [(e.kind, e.vehicle, e.best.plate.score) for e in seen] == [
        ("appeared", 1, 0.99),
        ("appeared", 2, 0.8),
        ("left", 1, 0.99),
        ("left", 2, 0.8),
    ]


def test_outage_is_not_a_departure():
    tracker, seen = Tracker(), []
    for now, plates in [(0, [500]), (0.1, [500]), (0.2, [500]), (90, []), (90.1, [500])]:
        seen += tracker.update(Result(1920, 1080, tuple(map(make_plate, plates))), now)
    assert [event.kind for event in seen] == ["appeared"]


def test_left_event_has_the_best_observation_and_its_crop():
    frame = np.zeros((1080, 1920, 3), np.uint8)
    _, left = run_tracker(
        lambda t: [make_plate(500, width=round(140 - 20 * abs(t - 2)))], 4, frame=frame
    )
    assert (left.best.seconds, left.best.plate.box.width) == (pytest.approx(2), 140)
    assert left.best.crop.shape[0] >= 64


@pytest.mark.parametrize("read", [True, False])
def test_best_crop_is_not_the_large_blurred_one(locator, read):
    sharp = cv2.imread(str(SAMPLES / "one-car.jpg"))
    x, y = locator.locate(sharp).plates[0].box.centre
    nearer = cv2.warpAffine(sharp, cv2.getRotationMatrix2D((x, y), 0, 1.4), (1280, 720))
    tracker, scores = Tracker(), []
    for now, frame in enumerate([sharp] * 3 + [cv2.blur(nearer, (7, 1))] * 3):
        result = locator.locate(frame, read=read)
        tracker.update(result, now / 10, frame)
        scores += sharpness(frame, result)
    (left,) = tracker.finish()
    assert (left.seconds, left.best.seconds) == (0.5, 0)
    assert scores[-1] < scores[0]
