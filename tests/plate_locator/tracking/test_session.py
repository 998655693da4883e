"""Cameras that push, named zones, and the stored state."""

import json
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plate_locator import OptionError, Profile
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
PLACES = [(30 + 190 * column, 100 + 200 * row) for row in range(4) for column in range(10)]


def make_zoned_profile(bay):
    zones = [
        {"name": str(n), "zone": [(x, y - 50), (x + 180, y - 50), (x + 180, y + 99), (x, y + 99)]}
        | {"bay": bay}
        for n, (x, y) in enumerate(PLACES)
    ]
    return Profile(version=2, frame={"width": 1920, "height": 1080}, zones=zones)


def get_texts_by_zone(session):
    return {name: each.text for name, each in session.occupants().items() if each}


def test_single_pushed_frame_is_read_and_times_out():
    session = Session(pushed=True)
    assert get_kinds(session.update(make_result(make_plate(500, text=A)), 100).events) == [
        "appeared",
        "read",
    ]
    assert session.due == 103
    assert get_kinds(session.advance(103).events) == ["left"]


@pytest.mark.parametrize("text", [A, None])
def test_one_pushed_frame_that_reads_badly_is_still_a_vehicle(text):
    events = run_session(lambda t: [make_plate(500, text=text, text_score=0.6)], [0], pushed=True)
    assert (get_kinds(events), get_final_texts(events)) == (["appeared", "left"], [text])


@pytest.mark.parametrize("burst", [1, 3, 28])
def test_same_car_pushed_minutes_later_is_a_new_vehicle(burst):
    times = [start + n / 10 for start in range(0, 600, 120) for n in range(burst)]
    assert (
        get_final_texts(run_session(lambda t: [make_plate(500, text=A)], times, pushed=True))
        == [A] * 5
    )


def test_cars_pushed_one_straight_after_another():
    events = run_session(
        lambda t: [make_plate(500, text=TEXTS[round(t * 10)])], make_timestamps(0, 0.6), pushed=True
    )
    assert get_final_texts(events) == list(TEXTS)


def test_periodic_pushes_extend_the_timeout():
    events = run_session(
        lambda t: [make_plate(500, text=A)] * (30 < t < 200),
        make_timestamps(0, 300, 0.1),
        pushed=True,
    )
    assert get_final_texts(events) == [A]


def test_events_name_their_zones():
    events = run_session(
        lambda t: [make_plate(50 + 200 * t, 100, text=A)],
        make_timestamps(0, 2),
        profile=make_zoned_profile(False),
    )
    assert [event.zones for event in events] == [("0",), ("0",), ("0", "1", "2")]
    assert events[0].to_dict()["zones"] == ["0"]


def test_car_that_drives_through_a_zone_does_not_stand_in_it():
    session = Session(profile=make_zoned_profile(True))
    for now in make_timestamps(0, 2):
        session.update(make_result(make_plate(50 + 200 * now, 100, text=A)), now)
        assert get_texts_by_zone(session) == {}


@pytest.mark.parametrize("pushed", [True, False])
@pytest.mark.slow
def test_forty_bays_for_two_days(pushed):
    """A frame in five minutes. Each frame hides another car, and bay 0 gets a new one at noon."""
    session, events, sizes = Session(pushed=pushed, profile=make_zoned_profile(True)), [], []
    for number in range(576):
        parked = {str(bay): f"{TEXTS[bay % 6]}{bay}" for bay in range(40)}
        parked["0"] = B if number >= 144 else A
        shown = [
            make_plate(x + number % 3, y, text=parked[str(n)]) for n, (x, y) in enumerate(PLACES)
        ]
        del shown[1 + number % 39]
        events += session.update(make_result(*shown), 300 * number).events
        sizes.append(len(session.to_json()))
        assert number in (0, 1, 2, 144) or get_texts_by_zone(session) == parked
    assert [event.text for event in events if event.kind == "left"] == [A]
    assert get_kinds(events).count("appeared") == 41
    assert max(sizes) < 1.05 * sizes[100] < 40 * 800


def test_bay_is_freed_by_frames_and_not_by_timeout():
    session = Session(pushed=True, profile=make_zoned_profile(True))
    session.update(make_result(make_plate(50, 100, text=A)), 0)
    assert (session.due, session.advance(1e5).events) == (None, ())
    assert get_texts_by_zone(session) == {"0": A}
    events = [e for now in (1e5, 1e5 + 60) for e in session.update(make_result(), now).events]
    assert (get_kinds(events), get_texts_by_zone(session)) == (["left"], {})


def test_wants_frames_until_a_moving_plate_is_read():
    session, expected = Session(), []
    for now, shown in enumerate(
        [[], [make_plate(100)], [make_plate(150)], [make_plate(200, text=A)], []]
    ):
        session.update(make_result(*shown), now / 10)
        expected.append(session.wants_frames)
    assert expected == [False, True, True, False, False]
    for now in make_timestamps(5, 7):
        session.update(make_result(make_plate(900, 900)), now)
    assert not session.wants_frames  # it is stationary, so further frames will not make it legible


def test_track_count_is_bounded_and_every_vehicle_leaves():
    rng, session, events = random.Random(0), Session(), []
    for _ in range(26):
        texts = ["".join(rng.choices("ABCDEFGHJKLMNPRSTUVWXYZ", k=8)) for _ in range(10)]
        events += session.update(
            make_result(*(make_plate(500, text=text) for text in texts)), 0
        ).events
    assert get_kinds(events).count("left") == 260 - 10 - 200
    assert len(get_final_texts([*events, *session.finish().events])) == 260


PLATES = st.builds(
    make_plate,
    st.sampled_from([0, 500, 520, 900]),
    width=st.sampled_from([0, 60, 100]),
    text=st.sampled_from([None, A, B, A[:4], "KAB4827"]),
    text_score=st.sampled_from([0.5, 0.92, 1]),
)
GAPS = st.sampled_from([-1, 0, 0.1, 1, 4, 200])


@settings(max_examples=60)
@given(
    st.lists(st.tuples(GAPS, st.none() | st.lists(PLATES, max_size=3)), max_size=25), st.booleans()
)
def test_restored_session_gives_the_same_steps_and_keeps_every_image(calls, pushed):
    kept, saved, now, events, pictures = Session(pushed=pushed), None, 1.8e9, [], set()

    def call_both_sessions(method, *args):
        nonlocal saved
        restored = Session(pushed=pushed, saved=saved)
        step = getattr(kept, method)(*args)
        assert getattr(restored, method)(*args) == step
        saved = restored.to_json()
        pictures.update(each.number for each in step.keep)
        assert {event.best.number for event in step.events} <= pictures
        pictures.difference_update(step.release)
        events.extend(step.events)

    for gap, plates in calls:
        now += gap
        call_both_sessions(
            *(("advance", now) if plates is None else ("update", make_result(*plates), now))
        )
    call_both_sessions("finish")
    assert len(get_final_texts(events)) == json.loads(saved).get("vehicles", 0)
    assert not pictures


@pytest.mark.parametrize(
    ("saved", "cause"), [("", "it is empty"), ("{}", "version"), ('{"version": 2}', "version")]
)
def test_invalid_saved_session_is_rejected(saved, cause):
    with pytest.raises(OptionError, match=cause):
        Session(saved=saved)


def test_timestamp_must_be_finite():
    with pytest.raises(OptionError, match="finite"):
        Session().update(make_result(), math.nan)
