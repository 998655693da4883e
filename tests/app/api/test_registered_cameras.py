"""Cameras that push, through the real service."""

import json
import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import cv2
import httpx
import psutil
import pytest

from app.api import unregistered_cameras
from plate_locator import Picture, encode
from tests.gates import build_expected_events, render_cars, render_empty_road, run_operator
from tests.processes import find_free_port, wait_until
from tests.sites import run_mosquitto, subscribe_to_all
from tests.support import run_webhook_receiver

FRAME = {"width": 1280, "height": 720}
LEFT_HALF = [[0, 0], [640, 0], [640, 720], [0, 720]]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An operator, and all that the broker has been told."""
    folder, port = tmp_path_factory.mktemp("added"), find_free_port()
    (profiles := folder / "profiles").mkdir()
    bay = {"name": "1", "zone": LEFT_HALF, "bay": True}
    (profiles / "bays.json").write_text(json.dumps({"version": 2, "frame": FRAME, "zones": [bay]}))
    with (
        run_mosquitto(folder, port),
        subscribe_to_all(port) as (_, messages),
        run_operator(folder, mqtt_url=f"mqtt://127.0.0.1:{port}", profiles=profiles) as site,
    ):
        yield site, messages
    assert not any(text in site.server.log.read_text() for text, _ in render_cars())


def test_from_two_cameras_to_a_visit_and_an_opened_barrier(served):
    site, messages = served
    (staff, staffs_car), (stranger, strangers_car) = render_cars()[:2]
    site.add("in", role="entry")
    site.add("out", role="exit")
    site.put("/lists/staff", json={"plates": [{"text": staff}]})
    for jpeg in (strangers_car, staffs_car):
        assert site.push("in", jpeg).status_code == 200
    assert site.get("/visits").json()["inside"] == 2  # stored before the 200
    site.push("out", staffs_car)
    wait_until(lambda: len(messages.get_payloads("plate-locator/in/events")) == 6)
    wait_until(lambda: site.get_kinds_and_texts("out") == build_expected_events(staff))

    visits = site.get("/visits").json()["visits"]
    assert [(v["text"], v["status"]) for v in visits] == [(staff, "left"), (stranger, "inside")]
    (trigger,) = messages.get_json_payloads(
        "homeassistant/device_automation/plate-locator__in/listed/config"
    )[-1:]
    (fired,) = messages.get_json_payloads(trigger["topic"])
    assert (fired["text"], fired["lists"]) == (staff, ["staff"])
    assert messages.get_json_payloads("plate-locator/in/events") == site.find_events(camera="in")
    crop, scene = (site.get(site.server.url + fired[k]).content for k in ("crop", "scene"))
    assert Picture(crop).size_wh < Picture(scene).size_wh == (1280, 720)


def test_an_unregistered_camera_leaves_only_its_latest_frame(served):
    site, messages = served
    assert "text" not in site.push("new", render_cars()[0][1]).json()["plates"][0]
    site.push("new", encode(Picture(render_empty_road()).bgr()[:360], ".png"))
    wait_until(lambda: len(messages.get_payloads("plate-locator/new/events")) == 2)
    assert {event["event"] for event in messages.get_json_payloads("plate-locator/new/events")} == {
        "frame"
    }
    assert Picture(site.get("/cameras/new/frame").content).size_wh == (1280, 360)
    assert site.find_events(camera="new") == []
    assert [each["id"] for each in site.get("/cameras").json()["not_added"]] == ["new"]
    site.add("new")
    assert site.get("/cameras").json()["not_added"] == []


def test_unregistered_camera_cache_evicts_oldest_frame(monkeypatch):
    kept, picture = unregistered_cameras.UnregisteredCameraCache(), Picture(render_empty_road())
    for number in range(unregistered_cameras.MAX_CAMERAS + 1):
        kept.put_frame(str(number), picture, number)
    assert (len(kept.list_cameras()), kept.get_image("0")) == (
        unregistered_cameras.MAX_CAMERAS,
        None,
    )
    monkeypatch.setattr(unregistered_cameras, "MAX_BYTES", 2.5 * len(render_empty_road()))
    kept.put_frame("last", picture, 200)
    assert [each["id"] for each in kept.list_cameras()] == ["100", "last"]


def test_a_camera_shows_its_state_its_last_frame_and_its_last_error(served):
    site, _ = served
    site.add("yard")
    assert site.status("yard")["state"] == "waiting"
    assert site.get("/cameras/yard/frame").status_code == 404
    assert site.push("yard", render_empty_road()[:2000]).status_code == 400
    assert site.status("yard")["state"] == "failing"
    site.push("yard", render_empty_road())
    status = site.status("yard")
    assert (status["state"], "damaged" in status["last_error"]) == ("live", True)
    assert Picture(site.get("/cameras/yard/frame").content).size_wh == (1280, 720)


def test_a_profile_file_serves_until_the_camera_has_its_own(served):
    site, _ = served
    text, jpeg = render_cars()[2]
    site.add("bays")
    site.push("bays", jpeg)
    (zone,) = site.get("/cameras/bays/zones").json()["zones"]
    assert (zone["name"], zone["occupant"]["text"]) == ("1", text)
    assert site.delete("/cameras/bays").status_code == 204
    assert site.get_kinds_and_texts("bays") == build_expected_events(text)
    site.add("bays", profile={"version": 1, "frame": FRAME, "exclude": [LEFT_HALF]})
    assert site.push("bays", jpeg).json()["plates"] == []


def test_a_cameras_rotation_is_used(served):
    site, _ = served
    text, jpeg = render_cars()[2]
    site.add("turned", rotation=90)
    site.push("turned", encode(cv2.rotate(Picture(jpeg).bgr(), cv2.ROTATE_90_CLOCKWISE)))
    assert ("read", text) in site.get_kinds_and_texts("turned")


@pytest.mark.slow
def test_two_replicas_give_a_vehicle_one_set_of_events(tmp_path, database_url):
    text, jpeg = render_cars()[0]
    with run_webhook_receiver() as (url, received):
        settings = {"database_url": database_url, "webhook_url": url, "webhook_secret": "s"}
        with run_operator(tmp_path, **settings) as one, run_operator(tmp_path, **settings) as other:
            one.add("gate")
            with ThreadPoolExecutor(4) as pool:
                replies = pool.map(lambda site: site.push("gate", jpeg), [one, other] * 4)
            assert [reply.status_code for reply in replies] == [200] * 8
            wait_until(lambda: len(received) == 3)
            assert other.get_kinds_and_texts("gate") == build_expected_events(text)
            assert [json.loads(body)["event"] for _, body in received] == [
                "appeared",
                "read",
                "left",
            ]

            other.push("not added", jpeg)
            assert other.get("/cameras/not added/frame").status_code == 200
            one.delete(f"/plates/{text}").raise_for_status()
            wait_until(lambda: other.get("/cameras/not added/frame").status_code == 404)


@pytest.mark.slow
def test_a_service_that_has_never_reached_its_database_acknowledges_no_push(
    tmp_path, postgresql, database_url
):
    postgresql.crash()
    with ExitStack() as stack:
        try:
            site = stack.enter_context(run_operator(tmp_path, database_url=database_url))
            refused = site.push("gate", render_cars()[0][1])
        finally:
            postgresql.start()
        assert (refused.status_code, len(refused.json()["plates"])) == (503, 1)
        wait_until(lambda: site.push("gate", render_empty_road()).status_code == 200)


@pytest.mark.slow
def test_no_acknowledged_event_is_lost_over_twenty_kills(tmp_path):
    """Each push is to a camera of its own, so each 200 promises three events."""
    (text, jpeg), rng, acknowledged = render_cars()[0], random.Random(0), []

    def load(site, name, progress):
        with suppress(httpx.TransportError):
            for number in range(1000):
                site.add(camera := f"{name}-{number}")
                site.push(camera, jpeg).raise_for_status()
                acknowledged.append(camera)
                progress.release()

    def delivered():
        stories = defaultdict(dict)
        for event in [json.loads(body) for _, body in list(received) if body.endswith(b"}")]:
            stories[event["camera"]][event["id"]] = event["event"], event["text"]
        return all(
            list(stories[camera].values()) == build_expected_events(text) for camera in acknowledged
        )

    with run_webhook_receiver() as (url, received):
        settings = {"webhook_url": url, "webhook_secret": "s"}
        for life in range(20):
            with run_operator(tmp_path, **settings) as site, ThreadPoolExecutor(3) as pool:
                progress = threading.Semaphore(0)
                loads = [pool.submit(load, site, f"{life}-{n}", progress) for n in range(3)]
                for _ in range(rng.randint(1, 5)):
                    assert progress.acquire(timeout=60)
                psutil.Process(site.server.process.pid).kill()
                for each in loads:
                    each.result()
        with run_operator(tmp_path, **settings) as site:
            wait_until(delivered)
            assert all(
                site.get_kinds_and_texts(camera) == build_expected_events(text)
                for camera in acknowledged
            )
    assert len(acknowledged) >= 20
