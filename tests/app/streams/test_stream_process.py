"""What a stream's subprocess detects and reports, on a simulated clock."""

from types import SimpleNamespace

import pytest

from app.domain.checkpoints import Checkpoint
from app.pipeline import motion
from app.streams.stream_process import Heartbeat, StreamConfig, StreamReporter
from plate_locator import Options, Picture, Profile
from plate_locator.tracking import Session
from tests.gates import build_expected_events, render_cars, render_empty_road


@pytest.fixture
def play(monkeypatch):
    """Plays frames at 25 a second. Returns the checkpoints, and the heartbeats."""
    clock = SimpleNamespace(seconds=1000.0)
    monkeypatch.setattr(motion, "time", SimpleNamespace(monotonic=lambda: clock.seconds))

    def play(frames, profile=None):
        reports = []
        reporter = StreamReporter(
            StreamConfig("gate", "", Options(), profile, None, "info"), None, reports.append
        )
        for pixels in frames:
            clock.seconds += 0.04
            if reporter.motion_filter.is_frame_due():
                reporter.process_frame(
                    reporter.motion_filter.filter_decoded(pixels.copy()), clock.seconds
                )
        return (
            [each for each in reports if isinstance(each, kind)] for kind in (Checkpoint, Heartbeat)
        )

    return play


def test_a_static_scene_is_rarely_processed_and_previewed_once(play):
    stored, heartbeats = play([Picture(render_empty_road()).bgr()] * 25 * 12)
    assert stored == []
    assert sum(len(heartbeat.results) for heartbeat in heartbeats) == 3
    assert sum(heartbeat.preview_jpeg is not None for heartbeat in heartbeats) == 1


@pytest.mark.parametrize("delay", range(0, 7, 2))
def test_a_car_that_crosses_in_under_a_second_is_caught_whenever_it_comes(play, delay):
    (text, jpeg), road = render_cars()[0], Picture(render_empty_road()).bgr()
    car = Picture(jpeg).bgr()

    def shifted(number):
        frame, x = road.copy(), 64 * number - 384
        part = car[:, max(0, -x) : min(768, 1280 - x)]
        frame[:, max(0, x) : max(0, x) + part.shape[1]] = part
        return frame

    stored, _ = play([road] * (7 + delay) + list(map(shifted, range(20))) + [road] * 100)
    events = [event for checkpoint in stored for event in checkpoint.events]
    assert [event.fields["event"] for event in events] == [
        kind for kind, _ in build_expected_events(text)
    ]
    assert events[-1].fields["text"] == text
    held = set()
    for checkpoint in stored:
        held |= checkpoint.pictures.keys()
        assert {event.picture for event in checkpoint.events} <= held
        held -= set(checkpoint.release)
    assert held == set()


def test_a_parked_car_is_stored_in_its_bay_and_causes_no_further_checkpoint(play):
    text, jpeg = render_cars()[0]
    bay = {"name": "1", "bay": True, "zone": [[0, 0], [640, 0], [640, 720], [0, 720]]}
    profile = Profile(version=2, frame={"width": 1280, "height": 720}, zones=[bay])
    stored, _ = play([Picture(jpeg).bgr()] * 25 * 20, profile)
    assert Session(profile=profile, saved=stored[-1].saved).occupants()["1"].text == text
    assert stored[-1].seconds - stored[0].seconds < 2
