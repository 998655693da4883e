import json
import re
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psutil
import pytest

from app.delivery.buffered_outbox import open_buffered_outbox
from app.delivery.sinks import mqtt_connection
from app.domain.cameras import Camera
from app.metrics import Metrics
from app.settings import Settings
from tests.processes import find_free_port, wait_until
from tests.sites import find_program, open_site, run_mosquitto, subscribe_to_all
from tests.support import make_certificate

# The topics that Home Assistant takes, and the options that it requires of each component.
DISCOVERY = re.compile(r"homeassistant/(\w+)/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config")
REQUIRED = {
    "sensor": {"state_topic"},
    "image": {"image_topic"},
    "device_automation": {"automation_type", "topic", "type", "subtype", "device"},
}


@pytest.fixture
def port():
    return find_free_port()


@pytest.fixture
def settings(tmp_path, port):
    return {"data": tmp_path / "data", "mqtt_url": f"mqtt://127.0.0.1:{port}"}


def configs(messages):
    return {m.topic: m.payload for m in messages if m.topic.endswith("/config")}


def retained(port):
    with subscribe_to_all(port) as (_, messages):
        return {message.topic: message.payload for message in messages if message.retain}


def test_each_camera_is_a_device_until_it_is_removed(tmp_path, port, settings):
    with (
        run_mosquitto(tmp_path, port),
        subscribe_to_all(port) as (client, messages),
        open_site(deliver=True, **settings) as site,
    ):
        for camera in ("Tor süd", "Tor_süd"):
            site.put_camera(camera, Camera())
        wait_until(
            lambda: len(configs(messages)) == 8 and messages.get_payloads("plate-locator/status")
        )
        found = {topic: json.loads(payload) for topic, payload in configs(messages).items()}
        for topic, config in found.items():
            assert REQUIRED[DISCOVERY.fullmatch(topic)[1]] <= config.keys()
        assert len({config["device"]["identifiers"][0] for config in found.values()}) == 2
        entities = [config for config in found.values() if "automation_type" not in config]
        assert len({config["unique_id"] for config in entities}) == 6
        assert {retained(port)[config["availability_topic"]] for config in entities} == {b"online"}

        site.put_list("staff", "AB123")
        site.record_vehicle("Tor süd", "AB123", scene=b"scene")
        names = "state_topic", "image_topic", "topic"
        topics = {c[n] for c in found.values() for n in names if n in c and "%20" in c[n]}
        wait_until(lambda: len([topic for topic in topics if messages.get_payloads(topic)]) == 4)

        site.delete_camera("Tor süd")
        wait_until(lambda: len(retained(port)) == 5)
        messages.clear()
        client.publish("homeassistant/status", "online")
        wait_until(lambda: sum(map(bool, configs(messages).values())) == 4)


def test_a_listed_plate_fires_each_time_and_nothing_of_it_is_retained(tmp_path, port, settings):
    with run_mosquitto(tmp_path, port), subscribe_to_all(port) as (_, messages):
        with open_site(deliver=True, **settings) as site:
            site.put_list("staff", "AB123")
            reads = [
                site.record_vehicle("gate", t, 0, scene=b"scene")
                for t in ("AB123", "CD456", "AB123")
            ]
            wait_until(lambda: len(messages.get_payloads("plate-locator/gate/picture")) == 6)
        assert messages.get_json_payloads("plate-locator/gate/events") == site.find_events()[::-1]
        assert messages.get_json_payloads("plate-locator/gate/listed") == [reads[0], reads[2]]
        assert messages.get_payloads("plate-locator/gate/last_plate") == [
            b"AB123",
            b"CD456",
            b"AB123",
        ]
        assert messages.get_payloads("plate-locator/gate/plate")[:4] == [
            b"AB123",
            b"None",
            b"CD456",
            b"None",
        ]
        wait_until(lambda: messages.get_payloads("plate-locator/status")[-1] == b"offline")
        assert not [topic for topic in retained(port) if topic.startswith("plate-locator/gate")]


@pytest.mark.parametrize("program_name", ["serve", "watch"])
def test_a_vehicle_that_leaves_does_not_clear_the_one_behind_it(
    tmp_path, port, settings, program_name
):
    queue = ("read", "AB123"), ("read", "CD456"), ("left", "AB123"), ("left", "CD456")
    with (
        run_mosquitto(tmp_path, port),
        subscribe_to_all(port) as (_, messages),
        ExitStack() as stack,
    ):
        if program_name == "serve":
            site = stack.enter_context(open_site(deliver=True, **settings))
            for kind, text in queue:
                site.record_event("gate", kind, text, text, crop=text.encode())
        else:
            settings = Settings(**settings, late_seconds=600)
            buffered_outbox = stack.enter_context(
                open_buffered_outbox(settings, Metrics(1), "gate", threading.Event())
            )
            for kind, text in queue:
                event = {"event": kind, "camera": "gate", "vehicle": text, "text": text}
                buffered_outbox.enqueue(event, text.encode())
        wait_until(lambda: len(messages.get_payloads("plate-locator/gate/picture")) >= 3)
    assert messages.get_payloads("plate-locator/gate/plate") == [b"AB123", b"CD456", b"None"]
    assert messages.get_payloads("plate-locator/gate/picture") == [b"AB123", b"CD456", b"CD456"]


def test_after_a_ten_minute_outage_all_arrive_late_and_open_nothing(tmp_path, port, storage):
    with (
        open_site(**storage, mqtt_url=f"mqtt://127.0.0.1:{port}") as site,
        site.outbox.run_in_background(),
    ):
        site.put_list("staff", "AB123")
        for _ in range(10):
            site.record_vehicle("gate", "AB123", scene=b"scene")
        wait_until(lambda: site.outbox.get_status()[0]["reached"] is False)
        wait_until(lambda: not site.outbox._dispatchers[0].is_busy())
        with run_mosquitto(tmp_path, port), subscribe_to_all(port) as (_, messages):
            site.clock.seconds += 60
            fresh = site.record_event("gate", "read", "AB123")
            wait_until(lambda: messages.get_payloads("plate-locator/gate/last_plate"))
            events = messages.get_json_payloads("plate-locator/gate/events")
            assert [event["id"] for event in events] == [e["id"] for e in site.find_events()[::-1]]
            assert [event.get("late") for event in events] == [True] * 30 + [None]
            assert messages.get_json_payloads("plate-locator/gate/listed") == [fresh]
            assert messages.get_payloads("plate-locator/gate/plate") == [b"None"] * 10 + [b"AB123"]


def test_a_resumed_broker_fires_no_trigger_for_late_events(tmp_path, port, settings, monkeypatch):
    with (
        run_mosquitto(tmp_path, port) as process,
        subscribe_to_all(port) as (_, messages),
        open_site(deliver=True, **settings) as site,
    ):
        site.put_list("staff", "AB123")
        site.record_vehicle("gate", "CD456", after=0)
        wait_until(lambda: site.count_waiting() == {"mqtt": 0})
        monkeypatch.setattr(mqtt_connection, "_TIMEOUT_SECONDS", 0.5)
        psutil.Process(process.pid).suspend()
        try:
            site.record_event("gate", "read", "AB123")
            wait_until(lambda: site.outbox.get_status()[0]["reached"] is False)
            site.clock.seconds += 60
        finally:
            monkeypatch.undo()
            psutil.Process(process.pid).resume()
        site.record_event("gate", "read", "EF789")
        wait_until(lambda: b"EF789" in messages.get_payloads("plate-locator/gate/last_plate"))
        assert messages.get_json_payloads("plate-locator/gate/events")[-2]["late"]
        assert messages.get_payloads("plate-locator/gate/listed") == []


def test_the_site_stays_online_when_one_replica_disconnects(tmp_path, port, settings):
    with (
        run_mosquitto(tmp_path, port),
        subscribe_to_all(port) as (_, messages),
        open_site(deliver=True, **settings),
    ):
        with open_site(deliver=True, **settings):
            wait_until(lambda: len(messages.get_payloads("plate-locator/status")) == 2)
        wait_until(
            lambda: messages.get_payloads("plate-locator/status")[2:] == [b"offline", b"online"]
        )


def test_a_password_and_tls(tmp_path, port, monkeypatch):
    certificate = make_certificate(tmp_path / "a.pem", "-addext", "subjectAltName=IP:127.0.0.1")
    subprocess.run(
        [find_program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "user", "hunter/[2"],
        check=True,
    )
    lines = (
        f"certfile {certificate}",
        f"keyfile {tmp_path}/a.key",
        f"password_file {tmp_path}/users",
    )

    def outcome(password):
        url = f"mqtts://user:{password}@127.0.0.1:{port}"
        with open_site(deliver=True, data=tmp_path, mqtt_url=url) as site:
            wait_until(lambda: site.outbox.get_status()[0]["reached"] is not None)
            return site.outbox.get_status()[0]["error"]

    with run_mosquitto(tmp_path, port, *lines):
        assert "certificate is not trusted" in outcome("hunter%2F[2")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert outcome("hunter3") == "the broker refuses the connection: Not authorized"
        assert outcome("hunter%2F[2") is None


def test_a_failed_handshake_leaves_no_socket_open(tmp_path, port):
    certificate = make_certificate(tmp_path / "a.pem")
    lines = f"certfile {certificate}", f"keyfile {tmp_path}/a.key"
    with run_mosquitto(tmp_path, port, *lines), pytest.raises(ssl.SSLError) as failure:
        mqtt_connection.MqttConnection(
            f"mqtts://127.0.0.1:{port}", mqtt_connection.Publication("will", ""), [], print
        )
    held = [value for entry in failure.traceback for value in entry.locals.values()]
    assert {each.fileno() for each in held if isinstance(each, socket.socket)} == {-1}


def test_a_connection_that_ends_in_a_protocol_error_counts_as_lost():
    accepted, unknown_packet = b"\x20\x02\x00\x00", b"\xf0\x01\x00"
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        connecting = pool.submit(
            mqtt_connection.MqttConnection,
            url,
            mqtt_connection.Publication("will", ""),
            ["a"],
            print,
        )
        with server.accept()[0] as peer:
            peer.recv(1000)
            peer.sendall(accepted)
            with closing(connecting.result()) as connection:
                assert connection.is_connected
                peer.sendall(unknown_packet)
                wait_until(lambda: not connection.is_connected)
