import hashlib
import hmac
import json
import logging
import threading
import time
from contextlib import closing

import httpx
import pytest

from app.delivery import outbox
from app.delivery.buffered_outbox import open_buffered_outbox
from app.delivery.sinks.base import Message, RejectedError
from app.delivery.sinks.webhook import WebhookSink
from app.metrics import Metrics
from app.net.errors import RemoteError
from app.settings import Settings
from tests.processes import find_free_port, run_service, wait_until
from tests.support import (
    FakeAuthenticator,
    add_credentials,
    make_certificate,
    run_http_server,
    run_webhook_receiver,
    sum_metric,
)


def webhook(url):
    return closing(WebhookSink(Settings(webhook_url=url, webhook_secret="secret")))


def attempt(hook, **event):
    try:
        hook.send(Message("1", event))
    except RejectedError:
        return "refused"
    except RemoteError, httpx.TransportError:
        return "to be tried again"
    return "delivered"


def test_a_frames_result_arrives_signed_after_retries(tmp_path, jpeg):
    with (
        run_webhook_receiver([500, 429]) as (url, received),
        run_service(tmp_path, workers=1, webhook_url=url, webhook_secret="secret") as server,
    ):
        httpx.post(f"{server.url}/v1/cameras/gate/frames", content=b"<heartbeat/>")
        httpx.post(f"{server.url}/v1/cameras/gate/frames", content=jpeg)
        wait_until(
            lambda: sum_metric(
                httpx.get(f"{server.url}/metrics").text, "webhook_events_total", outcome="delivered"
            )
        )
    assert len(received) == 3
    assert len({headers["X-Plate-Locator-Delivery"] for headers, _ in received}) == 1
    headers, body = received[-1]
    signed = headers["X-Plate-Locator-Timestamp"].encode() + b"." + body
    assert (
        headers["X-Plate-Locator-Signature"]
        == "sha256=" + hmac.new(b"secret", signed, hashlib.sha256).hexdigest()
    )
    assert (json.loads(body)["camera"], len(json.loads(body)["plates"])) == ("gate", 2)


def test_a_blocked_receiver_never_blocks_enqueueing(tmp_path):
    release, received = threading.Event(), []

    def answer(handler):
        received.append(json.loads(handler.rfile.read(int(handler.headers["Content-Length"]))))
        release.wait()
        handler.reply(200)

    with run_http_server(answer) as url:
        settings = Settings(webhook_url=url, webhook_secret="secret", data=tmp_path)
        with open_buffered_outbox(
            settings, Metrics(1), "gate", threading.Event()
        ) as buffered_outbox:
            for number in range(6):
                buffered_outbox.enqueue({"event": "left", "camera": "gate", "number": number}, None)
                wait_until(lambda: received)
            assert {event["number"] for event in received} == {0}
            release.set()
            wait_until(lambda: received[-1]["number"] == 5)


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.slow
def test_a_slow_receiver_is_drained_at_exit_unless_a_signal_arrived(
    tmp_path, monkeypatch, is_stopped
):
    monkeypatch.setattr(outbox, "_DRAIN_TIMEOUT_SECONDS", 3)
    stop, ended, received = threading.Event(), threading.Event(), []

    def answer(handler):
        ended.wait()
        time.sleep(0.1)
        received.append(handler.rfile.read(int(handler.headers["Content-Length"])))
        handler.reply(200)

    with run_http_server(answer) as url:
        settings = Settings(webhook_url=url, webhook_secret="secret", data=tmp_path)
        with open_buffered_outbox(settings, Metrics(1), "gate", stop) as buffered_outbox:
            for _ in range(50):
                buffered_outbox.enqueue({"event": "left", "camera": "gate"}, None)
            if is_stopped:
                stop.set()
            ended.set()
        assert (len(received) < 50) == is_stopped


def test_events_that_cannot_be_stored_wait_until_they_can(postgresql, database_url):
    with run_webhook_receiver() as (url, received):
        settings = Settings(webhook_url=url, webhook_secret="secret", database_url=database_url)
        with open_buffered_outbox(
            settings, Metrics(1), "gate", threading.Event()
        ) as buffered_outbox:
            postgresql.crash()
            try:
                buffered_outbox.enqueue({"event": "appeared", "camera": "gate"}, None)
            finally:
                postgresql.start()
            buffered_outbox.enqueue({"event": "left", "camera": "gate"}, None)
            wait_until(lambda: len(received) == 2)
    assert [json.loads(body)["event"] for _, body in received] == ["appeared", "left"]


def test_rejections_are_not_retried_and_redirects_are_not_followed():
    with run_webhook_receiver([403, 302]) as (url, received), webhook(url) as hook:
        assert [attempt(hook), attempt(hook)] == ["refused"] * 2
    assert len(received) == 2


@pytest.mark.parametrize("scheme", ["Basic", "MD5", "SHA-256"])
def test_a_receiver_with_a_password_is_reached_after_any_number_of_errors(scheme, caplog):
    caplog.set_level(logging.DEBUG)
    outcomes = []
    with run_webhook_receiver([503] * 20, FakeAuthenticator(scheme, "user", "hunter/2")) as (
        url,
        received,
    ):
        for password, events in (("hunter/2", 21), ("hunter3", 1)):
            with webhook(add_credentials(f"{url}/token123", "user", password)) as hook:
                outcomes += [attempt(hook, number=number) for number in range(events)]
    assert outcomes == ["to be tried again"] * 20 + ["delivered", "refused"]
    assert [json.loads(body)["number"] for _, body in received] == list(range(21))
    assert not any(secret in caplog.text for secret in ("hunter", "token123"))


def test_a_self_signed_receiver_is_trusted_through_the_systems_setting(tmp_path, monkeypatch):
    certificate = make_certificate(tmp_path / "a.pem", "-addext", "subjectAltName=IP:127.0.0.1")
    outcomes = []
    with run_http_server(lambda handler: handler.reply(200), certificate) as url:
        for _ in range(2):
            with webhook(url) as hook:
                outcomes.append(attempt(hook))
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert outcomes == ["to be tried again", "delivered"]


def test_a_receiver_that_is_down_is_reported_without_its_url(tmp_path, jpeg):
    url = f"http://user:hunter2@127.0.0.1:{find_free_port()}/token123"
    with run_service(tmp_path, workers=1, webhook_url=url, webhook_secret="secret") as server:
        assert httpx.post(f"{server.url}/v1/cameras/gate/frames", content=jpeg).status_code == 200
        wait_until(lambda: "Connection refused" in server.log.read_text())
        wait_until(lambda: httpx.get(f"{server.url}/v1/delivery").json()["receivers"][0]["error"])
        status, metrics = (httpx.get(server.url + path) for path in ("/v1/delivery", "/metrics"))
    (run_webhook_receiver,) = status.json()["receivers"]
    assert (
        run_webhook_receiver["name"],
        run_webhook_receiver["reached"],
        run_webhook_receiver["waiting"],
    ) == ("webhook", False, 1)
    assert sum_metric(metrics.text, "outbox_waiting", receiver="webhook") == 1
    assert 'receiver_reached{receiver="webhook"} 0.0' in metrics.text
    told = server.log.read_text() + status.text + metrics.text
    assert not any(secret in told for secret in ("hunter2", "token123"))
