"""Testing a camera's URL, and the demo, through the real service."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.api.routes.admin.camera_probe import MAX_CONCURRENT_PROBES
from app.db import demo_names
from app.db.demo_names import BAYS, ENTRY, EXIT
from app.demo import lifecycle, script
from app.sources.frames import SourceError
from app.streams.probe import probe_camera
from plate_locator import Picture
from tests.gates import run_operator
from tests.processes import find_free_port, get_workers, wait_until
from tests.rtsp_camera import PASSWORD, USER
from tests.sites import run_mosquitto, subscribe_to_all
from tests.support import (
    TWO_CARS,
    FakeAuthenticator,
    add_credentials,
    run_http_server,
    run_webhook_receiver,
)

PLAYLIST = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\npart.ts\n#EXT-X-ENDLIST\n"
REPLIES = {
    "/gate.jpg": (TWO_CARS.read_bytes, "image/jpeg"),
    "/page": (lambda: b"<html></html>", "text/html"),
    "/live.m3u8": (lambda: PLAYLIST, "application/vnd.apple.mpegurl"),
    "/disguised": (lambda: PLAYLIST, "video/mp2t"),
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An operator, a camera's URL without its password, and the paths that it was asked for."""
    lock, asked = FakeAuthenticator("Basic", USER, PASSWORD), []

    def answer(handler):
        if lock.admit_request(handler):
            asked.append(handler.path)
            body, kind = REPLIES[handler.path]
            handler.reply(200, body(), Content_Type=kind)

    with run_http_server(answer) as url, run_operator(tmp_path_factory.mktemp("trying")) as site:
        yield site, url, asked
    assert PASSWORD not in site.server.log.read_text()


def cause(site, url, **more):
    reply = site.post("/camera-test", json={"url": url, **more})
    assert reply.status_code == 422
    assert PASSWORD not in reply.text
    return reply.json()["error"]["message"]


def test_a_probe_returns_a_frame_and_stores_nothing(served):
    site, url, _ = served
    reply = site.post(
        "/camera-test", json={"url": add_credentials(url, USER, PASSWORD) + "/gate.jpg"}
    )
    assert reply.headers["content-type"] == "image/jpeg"
    assert Picture(reply.content).size_wh == (1280, 720)
    assert not (site.server.log.parent / "data").exists()
    assert len(get_workers(site.server)) == 1


def test_a_password_with_unescaped_brackets_gives_a_frame(served):
    lock, site = FakeAuthenticator("MD5", USER, password := "p[a]ss[@ü"), served[0]

    def answer(handler):
        if lock.admit_request(handler):
            handler.reply(200, TWO_CARS.read_bytes(), Content_Type="image/jpeg")

    with run_http_server(answer) as url:
        reply = site.post("/camera-test", json={"url": url.replace("//", f"//{USER}:{password}@")})
    assert Picture(reply.content).size_wh == (1280, 720)


def test_a_failed_probe_names_its_cause(served):
    site, url, _ = served
    assert "password is wrong" in cause(site, add_credentials(url, USER, "x") + "/gate.jpg")
    assert "web page" in cause(site, add_credentials(url, USER, PASSWORD) + "/page")
    assert "refused" in cause(site, f"rtsp://127.0.0.1:{find_free_port()}/a")
    assert "must start with rtsp://" in cause(site, "file:///gate.mp4")


def test_a_playlist_is_neither_probed_nor_pulled(served):
    site, url, asked = served
    url = add_credentials(url, USER, PASSWORD)
    assert "playlist" in cause(site, f"{url}/disguised")
    site.add("hls", url=f"{url}/live.m3u8")
    wait_until(lambda: "playlist" in (site.status("hls")["last_error"] or ""))
    assert "/part.ts" not in asked

    masked = site.get("/cameras/hls").json()["url"].replace("live.m3u8", "gate.jpg")
    assert site.post("/camera-test", json={"url": masked, "camera": "hls"}).status_code == 200
    assert "type it again" in cause(site, masked)
    assert "type it again" in cause(site, masked.replace("http", "https"), camera="hls")
    site.delete("/cameras/hls")


def test_a_probe_of_a_silent_camera_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(SourceError, match="1 s"):
        probe_camera(f"rtsp://127.0.0.1:{silent.getsockname()[1]}/a", 1)


def test_concurrent_probes_are_limited(served):
    site, waiting, go_on = served[0], [], threading.Event()

    def answer(handler):
        waiting.append(handler)
        handler.send_response(200)
        handler.send_header("Content-Type", "multipart/x-mixed-replace")
        handler.end_headers()
        while not go_on.wait(0.5):
            handler.wfile.write(b"\r\n")

    with run_http_server(answer) as url, ThreadPoolExecutor(MAX_CONCURRENT_PROBES) as pool:
        tests = [pool.submit(cause, site, url) for _ in range(MAX_CONCURRENT_PROBES)]
        try:
            wait_until(lambda: len(waiting) == MAX_CONCURRENT_PROBES)
            assert site.post("/camera-test", json={"url": url}).status_code == 429
        finally:
            go_on.set()
        assert all("ended" in each.result() for each in tests)


@pytest.mark.slow
def test_the_demo_creates_records_delivers_nothing_and_is_fully_removed(tmp_path):
    port = find_free_port()
    with (
        run_webhook_receiver() as (url, received),
        run_mosquitto(tmp_path, port),
        subscribe_to_all(port) as (_, messages),
    ):
        settings = {"webhook_url": url, "webhook_secret": "s", "regions": "cn"}
        settings["mqtt_url"] = f"mqtt://127.0.0.1:{port}"
        with run_operator(tmp_path, **settings) as site:
            site.add("Entry", role="entry")
            cameras = site.put("/demo").json()["cameras"]
            assert {c["id"] for c in cameras if c["demo"]} == set(demo_names.CAMERAS)
            wait_until(lambda: site.get("/bays").json()["bays"][0]["occupant"])
            assert site.push(ENTRY, TWO_CARS.read_bytes()).status_code == 422
            assert site.put(f"/cameras/{ENTRY}", json={"url": url}).status_code == 422
        with run_operator(tmp_path, **settings) as site:
            wait_until(lambda: site.get("/visits?status=left").json()["visits"])
            read = site.find_events(camera=ENTRY, event="read")[0]
            assert (read["lists"], site.find_events(camera=EXIT)[0]["text"]) == (
                [demo_names.LIST],
                read["text"],
            )
            assert site.find_events(camera=ENTRY, event="left")[0]["direction"] == "towards"
            bays = site.get("/bays").json()["bays"]
            assert [(b["camera"], bool(b["occupant"])) for b in bays][1] == (BAYS, False)
            assert [site.delete("/demo").status_code for _ in range(2)] == [204, 204]
            assert [c["id"] for c in site.get("/cameras").json()["cameras"]] == ["Entry"]
            assert (site.find_events(), site.get("/visits").json()["visits"]) == ([], [])
            assert site.get("/lists").json()["lists"] == []
            assert site.get("/storage").json()["stored_bytes"] == 0
    assert received == []
    assert any("Entry" in message.topic for message in messages)
    assert not any("demo" in message.topic for message in messages)


def test_demo_records_are_isolated_from_real_ones(site):
    site.put_list("staff", "AB1234", "CD5678", forgiving=True)
    lifecycle.start_demo(site)
    site.put_list(demo_names.LIST, "AB1234", "EF9012")
    assert site.record_vehicle("entry", "AB1234")["lists"] == ["staff"]
    assert site.record_vehicle("entry", "EF9012")["lists"] == []
    assert site.record_vehicle(ENTRY, "CD5679")["lists"] == []
    assert site.record_vehicle(ENTRY, "AB1234")["lists"] == [demo_names.LIST]
    site.record_vehicle(EXIT, "EF9012")
    site.record_vehicle(EXIT, "EF9013")
    site.record_vehicle("exit", "CD5679")
    lifecycle.remove_demo(site)
    assert [visit["status"] for visit in site.find_visits()] == ["inside", "inside", "missed_entry"]


def test_each_demo_step_is_claimed_once_and_kept_for_an_hour(site, monkeypatch):
    monkeypatch.setattr(script, "render_step", lambda step: step)
    lifecycle.start_demo(site)
    site.record_vehicle(ENTRY, "AB1234", after=0)
    site.record_vehicle("entry", "AB1234", after=0)
    assert [lifecycle.claim_due_frames(site), lifecycle.claim_due_frames(site)] == [0, {}]
    for step in range(1, 120):
        site.clock.seconds += 60
        assert lifecycle.claim_due_frames(site) == step
    assert ({e["camera"] for e in site.find_events()}, len(site.find_visits())) == ({"entry"}, 1)
