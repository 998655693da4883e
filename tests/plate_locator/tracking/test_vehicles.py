"""One vehicle, one set of events."""

from dataclasses import replace

import pytest

from plate_locator import Box
from plate_locator.tracking import Session
from tests.plate_locator.tracking.helpers import (
    TEXTS,
    get_final_texts,
    get_kinds,
    make_plate,
    make_result,
    make_timestamps,
    run_session,
)

A, B = TEXTS[:2]
READ_OR_NOT = pytest.mark.parametrize("texts", [TEXTS, (None,) * 6], ids=["read", "unread"])


@READ_OR_NOT
@pytest.mark.parametrize("fps", [2, 5, 10])
@pytest.mark.parametrize("waits", [1, 8])
def test_queue_whose_plates_show_only_near_the_stop_line(texts, fps, waits):
    period = waits + 4

    def get_plates_at(now):
        car, t = divmod(now, period)
        y = 600 + 60 * min(t, 1) + 400 * max(0, t - 1 - waits)
        return [make_plate(900, y, text=texts[int(car)])] if t < period - 2 else []

    assert get_final_texts(run_session(get_plates_at, make_timestamps(0, 6 * period, fps))) == list(
        texts
    )


def test_bikes_that_stop_in_one_position_and_vanish_between_frames():
    def get_plates_at(now):
        bike, t = divmod(now, 8)
        return [make_plate(900, text=TEXTS[int(bike) % 6])] if t < 6.5 else []

    events = run_session(get_plates_at, make_timestamps(0, 96, 1))
    assert get_final_texts(events) == list(TEXTS * 2)
    assert (
        get_kinds(events[:7]).count("left") >= 1
    )  # each track ends once the next vehicle is at its position


def test_one_confident_misreading_of_a_stationary_car_is_no_other_car():
    events = run_session(
        lambda t: [make_plate(900, text="KAB4827" if t == 5 else A)], make_timestamps(0, 9, 1)
    )
    assert get_final_texts(events) == [A]


@pytest.mark.parametrize("texts", [("51G60340", "51G29034"), ("1GFZ461", "MH12GF0406")])
def test_texts_that_share_scattered_characters_are_two_vehicles(texts):
    def get_plates_at(now):
        car, t = divmod(now, 3)
        return [make_plate(100 + 600 * t, text=texts[int(car)], text_score=0.85 + 0.14 * car)]

    assert get_final_texts(run_session(get_plates_at, make_timestamps(0, 6, 5))) == list(texts)


@pytest.mark.parametrize(("x", "count"), [(850, 1), (400, 2)])
def test_unread_box_just_above_a_read_plate_is_its_grille(x, count):
    events = run_session(
        lambda t: [make_plate(x, 320, 200), make_plate(900, text=A)], make_timestamps(0, 3)
    )
    assert len(get_final_texts(events)) == count


@pytest.mark.parametrize(("until", "count"), [(5.5, 1), (9, 2)])
def test_unread_box_by_a_vanished_plate_is_a_vehicle_only_if_it_stays(until, count):
    def get_plates_at(now):
        return [make_plate(900, text=A)] if now < 4 else [make_plate(940, 320, 40)] * (now < until)

    assert len(get_final_texts(run_session(get_plates_at, make_timestamps(0, 10)))) == count


@pytest.mark.parametrize(("text", "count"), [(A, 2), (None, 1)])
def test_plate_behind_an_unread_one_is_the_next_in_the_queue_if_it_reads(text, count):
    positions = [200, 300, 400, 400, 400, 320]
    events = run_session(
        lambda t: [make_plate(900, positions[int(t)], text=text if t == 5 else None)], range(6)
    )
    assert len(get_final_texts(events)) == count


def test_empty_box_behind_a_vehicle_does_not_end_the_session():
    seen = [make_plate(900, y) for y in (200, 300, 400)] + [make_plate(900, 320, width=0)]
    assert get_final_texts(run_session(lambda t: [seen[t]], range(4))) == [None]


def test_fast_car_that_was_whole_only_once_does_not_turn_back():
    positions = [1819, 1300, 1650]
    events = run_session(lambda t: [make_plate(positions[t], text=A if t == 2 else None)], range(3))
    assert get_final_texts(events) == [None, A]


def test_car_occluded_while_stopping_between_frames_keeps_its_track():
    positions = {0: 700, 1: 900, 7: 900, 8: 1100}
    events = run_session(
        lambda t: [make_plate(positions[t], text=A)] if t in positions else [],
        make_timestamps(0, 9, 1),
    )
    assert get_final_texts(events) == [A]


def test_frame_that_reads_a_plate_upside_down_is_no_other_car():
    a, b, c, d = make_plate(900).corners
    inverted = replace(make_plate(900, text="1Z8V9X"), corners=(c, d, a, b))
    events = run_session(
        lambda t: [inverted if t == 2 else make_plate(900, text=A)], make_timestamps(0, 4, 2)
    )
    assert get_final_texts(events) == [A]


def test_two_detections_in_dense_frames_are_no_vehicle():
    glimpse = replace(make_plate(500), text_score=0.0)
    assert not run_session(lambda t: [glimpse] * (t in (1, 1.5)), make_timestamps(0, 4, 4))


def test_fragment_of_a_stationary_plate_may_have_a_taller_box():
    piece = replace(make_plate(900, width=45), box=Box(900, 397, 45, 32))
    events = run_session(
        lambda t: [make_plate(900, text=A)] * (t < 4) + [piece] * (t > 6), make_timestamps(0, 9, 2)
    )
    assert get_final_texts(events) == [A]


def test_plates_that_differ_in_one_character_are_two_vehicles():
    texts = "KAB4821", "KAB4827"
    events = run_session(
        lambda t: [make_plate(900, text=texts[t > 3])] * (not 2 < t < 4), make_timestamps(0, 6)
    )
    assert get_final_texts(events) == list(texts)


@READ_OR_NOT
@pytest.mark.parametrize("fps", [5, 10, 25])
def test_cars_that_cross_in_under_a_second(texts, fps):
    def get_plates_at(now):
        car, t = divmod(now + 1e-6, 2)
        return [make_plate(10 + 2300 * t, text=texts[int(car)])] if t < 0.78 else []

    assert get_final_texts(run_session(get_plates_at, make_timestamps(0, 12, fps))) == list(texts)


def test_tailgaters_at_one_frame_a_second_each_land_where_the_last_was():
    def get_plates_at(now):
        return [
            make_plate(100 + 500 * (now - car), text=text)
            for car, text in enumerate(TEXTS)
            if 0 <= now - car < 4
        ]

    assert get_final_texts(run_session(get_plates_at, make_timestamps(0, 10, 1))) == list(TEXTS)


@pytest.mark.parametrize("gap", [25, 600])
def test_after_a_gap_another_text_is_another_car_and_the_same_is_not(gap):
    times = make_timestamps(0, 6) + make_timestamps(6 + gap, 8 + gap)
    assert get_final_texts(
        run_session(lambda t: [make_plate(900, text=B if t > 6 else A)], times)
    ) == [A, B]
    assert get_final_texts(run_session(lambda t: [make_plate(900, text=A)], times)) == [A]


@pytest.mark.parametrize("gap", [25, 600])
def test_unread_cars_on_the_move_do_not_merge_across_a_gap(gap):
    times = make_timestamps(0, 2) + make_timestamps(2 + gap, 4 + gap)
    assert (
        len(get_final_texts(run_session(lambda t: [make_plate(100 + 200 * (t % gap))], times))) == 2
    )


def test_car_that_passes_again_after_a_long_gap_is_a_new_vehicle():
    times = make_timestamps(0, 2) + make_timestamps(600, 602)
    assert get_final_texts(
        run_session(lambda t: [make_plate(100 + 200 * (t % 600), text=A)], times)
    ) == [A, A]


def test_camera_that_stays_down_ends_its_vehicles():
    session = Session()
    session.update(make_result(make_plate(900, text=A)), 0)
    assert session.advance(session.due - 1).events == ()
    assert get_kinds(session.advance(session.due).events) == ["left"]
    assert session.due is None


@pytest.mark.parametrize("text", [A, None])
@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda t: [],
        lambda t: [make_plate(950, width=50)] if t < 61 else [],
        lambda t: [make_plate(950, 410, width=140)] if t < 60.2 else [],
        lambda t: [make_plate(900, text=A[:4])],
        lambda t: [make_plate(900, text="KA84B21", text_score=0.6)],
    ],
    ids=["hidden", "half hidden first", "stray box first", "part read", "misread"],
)
def test_parked_car_through_minutes_of_glare(text, meanwhile):
    events = run_session(
        lambda t: meanwhile(t) if 60 <= t < 240 else [make_plate(900, text=text)],
        make_timestamps(0, 300, 2),
    )
    assert len(get_final_texts(events)) == 1
    assert [event.text for event in events if event.kind == "read"][: bool(text)] == [A][
        : bool(text)
    ]


def test_passing_car_neither_takes_nor_ends_a_parked_cars_track():
    def get_plates_at(now):
        passing = [make_plate(300 * (now - 20), text=B)] if 20 <= now < 26 else []
        return passing + [make_plate(900, text=A)] * (not 21 < now < 28)

    assert get_final_texts(run_session(get_plates_at, make_timestamps(0, 30))) == [A, B]


def test_departing_parked_car_gets_the_normal_timeout():
    session, left = Session(), None
    for now in make_timestamps(0, 80, 2):
        shown = [make_plate(900 + 300 * max(0, now - 60), text=A)] * (now < 62)
        if "left" in get_kinds(session.update(make_result(*shown), now).events):
            left = now
    assert left == 64.5


@pytest.mark.parametrize("text", [A, None])
@pytest.mark.parametrize("speed", [0, 100])
@pytest.mark.parametrize("size", [(640, 360), (3840, 2160), (1280, 960)])
def test_change_of_frame_size(text, speed, size):
    session, events = Session(), []
    for now in make_timestamps(0, 4):
        width, height = size if now > 2 else (1920, 1080)
        x = width / 1920
        shown = make_plate((1200 + speed * now) * x, 0.7 * height, 100 * x, text=text)
        events += session.update(make_result(shown, size=(width, height)), now).events
    assert get_final_texts([*events, *session.finish().events]) == [text]


def test_read_comes_once_with_the_frame_that_makes_the_text_confident():
    def get_plates_at(now):
        return [make_plate(500, text=A, text_score=0.7 if now < 1 else 0.99)]

    appeared, read, left = run_session(get_plates_at, make_timestamps(0, 3))
    assert (appeared.text, appeared.sure) == (A, False)
    assert (read.kind, read.text, read.sure, left.sure) == ("read", A, True, True)
    assert 1 <= read.seconds < 1.5


@pytest.mark.parametrize(("fps", "score", "frames"), [(10, 0.99, 1), (10, 0.92, 2), (1, 0.92, 1)])
def test_uncertain_text_waits_for_the_next_frame_only_in_dense_frames(fps, score, frames):
    events = run_session(
        lambda t: [make_plate(500, text=A, text_score=score)] * (t > 0), make_timestamps(0, 3, fps)
    )
    assert (events[1].kind, events[1].seconds) == ("read", pytest.approx(frames / fps))


@pytest.mark.parametrize(("text", "text_score"), [("NO", 0.99), ("N0PARK", 0.92)])
def test_sign_that_is_read_in_single_frames_is_no_vehicle(text, text_score):
    sign = make_plate(500, score=0.72, text=text, text_score=text_score)
    assert run_session(lambda t: [sign] * (round(t * 10) % 100 == 5), make_timestamps(0, 60)) == []


@pytest.mark.parametrize(("score", "count"), [(0.9, 1), (0.72, 0)])
def test_illegible_plate_in_sparse_frames_counts_if_its_score_is_high(score, count):
    illegible = replace(make_plate(500, score=score), text_score=0.1)
    assert (
        len(
            get_final_texts(run_session(lambda t: [illegible] * (t == 3), make_timestamps(0, 9, 1)))
        )
        == count
    )


def test_plate_that_a_passer_by_cuts_in_two():
    halves = [make_plate(900, width=40, text=A[:3]), make_plate(960, width=40, text=A[4:])]
    events = run_session(
        lambda t: halves if 3 < t < 5 else [make_plate(900, text=A)], make_timestamps(0, 7)
    )
    assert get_final_texts(events) == [A]


def test_text_that_is_never_confident_gives_no_read():
    events = run_session(
        lambda t: [make_plate(500, text=A, text_score=0.85)], make_timestamps(0, 60)
    )
    assert [(e.kind, e.text, e.sure) for e in events] == [
        ("appeared", A, False),
        ("left", A, False),
    ]


def test_all_frames_vote_and_the_best_observation_agrees():
    def get_plates_at(now):
        text, score = ("KAB4827", 0.96) if now > 1.85 else (A, 0.95)
        return [make_plate(500, width=100 + 20 * now, text=text, text_score=score)]

    left = run_session(get_plates_at, make_timestamps(0, 2))[-1]
    assert (left.text, left.best.plate.text) == (A, A)


@pytest.mark.parametrize(
    ("shown", "direction"),
    [
        (lambda t: make_plate(500, width=80 + 30 * t), "towards"),
        (lambda t: make_plate(500, width=140 - 30 * t), "away"),
        (lambda t: make_plate(500, 300 + 200 * t), "towards"),
        (lambda t: make_plate(500 + 300 * t), None),
        (lambda t: make_plate(max(0, 300 * t - 100), width=min(100, 50 + 150 * t)), None),
        (lambda t: make_plate(500, width=100 if t < 1.5 else 60), None),
    ],
    ids=["grows", "shrinks", "sinks", "crosses", "enters", "half hidden"],
)
def test_direction(shown, direction):
    assert run_session(lambda t: [shown(t)], make_timestamps(0, 2))[-1].direction == direction


def test_unread_car_at_the_line_is_not_taken_for_the_one_that_shows_behind_it():
    def list_plates(now):
        if now <= 3:
            return [make_plate(min(700, 400 + 200 * now), text=None)]
        return [make_plate(500, text=TEXTS[0])]

    assert get_final_texts(run_session(list_plates, make_timestamps(0, 6, 2))) == [None, TEXTS[0]]


def test_one_frame_a_second_catches_a_plain_plate_that_cannot_be_read():
    unread = replace(make_plate(500, score=0.8), text_score=0.0)
    events = run_session(lambda t: [unread] * (t == 2), make_timestamps(0, 8, 1))
    assert get_final_texts(events) == [None]


def test_unread_plate_that_is_missed_in_its_second_frame_is_one_vehicle():
    def list_plates(now):
        return [replace(make_plate(300 + 100 * now), text_score=0.0)] * (
            1 <= now < 5 and now != 1.5
        )

    assert get_final_texts(run_session(list_plates, make_timestamps(0, 10, 2))) == [None]


@pytest.mark.parametrize("box", [Box(500, 395, 80, 36), Box(505, 404, 64, 16)])
def test_plate_of_another_shape_in_an_unread_ones_position_is_another_vehicle(box):
    unread = replace(make_plate(500, width=80), box=box)
    events = run_session(
        lambda t: [unread] * (t < 6) + [make_plate(490, text=TEXTS[0])] * (t > 8),
        make_timestamps(0, 12, 1),
    )
    assert get_final_texts(events) == [None, TEXTS[0]]


@pytest.mark.parametrize(("score", "speed", "count"), [(0.66, 0, 0), (0.66, 200, 1), (0.9, 0, 1)])
def test_doubtful_word_that_never_moves_is_a_sign(score, speed, count):
    events = run_session(
        lambda t: [make_plate(100 + speed * t, text="PARKING", score=score)], make_timestamps(0, 4)
    )
    assert len(get_final_texts(events)) == count


def test_reappearing_fragment_is_not_matched_to_an_adjacent_false_positive():
    def get_plates_at(now):
        if 4 <= now < 6.5:
            return [make_plate(850, width=62)] if now == 6 else []
        return [make_plate(900, width=55) if now == 6.5 else make_plate(900, text=A)]

    assert get_final_texts(run_session(get_plates_at, make_timestamps(0, 9, 2))) == [A]
