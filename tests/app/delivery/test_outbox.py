import base64
import json
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from app.db.database import Database
from app.delivery import dispatcher, queues
from app.delivery.outbox import Outbox
from app.metrics import Metrics
from app.settings import Settings
from tests.processes import find_free_port, run_service, wait_until
from tests.sites import DAY, SimulatedClock, open_site, run_mosquitto, subscribe_to_all
from tests.support import run_http_server, run_webhook_receiver


def hook(url):
    return {"webhook_url": url, "webhook_secret": "secret"}


def bodies(received):
    return [json.loads(body) for _, body in received]


def by_camera(events):
    """Each camera's ids, in order."""
    ids = defaultdict(list)
    for event in events:
        ids[event["camera"]].append(event["id"])
    return ids


def is_paused(site):
    with site.database.read_transaction() as db:
        return not queues.has_active_queue(db, "webhook", site.clock())


@contextmanager
def switchable_receiver():
    """Yields its URL, an event that brings it up, what it has taken, and what it has not."""
    is_up, taken, refused = threading.Event(), [], []

    def answer(handler):
        event = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        assert handler.headers["X-Plate-Locator-Delivery"] == event["id"]
        status = 200 if is_up.is_set() else 503
        (taken if status == 200 else refused).append(event)
        handler.reply(status)

    with run_http_server(answer) as url:
        yield url, is_up, taken, refused


def test_an_event_is_sent_without_waiting_for_a_poll(storage, monkeypatch):
    monkeypatch.setattr(dispatcher, "_POLL_INTERVAL_SECONDS", 1000)
    with (
        run_webhook_receiver() as (url, received),
        open_site(deliver=True, **storage, **hook(url)) as site,
    ):
        for count in (1, 2):
            event = site.record_event("gate", "read", "AB123", crop=b"crop")
            wait_until(lambda count=count: len(received) == count)
        assert bodies(received)[1] == event


@pytest.mark.slow
def test_a_ten_minute_outage_and_a_restart_lose_nothing(storage):
    clock, stored = SimulatedClock(), []
    with switchable_receiver() as (url, is_up, taken, refused):
        with open_site(clock, deliver=True, **storage, **hook(url)) as site:
            for minute in range(10):
                stored += [site.record_event(camera, "read", f"AB{minute}") for camera in "ab"]
                wait_until(lambda: is_paused(site))
                attempts, clock.seconds = len(refused), clock.seconds + 60
                wait_until(lambda attempts=attempts: refused[attempts:] and is_paused(site))
            (status,) = site.outbox.get_status()
            assert (status["reached"], status["waiting"]) == (False, 20)
            assert status["oldest"] == stored[0]["time"]
        assert {event["text"] for event in refused} == {"AB0"}
        is_up.set()
        clock.seconds += 60
        with open_site(clock, deliver=True, **storage, **hook(url)) as site:
            stored.append(site.record_event("a", "read", "CD456"))
            wait_until(lambda: site.count_waiting() == {"webhook": 0})
    assert by_camera(taken) == by_camera(stored)
    assert [event["text"] for event in taken if not event.get("late")] == ["CD456"]


def test_a_delivery_is_retried_for_a_day_and_a_new_event_ends_the_backoff(tmp_path):
    with (
        switchable_receiver() as (url, is_up, taken, refused),
        open_site(deliver=True, data=tmp_path, **hook(url)) as site,
    ):
        site.record_event("gate", "read", "AB123")
        wait_until(lambda: is_paused(site))
        site.clock.seconds += DAY - 1
        site.run_maintenance()
        wait_until(lambda: len(refused) == 2 and is_paused(site))
        is_up.set()
        site.record_event("gate", "read", "CD456")  # the clock stands still
        wait_until(lambda: len(taken) == 2)
    assert [(e["text"], e.get("late")) for e in taken] == [("AB123", True), ("CD456", None)]


def test_a_rejected_event_is_counted_and_blocks_no_other(tmp_path):
    with (
        run_webhook_receiver([400]) as (url, received),
        open_site(deliver=True, data=tmp_path, **hook(url)) as site,
    ):
        site.record_vehicle("gate", "AB123")
        wait_until(lambda: site.outbox.get_status()[0]["delivered"] == 2)
        assert (site.outbox.get_status()[0]["failed"], len(received)) == (1, 3)


def test_a_blocked_sink_delays_no_other(tmp_path):
    port, release = find_free_port(), threading.Event()
    settings = {"data": tmp_path, "mqtt_url": f"mqtt://127.0.0.1:{port}"}
    with (
        run_http_server(lambda handler: release.wait() and handler.reply(200)) as url,
        run_mosquitto(tmp_path, port),
        subscribe_to_all(port) as (_, messages),
        open_site(deliver=True, **settings, **hook(url)) as site,
    ):
        for camera in range(12):
            site.record_event(str(camera), "read", "AB123")
        wait_until(lambda: site.count_waiting() == {"webhook": 12, "mqtt": 0})
        wait_until(lambda: messages.get_payloads("plate-locator/11/events"))
        release.set()


def test_replicas_send_each_event_once_and_in_order(storage):
    clock = SimulatedClock()
    with (
        run_webhook_receiver() as (url, received),
        open_site(clock, deliver=True, **storage, **hook(url)) as first,
        open_site(clock, deliver=True, **storage, **hook(url)) as second,
        ThreadPoolExecutor(4) as pool,
    ):
        jobs = [(site, camera) for site in (first, second) for camera in "abc"] * 10
        list(pool.map(lambda job: job[0].record_event(job[1], "read", "AB123"), jobs))
        wait_until(lambda: first.count_waiting() == {"webhook": 0})
        assert by_camera(bodies(received)) == by_camera(first.find_events()[::-1])


def test_a_dead_dispatchers_queue_is_taken_over_when_its_lease_expires(storage):
    with run_webhook_receiver() as (url, received), open_site(**storage, **hook(url)) as site:
        site.record_event("a", "read", "AB123")
        with site.database.write_transaction() as db:
            assert len(queues.claim_queues(db, "webhook", site.clock(), 8)) == 1
        with site.outbox.run_in_background():
            site.record_event("a", "left", "AB123")
            site.record_event("b", "read", "CD456")
            wait_until(lambda: received)
            site.clock.seconds += queues.LEASE_SECONDS
    assert [event["camera"] for event in bodies(received)] == ["b", "a", "a"]


def test_a_queue_released_just_after_the_clock_was_read_counts_as_active(storage):
    with open_site(**storage, **hook(f"http://127.0.0.1:{find_free_port()}")) as site:
        for kind in ("read", "left"):
            site.record_event("a", kind, "AB123")
        with site.database.write_transaction() as db:
            (lease,) = queues.claim_queues(db, "webhook", site.clock(), 8)
            queues.complete_delivery(
                db, lease, queues.get_next_delivery(db, lease).number, site.clock() + 0.001
            )
        assert not is_paused(site)


def test_images_come_inline_on_request(tmp_path):
    with (
        run_webhook_receiver() as (url, received),
        open_site(deliver=True, data=tmp_path, webhook_pictures=True, **hook(url)) as site,
    ):
        site.record_event("gate", "read", "AB123", crop=b"crop", scene=b"scene")
    (event,) = bodies(received)
    pictures = [base64.b64decode(event[name]) for name in ("crop_base64", "scene_base64")]
    assert pictures == [b"crop", b"scene"]


def test_programs_that_share_a_data_directory_have_separate_queues(tmp_path, request):
    def outbox(url):
        settings, metrics = Settings(data=tmp_path, **hook(url)), Metrics(1)
        request.addfinalizer((database := Database(settings, metrics)).close)
        return Outbox(database, settings, metrics, list, standalone=True)

    with (
        run_webhook_receiver() as (first_url, first),
        run_webhook_receiver() as (second_url, second),
    ):
        outbox(first_url).enqueue_standalone({"event": "left", "camera": "camera", "text": "AB123"})
        for url in (second_url, first_url):
            with (running := outbox(url)).run_in_background():
                running.enqueue_standalone({"event": "left", "camera": "camera", "text": "CD456"})
    assert [event["text"] for event in bodies(first)] == ["AB123", "CD456"]
    assert [event["text"] for event in bodies(second)] == ["CD456"]


@pytest.mark.slow
def test_acknowledged_frames_survive_a_kill_and_a_database_crash(
    tmp_path, postgresql, database_url, jpeg
):
    def push(server):
        return httpx.post(f"{server.url}/v1/cameras/gate/frames", content=jpeg, timeout=60)

    with switchable_receiver() as (url, is_up, taken, _):
        settings = {"database_url": database_url, "workers": 1, **hook(url)}
        with run_service(tmp_path, **settings) as server:
            replies = [push(server) for _ in range(3)]
            postgresql.crash()
            try:
                refusal = push(server)
                assert httpx.post(f"{server.url}/v1/locate", content=jpeg).status_code == 200
                assert httpx.get(f"{server.url}/v1/storage").json()["error"]
            finally:
                postgresql.start()
            replies.append(push(server))
            server.process.kill()
        is_up.set()
        with run_service(tmp_path, **settings):
            wait_until(lambda: len(taken) >= 4)
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "storage_failing")
    assert [reply.status_code for reply in replies] == [200] * 4
    assert [event["request_id"] for event in taken] == [r.headers["x-request-id"] for r in replies]
