import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest

from app.metrics import Metrics
from app.pipeline.event_generator import generate_events
from app.pipeline.plate_detector import PlateDetector
from app.sources.frames import Frame, IdleTick
from plate_locator import Profile
from plate_locator.guard import ProfileGuard
from plate_locator.models.model_set import SHIPPED_MODELS
from plate_locator.reading.alphabet import fold, normalise
from plate_locator.synthetic.scenes import add_camera_noise
from plate_locator.synthetic.sequences import Visit
from plate_locator.tracking import Session
from tests.processes import COMMAND, find_free_port, run_process, wait_until
from tests.rtsp_camera import PASSWORD, USER, build_rtsp_url, run_rtsp_camera, write_h264
from tests.sites import run_mosquitto, subscribe_to_all
from tests.support import (
    SAMPLES,
    FakeAuthenticator,
    add_credentials,
    make_certificate,
    make_gate,
    parse_json_lines,
    require_programs,
    run_cli,
    run_http_server,
    run_webhook_receiver,
    send_mjpeg,
    skip_unless,
    sum_metric,
)

ONE_CAR = SAMPLES / "one-car.jpg"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Two cars, one of them hidden for a second."""
    gate, path = make_gate(), tmp_path_factory.mktemp("video") / "gate ü.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (1280, 720))
    for number, scene in enumerate(gate.draw_video([Visit(0.5, 0, waits=3), Visit(3, 1)], 11, 10)):
        if 25 <= number < 35:
            scene.image[300:, 200:560] = 40
        writer.write(scene.image)
    writer.release()
    return path


def story(events):
    return [(event["event"], "left" if event["box"]["x"] < 640 else "right") for event in events]


STORY = [("appeared", "left"), ("appeared", "right"), ("left", "left"), ("left", "right")]


@contextmanager
def watching(source, folder, *options):
    """Yields a function that returns the events so far."""
    output = folder / "events"
    with (
        output.open("wb") as events,
        run_process(
            [*COMMAND, "watch", source, *options], folder / "log", stdout=events
        ) as process,
    ):
        yield lambda: [event["event"] for event in parse_json_lines(output.read_text())]
    assert process.returncode == 0
    assert PASSWORD not in output.read_text() + (folder / "log").read_text()


@pytest.mark.slow
def test_a_video_file_with_crops_and_a_webhook(video, tmp_path):
    with run_webhook_receiver() as (url, received):
        done = run_cli(
            "watch",
            video,
            "--crops",
            tmp_path,
            settings={"webhook_url": url, "webhook_secret": "s"},
        )
    events = parse_json_lines(done.stdout)
    assert story(events) == STORY
    assert [json.loads(body) for _, body in received] == events
    assert events[2]["vehicle"] == events[0]["vehicle"] != events[1]["vehicle"]
    assert [event["direction"] for event in events[2:]] == ["towards"] * 2
    assert not any({"text", "text_score", "alternatives"} & event.keys() for event in events)
    assert all(cv2.imread(event["crop"]).shape[0] >= 64 for event in events)


@pytest.mark.slow
def test_a_truncated_video_gives_its_events_and_reports_the_loss(video, tmp_path):
    (cut := tmp_path / "cut.avi").write_bytes(video.read_bytes()[: video.stat().st_size // 5])
    done = run_cli("watch", cut)
    assert (story(parse_json_lines(done.stdout)), done.returncode) == (STORY[::2], 1)
    assert "cut short" in done.stderr


@pytest.mark.slow
def test_a_damaged_video_gives_all_its_events_and_says_what_was_lost(video, tmp_path):
    data = bytearray(video.read_bytes())
    start = data.index(b"\xff\xd8", len(data) // 6)
    data[start : start + 4096] = bytes(4096)
    (damaged := tmp_path / "damaged.avi").write_bytes(data)
    done = run_cli("watch", damaged, "--fps", 5)
    assert (story(parse_json_lines(done.stdout)), done.returncode) == (STORY, 1)
    assert parse_json_lines(done.stderr)[-1]["lost_seconds"] == 0.1


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    """Two cars that stand for three frames."""
    path = tmp_path_factory.mktemp("still") / "still.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (1280, 720))
    for _ in range(3):
        writer.write(cv2.imread(str(SAMPLES / "two-cars.jpg")))
    writer.release()
    return path


def vehicles(*args, **settings):
    done = run_cli("watch", *args, settings=settings)
    assert done.returncode == 0, done.stderr
    return len(parse_json_lines(done.stdout)) // 2


@pytest.mark.parametrize(("name", "none", "both"), [("min_score", 1, 0.5), ("max_size", 8, 500)])
def test_a_setting_is_obeyed_unless_a_flag_says_otherwise(still, name, none, both):
    assert vehicles(still, **{name: none}) == 0
    assert vehicles(still, f"--{name.replace('_', '-')}", both, **{name: none}) == 2


@pytest.mark.slow
def test_with_reading_on_events_carry_texts_and_with_a_profile_zones(video, tmp_path):
    near_left = {"name": "entry", "zone": [[0, 0], [640, 0], [640, 720], [0, 720]]}
    profile = Profile(version=2, frame={"width": 1280, "height": 720}, zones=[near_left])
    (path := tmp_path / "gate.json").write_text(profile.to_json())
    events = parse_json_lines(
        run_cli("watch", video, "--read", "--fps", 5, "--profile", path).stdout
    )
    for car, zones in zip(make_gate().cars, (["entry"], []), strict=False):
        own = [event for event in events if event["zones"] == zones]
        assert [event["event"] for event in own] == ["appeared", "read", "left"]
        assert [fold(event["text"]) for event in own[1:]] == [fold(normalise(car.text))] * 2
        assert own[1]["text_score"] >= 0.9


def test_consecutive_cars_at_one_position_are_distinguished_without_the_read_flag(gate, tmp_path):
    path = tmp_path / "queue.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 2, (1280, 720))
    for car in gate.cars[:3]:
        gate.draw_car(image := gate.empty.copy(), car, 0.5, 1)
        for picture in [image] * 4 + [gate.empty] * 2:
            writer.write(picture)
    writer.release()
    assert vehicles(path) == 3


@pytest.mark.parametrize(("stdout", "status"), [("closed pipe", 141), ("full disk", 2)])
def test_the_webhook_gets_every_event_when_standard_output_fails(still, stdout, status):
    if stdout == "full disk":
        skip_unless(Path("/dev/full").exists(), "/dev/full")
        output = os.open("/dev/full", os.O_WRONLY)
    else:
        reader, output = os.pipe()
        os.close(reader)
    streams = {"capture_output": False, "stdout": output, "stderr": subprocess.PIPE}
    with run_webhook_receiver() as (url, received):
        done = run_cli(
            "watch", still, settings={"webhook_url": url, "webhook_secret": "s"}, **streams
        )
    os.close(output)
    assert [json.loads(body)["event"] for _, body in received] == ["appeared"] * 2 + ["left"] * 2
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_undelivered_events_are_sent_at_the_next_run(still, tmp_path):
    port = find_free_port()
    settings = {"mqtt_url": f"mqtt://127.0.0.1:{port}", "data": tmp_path / "data"}
    first = run_cli("watch", still, "--camera", "gate", settings=settings)
    assert "wait for the next run" in first.stderr
    with run_mosquitto(tmp_path, port), subscribe_to_all(port) as (_, messages):
        second = run_cli("watch", still, "--camera", "gate", settings=settings)
        ids = [event["id"] for event in parse_json_lines(first.stdout + second.stdout)]
        wait_until(lambda: len(messages.get_payloads("plate-locator/gate/events")) >= len(ids))
    assert [event["id"] for event in messages.get_json_payloads("plate-locator/gate/events")] == ids
    assert len(set(ids)) == 8


def test_a_data_directory_is_needed_only_with_a_receiver(still):
    assert vehicles(still, data=still) == 2
    hook = {"webhook_url": f"http://127.0.0.1:{find_free_port()}", "webhook_secret": "s"}
    done = run_cli("watch", still, settings={"data": still, **hook})
    assert (done.returncode, done.stdout) == (2, "")
    assert "PLATE_LOCATOR_DATA" in done.stderr


def test_a_long_outage_ends_a_vehicle_before_the_camera_is_back(locator):
    feed = iter([Frame(cv2.imread(str(ONE_CAR)), 0), IdleTick(60), IdleTick(200), IdleTick(201)])
    events = generate_events(
        feed, Session(), PlateDetector(locator, None, Metrics(1).record_result)
    )
    assert [next(events).kind for _ in range(3)] == ["appeared", "read", "left"]
    assert list(feed) == [IdleTick(201)]


def test_the_source_may_come_from_standard_input(still):
    done = run_cli("watch", "-", input=f"{still}\r\n")
    assert [event["event"] for event in parse_json_lines(done.stdout)].count("left") == 2


def test_the_models_setting(still, tmp_path):
    models = shutil.copytree(SHIPPED_MODELS, tmp_path / "models")
    manifest = json.loads((models / "manifest.json").read_text())
    manifest["detector"]["min_score"] = 1
    (models / "manifest.json").write_text(json.dumps(manifest))
    assert vehicles(still, models=models) == 0
    assert vehicles(still, "--models", SHIPPED_MODELS, models=models) == 2


def test_the_profiles_setting(still, tmp_path):
    whole = {"version": 1, "frame": {"width": 1280, "height": 720}}
    left_half = [[0, 0], [640, 0], [640, 720], [0, 720]]
    (tmp_path / "gate.json").write_text(json.dumps(whole | {"exclude": [left_half]}))
    (other := tmp_path / "other.json").write_text(json.dumps(whole))
    assert vehicles(still, "--camera", "gate", profiles=tmp_path) == 1
    assert vehicles(still, "--camera", "yard", profiles=tmp_path) == 2
    assert vehicles(still, "--camera", "gate", "--profile", other, profiles=tmp_path) == 2


def test_frames_that_change_shape_are_still_processed(locator):
    car = cv2.imread(str(ONE_CAR))
    taller = cv2.copyMakeBorder(car, 0, 240, 0, 0, cv2.BORDER_CONSTANT)
    guard = ProfileGuard(Profile(version=1, frame={"width": 1280, "height": 720}))
    pictures = [car] * 3 + [np.zeros_like(taller)] * 3 + [taller] * 3
    frames = (Frame(picture, number / 10) for number, picture in enumerate(pictures))
    events = generate_events(
        frames, Session(0.1), PlateDetector(locator, guard, Metrics(1).record_result)
    )
    assert [(event.kind, event.best.frame_wh[1]) for event in events if event.kind != "read"] == [
        ("appeared", 720),
        ("left", 720),
        ("appeared", 960),
        ("left", 960),
    ]
    assert guard.other_size_wh == (1280, 960)


@pytest.mark.slow
def test_plates_outside_the_profile_are_still_detected(video, tmp_path):
    lane = {
        "region": {"x": 100, "y": 300, "width": 540, "height": 420},
        "min_size": 30,
        "max_size": 120,
    }
    (profile := tmp_path / "gate.json").write_text(
        json.dumps({"version": 1, "frame": {"width": 1280, "height": 720}, "lanes": [lane]})
    )
    done = run_cli("watch", video, "--profile", profile)
    assert story(parse_json_lines(done.stdout)) == STORY
    assert "outside the profile" in done.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (f"admin:{PASSWORD}@camera/stream", "no such video"),
        (SAMPLES / "annotations.json", "not a video"),
        (f"gopher://a:{PASSWORD}@127.0.0.1", "starts with"),
    ],
)
def test_bad_sources(source, cause):
    done = run_cli("watch", source)
    assert done.returncode == 2
    assert cause in done.stderr
    assert PASSWORD not in done.stderr


def test_frames_without_motion_skip_detection(locator, bgr):
    rng, metrics = np.random.default_rng(0), Metrics(1)
    frames = (Frame(add_camera_noise(bgr, rng, noise=4), number / 10) for number in range(40))
    events = generate_events(frames, Session(), PlateDetector(locator, None, metrics.record_result))
    assert [e.kind for e in events if e.kind != "read"] == ["appeared"] * 2 + ["left"] * 2
    assert metrics.registry.get_sample_value("plate_locator_pictures_total") <= 3


@pytest.mark.parametrize("kind", ["snapshot", "mjpeg"])
def test_a_self_signed_camera_with_sha_256_digest(tmp_path, kind):
    showing, lock = [ONE_CAR.read_bytes()], FakeAuthenticator("SHA-256", USER, PASSWORD)
    certificate = make_certificate(tmp_path / "camera.pem")

    def answer(handler):
        if not lock.admit_request(handler):
            return
        if kind == "snapshot":
            handler.reply(200, showing[0], Content_Type="image/jpeg")
        else:
            send_mjpeg(handler, lambda _: showing[0])

    options = "--patience", 0.2, "--fps", 5, "--trust-certificate", certificate
    with (
        run_http_server(answer, certificate) as url,
        watching(add_credentials(url, USER, PASSWORD), tmp_path, *options) as events,
    ):
        wait_until(lambda: events() == ["appeared"])
        showing[0] = (SAMPLES / "no-car.jpg").read_bytes()
        wait_until(lambda: events() == ["appeared", "left"])


@pytest.mark.slow
def test_rtsp_through_a_restart_of_the_server(tmp_path):
    require_programs("mediamtx", "ffmpeg")
    for name in ("one-car", "no-car"):
        write_h264(
            tmp_path / f"{name}.mp4",
            [cv2.imread(str(SAMPLES / f"{name}.jpg"))] * 50,
            (1280, 720),
            25,
        )
    port, metrics_port = find_free_port(), find_free_port()

    def connections():
        return (tmp_path / "log").read_text().count("connected to the camera")

    with watching(
        build_rtsp_url(port), tmp_path, "--patience", 0.2, "--metrics-port", metrics_port
    ) as events:
        with run_rtsp_camera(tmp_path / "one-car.mp4", port):
            wait_until(lambda: events() == ["appeared"])
        with run_rtsp_camera(tmp_path / "one-car.mp4", port):
            wait_until(lambda: connections() == 2)
            time.sleep(1)
            assert events() == ["appeared"]  # the same car, still there
        with run_rtsp_camera(tmp_path / "no-car.mp4", port):
            wait_until(lambda: events() == ["appeared", "left"])
        assert (
            sum_metric(httpx.get(f"http://127.0.0.1:{metrics_port}").text, "stream_outages_total")
            >= 2
        )
