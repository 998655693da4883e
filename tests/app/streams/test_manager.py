"""Cameras that the real service pulls."""

import resource
import signal
from contextlib import contextmanager, suppress

import psutil
import pytest

from plate_locator import Picture
from tests.gates import build_expected_events, render_cars, render_empty_road, run_operator
from tests.processes import find_free_port, get_workers, wait_until
from tests.rtsp_camera import PASSWORD, USER, build_rtsp_url, run_rtsp_camera, write_h264
from tests.support import (
    FakeAuthenticator,
    add_credentials,
    require_programs,
    run_http_server,
    send_mjpeg,
)


@contextmanager
def cameras():
    """Yields a URL, and what each path shows. Those that end in .jpg give snapshots."""
    showing, lock = {}, FakeAuthenticator("Basic", USER, PASSWORD)

    def answer(handler):
        if not lock.admit_request(handler):
            return
        if (name := handler.path[1:]) not in showing:
            handler.reply(404)
        elif name.endswith(".jpg"):
            handler.reply(200, showing[name], Content_Type="image/jpeg")
        else:
            send_mjpeg(handler, lambda _: showing[name])

    with run_http_server(answer) as url:
        yield add_credentials(url, USER, PASSWORD), showing


def start_pulling(site, camera, url):
    """Returns the camera's process, once it has a frame."""
    before = set(get_workers(site.server))
    site.add(camera, url=url)
    wait_until(lambda: site.status(camera)["state"] == "live")
    (process,) = set(get_workers(site.server)) - before
    return process


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.slow
def test_a_camera_is_added_corrected_and_removed_while_the_service_runs(tmp_path):
    (text, jpeg), (other_text, other_jpeg) = render_cars()[:2]
    with cameras() as (url, showing), run_operator(tmp_path) as site:
        showing["gate.jpg"] = jpeg
        site.add("gate", url=f"{url}/wrong")
        wait_until(lambda: site.status("gate")["state"] == "failing")
        assert "404" in site.status("gate")["last_error"]
        site.add("gate", url=f"{url}/gate.jpg")
        wait_until(lambda: site.get_kinds_and_texts("gate") == build_expected_events(text)[:2])
        wait_until(lambda: site.get("/cameras/gate/frame").is_success)
        assert site.status("gate")["state"] == "live"
        assert site.push("gate", other_jpeg).json()["plates"][0]["text"] == other_text
        site.delete("/cameras/gate")
        assert site.get_kinds_and_texts("gate") == build_expected_events(text)
        wait_until(lambda: len(get_workers(site.server)) == 1)
    assert PASSWORD not in site.server.log.read_text()


@pytest.mark.slow
def test_a_decoder_that_crashes_or_hangs_is_replaced_and_harms_no_other(tmp_path):
    (text, jpeg), (other_text, other_jpeg) = render_cars()[:2]
    with cameras() as (url, showing), run_operator(tmp_path, job_seconds=5) as site:
        showing |= {"bad": jpeg, "good": render_empty_road()}
        bad = start_pulling(site, "bad", f"{url}/bad")
        good = start_pulling(site, "good", f"{url}/good")
        others = set(get_workers(site.server)) - {bad}
        for number, cause in ((signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "hung")):
            (process,) = set(get_workers(site.server)) - others
            process.rlimit(resource.RLIMIT_CORE, (0, 0))
            process.send_signal(number)
            showing["good"] = other_jpeg
            wait_until(
                lambda cause=cause: site.status("bad")["last_error"] == f"its decoder {cause}"
            )
            assert has_ended(process)
            wait_until(lambda: site.status("bad")["state"] == "live")
        # The same car throughout.
        assert site.get_kinds_and_texts("bad") == build_expected_events(text)[:2]
        assert site.get_kinds_and_texts("good") == build_expected_events(other_text)[:2]
        assert (site.status("good")["last_error"], has_ended(good)) == (None, False)


@pytest.mark.slow
def test_one_replica_pulls_and_another_takes_over_its_vehicle(tmp_path, database_url):
    (text, jpeg), (next_text, next_jpeg) = render_cars()[:2]
    with cameras() as (url, showing), run_operator(tmp_path, database_url=database_url) as first:
        showing["gate"] = jpeg
        process = start_pulling(first, "gate", f"{url}/gate")
        with run_operator(tmp_path, database_url=database_url) as second:
            began = second.status("gate")["last_frame"]
            wait_until(lambda: second.status("gate")["last_frame"] > began)
            assert len(get_workers(second.server)) == 1
            first.server.process.kill()
            wait_until(lambda: has_ended(process))
            wait_until(lambda: "connected to the camera" in second.server.log.read_text())
            last = second.status("gate")["last_frame"]
            wait_until(lambda: second.status("gate")["last_frame"] > last)
            showing["gate"] = next_jpeg
            wait_until(lambda: ("read", next_text) in second.get_kinds_and_texts("gate"))
            assert [e for e in second.get_kinds_and_texts("gate") if e[0] != "left"] == [
                *build_expected_events(text)[:2],
                *build_expected_events(next_text)[:2],
            ]


@pytest.mark.slow
def test_a_stream_survives_a_database_outage_and_the_erasure_of_its_plate(
    tmp_path, postgresql, database_url
):
    (text, jpeg), (next_text, next_jpeg) = render_cars()[:2]
    with cameras() as (url, showing), run_operator(tmp_path, database_url=database_url) as site:
        showing["gate"] = render_empty_road()
        site.add("added")
        start_pulling(site, "gate", f"{url}/gate")
        postgresql.crash()
        try:
            showing["gate"] = jpeg
            wait_until(lambda: "nothing can be stored" in site.server.log.read_text())
            refused = site.push("added", jpeg)
            assert (refused.status_code, len(refused.json()["plates"])) == (503, 1)
            assert site.push("never added", jpeg).status_code == 200
        finally:
            postgresql.start()
        wait_until(lambda: site.get_kinds_and_texts("gate") == build_expected_events(text)[:2])
        showing["gate"] = render_empty_road()
        site.delete(f"/plates/{text}").raise_for_status()
        showing["gate"] = next_jpeg
        wait_until(lambda: ("read", next_text) in site.get_kinds_and_texts("gate"))
        assert site.find_events(text=text) == []


@pytest.mark.slow
def test_a_replica_killed_during_a_database_outage_loses_no_event(
    tmp_path, postgresql, database_url
):
    text, jpeg = render_cars()[0]

    def unstored():
        return b"".join(path.read_bytes() for path in tmp_path.glob("data/unstored/*"))

    with cameras() as (url, showing), run_operator(tmp_path, database_url=database_url) as site:
        showing["gate"] = render_empty_road()
        start_pulling(site, "gate", f"{url}/gate")
        postgresql.crash()
        try:
            showing["gate"] = jpeg
            wait_until(lambda: b'"event":"read"' in unstored() and unstored().endswith(b"\n"))
            site.server.process.kill()
        finally:
            postgresql.start()
    with run_operator(tmp_path, database_url=database_url) as site:
        wait_until(lambda: not unstored())
        assert site.get_kinds_and_texts("gate") == build_expected_events(text)[:2]
        assert site.get(site.server.url + site.find_events()[0]["scene"]).is_success


@pytest.mark.slow
def test_rtsp(tmp_path):
    require_programs("mediamtx", "ffmpeg")
    (text, jpeg), port = render_cars()[0], find_free_port()
    write_h264(video := tmp_path / "car.mp4", [Picture(jpeg).bgr()] * 25, (1280, 720), 25)
    with run_rtsp_camera(video, port), run_operator(tmp_path) as site:
        site.add("gate", url=build_rtsp_url(port))
        wait_until(lambda: ("read", text) in site.get_kinds_and_texts("gate"))
        scene = site.get(site.server.url + site.find_events()[0]["scene"]).content
        assert Picture(scene).size_wh == (1280, 720)
