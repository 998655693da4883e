import base64
import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import psutil
import pytest
from starlette.requests import Request

from app.api.authorization import Authorizer
from app.api.errors import HttpError
from app.settings import Settings
from plate_locator import __version__, encode
from tests.processes import find_free_port, get_workers, run_service, wait_until
from tests.support import KEY, parse_json_lines, run_cli, sum_metric

GUARDED = ["/v1/locate", "/v1/locate/batch", "/v1/crops", "/v1/draw", "/v1/redact", "/v1/explain"]
GUARDED += ["/v1/cameras/a/frames", "/v1/profiles/check"]
COMPATIBLE = ["/v1/vision/detection", "/v1/vision/custom/list", "/v1/vision/custom/license-plate"]
COMPATIBLE += ["/v1/vision/alpr", "/v1/image/alpr", "/v1/plate-reader/"]
GUARDED += COMPATIBLE


def code(reply):
    return reply.status_code, reply.json()["error"]["code"]


def begin(stack, server, path, body, length=None):
    """Sends a request, or the start of one, and leaves the reply unread."""
    connection = stack.enter_context(socket.create_connection((server.host, server.port), 30))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
    connection.sendall(f"{head}\r\n\r\n".encode() + body)
    return connection


def measured(server, name, **labels):
    return sum_metric(httpx.get(f"{server.url}/metrics", auth=("", KEY)).text, name, **labels)


def test_only_health_and_pages_are_open(server, jpeg):
    with httpx.Client(base_url=server.url) as anonymous:
        paths = anonymous.get("/openapi.json").json()["paths"]
        # The site's routes are tried in test_admin_authorization.py.
        paths = [path for path in paths if "site" not in next(iter(paths[path].values()))["tags"]]
        assert {path.replace("{camera}", "a") for path in paths} == {
            *GUARDED,
            "/healthz",
            "/readyz",
            "/metrics",
        }
        assert {anonymous.post(path, content=jpeg).status_code for path in GUARDED} == {401}
        assert code(anonymous.get("/metrics")) == (401, "unauthorized")
        assert {
            anonymous.get(path).status_code
            for path in ("/healthz", "/readyz", "/", "/docs", "/static/main.js")
        } == {200}


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"headers": {"Authorization": "bearer other"}}, 200),
        ({"auth": ("anyone", KEY)}, 200),
        ({"auth": (KEY, "")}, 401),
        ({"headers": {"Authorization": f"Bearer {KEY[:-1]}"}}, 401),
        ({"headers": {"Authorization": b"Basic \xff"}}, 401),
        ({"params": {"key": KEY}}, 401),
    ],
)
def test_keys(server, jpeg, request_, status):
    assert httpx.post(f"{server.url}/v1/locate", content=jpeg, **request_).status_code == status


def test_logs_are_json_with_ids_and_without_keys(server, client, jpeg):
    for path in (
        f"/v1/cameras/a/frames/{KEY}",
        f"/v1/cameras/a/frames?key={KEY}",
        f"/v1/camera/a/{KEY}",
    ):
        client.post(path, content=jpeg)
    assert (
        client.post("/v1/locate", headers={"X-Request-ID": "trace-me"}).headers["x-request-id"]
        == "trace-me"
    )
    wait_until(lambda: "trace-me" in server.log.read_text())
    assert parse_json_lines(server.log.read_text())[-1]["error"] == "no_image"
    assert KEY not in server.log.read_text() + client.get("/metrics").text


def test_a_bare_uvicorn_logs_no_key_either(tmp_path, jpeg):
    port = find_free_port()
    command = sys.executable, "-m", "uvicorn", "app.main:app", "--port", port
    with run_service(tmp_path, command, port=port, api_keys=KEY, workers=1) as server:
        assert (
            httpx.post(f"{server.url}/v1/cameras/a/frames/{KEY}", content=jpeg).status_code == 200
        )
    assert KEY not in server.log.read_text()


def test_serve_refuses_a_non_loopback_host_without_a_key():
    done = run_cli("serve", "--host", "0.0.0.0")
    assert done.returncode == 2
    assert "PLATE_LOCATOR_API_KEYS=$(" in done.stderr


def test_without_a_key_a_bare_uvicorn_serves_no_other_machine():
    request = Request({"type": "http", "server": ("192.0.2.7", 80), "headers": []})
    with pytest.raises(HttpError, match="without a key"):
        Authorizer(Settings()).check_client(request)


def test_without_a_key_no_web_site_is_served(tmp_path, jpeg):
    with run_service(tmp_path, workers=1) as server, httpx.Client(base_url=server.url) as client:
        own, rebound = f"localhost:{server.port}", f"site.example:{server.port}"
        for headers in (
            {"Origin": "https://site.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": rebound},
            {"Host": rebound, "Origin": f"http://{rebound}", "Sec-Fetch-Site": "same-origin"},
            {"Host": "127.0.0.1.site.example"},
        ):
            replies = [client.post(path, content=jpeg, headers=headers) for path in GUARDED]
            replies += [
                client.post("/NotificationInfo/TollgateInfo", content=jpeg, headers=headers),
                client.put("/v1/cameras/a/frames", content=jpeg, headers=headers),
                client.get("/metrics", headers=headers),
            ]
            assert {reply.status_code for reply in replies} == {403}
        for headers in ({}, {"Host": "[::1]:80"}, {"Host": own, "Origin": f"http://{own}"}):
            assert client.post("/v1/locate", content=jpeg, headers=headers).status_code == 200


def test_only_the_compatible_routes_are_open_to_trusted_networks(tmp_path, jpeg):
    networks = {"trusted_networks": "127.0.0.2, 192.0.2.0/24", "proxy_networks": "127.0.0.3"}
    with run_service(tmp_path, workers=1, api_keys=KEY, **networks) as server:

        def served(source, headers=None, paths=("/v1/vision/detection",)):
            transport = httpx.HTTPTransport(local_address=source)
            with httpx.Client(base_url=server.url, headers=headers, transport=transport) as client:
                return {path for path in paths if client.post(path, content=jpeg).is_success}

        assert served("127.0.0.2", paths=GUARDED) == set(COMPATIBLE)
        assert served("127.0.0.2", {"Authorization": "Token a-placeholder"})
        assert not served("127.0.0.1")
        assert not served("127.0.0.2", {"Origin": server.url})  # a page in a browser

        inside, outside = "192.0.2.7", "198.51.100.7"
        assert served("127.0.0.3", {"X-Forwarded-For": inside})
        assert not served("127.0.0.3")
        assert not served("127.0.0.3", {"X-Forwarded-For": f"{inside}, {outside}"})
        assert not served("127.0.0.3", {"X-Forwarded-For": f"{outside}, {inside}"})
        assert not served("127.0.0.1", {"X-Forwarded-For": inside})
        for name in ("X-Forwarded-For", "X-Real-IP", "Forwarded"):  # a proxy that was not named
            assert not served("127.0.0.2", {name: outside})


def test_the_version_is_in_health_and_the_log(server, client):
    assert client.get("/healthz").json() == {"status": "ok", "version": __version__}
    assert __version__ in [line.get("version") for line in parse_json_lines(server.log.read_text())]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"workers": "many"}, "PLATE_LOCATOR_WORKERS"),
        ({"min_score": "7"}, "min_score"),
        ({"api_key": KEY}, "did you mean 'API_KEYS'"),
        ({"exclude": "[]"}, "not a setting"),
        ({"regions": "de,zz"}, "unknown region 'zz'"),
        ({"preset": "paper"}, "balanced, fast, thorough"),
        ({"models": "tests"}, "onnx"),
        ({"trusted_networks": "10.0.0.0/8"}, "API_KEYS"),
        ({"trusted_networks": "lan", "api_keys": KEY}, "TRUSTED_NETWORKS"),
        ({"api_keys": " , "}, "holds no key"),
        ({"profiles": "/no/such/folder"}, "PLATE_LOCATOR_PROFILES"),
        ({"webhook_url": f"http://127.0.0.1/{KEY}"}, "WEBHOOK_SECRET"),
        ({"api_keys": KEY, "admin_keys": f"a,{KEY}"}, "must not be an API key"),
        ({"database_url": f"mysql://user:{KEY}@127.0.0.1/site"}, "DATABASE_URL"),
        ({"mqtt_url": f"mqtt://user:12/{KEY}@127.0.0.1"}, "MQTT_URL"),
    ],
)
@pytest.mark.slow
def test_a_bad_setting_stops_start_up(settings, cause):
    done = run_cli("serve", settings=settings)
    assert done.returncode == 2
    assert cause in done.stderr
    assert KEY not in done.stderr


def test_workers_follow_affinity(tmp_path):
    with run_service(
        tmp_path,
        ("taskset", "-c", min(os.sched_getaffinity(0)), sys.executable, "-m", "app", "serve"),
    ) as server:
        assert len(get_workers(server)) == 1


def test_default_limits(client):
    assert code(client.post("/v1/locate", content=bytes(64_000_001))) == (413, "body_too_large")
    assert code(client.post("/v1/locate", content=(bytes(10**6) for _ in range(65)))) == (
        413,
        "body_too_large",
    )
    assert code(
        client.post("/v1/locate", content=encode(np.zeros((14_500, 14_500), np.uint8), ".png"))
    ) == (413, "image_too_large")
    assert code(client.post("/v1/locate/batch", files=[("a", b"1")] * 33)) == (
        413,
        "too_many_pictures",
    )
    assert code(client.post("/v1/cameras/a/frames", files=[("a", b"1")] * 65)) == (
        413,
        "too_many_parts",
    )


@pytest.mark.slow
def test_limits_of_time_memory_and_pixels(tmp_path, jpeg):
    limits = {
        "upload_seconds": 2,
        "max_body_bytes": 10**6,
        "max_buffered_bytes": 10**6,
        "max_decoding_pixels": 500_000,
    }
    with (
        run_service(tmp_path, workers=1, **limits) as server,
        socket.create_connection((server.host, server.port), 30) as slow,
    ):

        def post():
            return code(httpx.post(f"{server.url}/v1/locate", content=jpeg))

        slow.sendall(
            b"POST /v1/locate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n"
            + bytes(990_000)
        )
        wait_until(lambda: post() == (503, "overloaded"))
        assert slow.recv(1000).startswith(b"HTTP/1.1 408")
        assert post() == (429, "too_many_pixels")


def test_stalled_unauthenticated_uploads_block_no_other_client(tmp_path, jpeg):
    limits = {"max_body_bytes": 10**6, "max_buffered_bytes": 4 * 10**6, "upload_seconds": 600}
    with run_service(tmp_path, workers=1, api_keys=KEY, **limits) as server, ExitStack() as stack:
        strangers = [
            begin(stack, server, "/v1/vision/detection", bytes(999_000), 10**6) for _ in range(10)
        ]
        wait_until(lambda: measured(server, "requests_total", status="503") == 8)
        assert strangers[0].recv(100).startswith(b"HTTP/1.1 503")
        camera = httpx.post(f"{server.url}/v1/cameras/a/frames/{KEY}", content=jpeg)
        form = {"files": {"image": jpeg}, "data": {"api_key": KEY}}
        recorder = httpx.post(f"{server.url}/v1/vision/detection", **form)
        assert (camera.status_code, recorder.status_code) == (200, 200)


@pytest.mark.parametrize(
    ("limits", "left_open"),
    [
        ({"upload_seconds": 2}, 0),
        ({"upload_seconds": 600, "max_body_bytes": 10**7, "max_buffered_bytes": 10**7}, 1),
    ],
    ids=["in time", "in total"],
)
@pytest.mark.slow
def test_unread_replies_are_dropped(tmp_path, limits, left_open):
    noise = np.random.default_rng(0).integers(0, 256, (2000, 2000, 3), np.uint8)
    path, picture = "/v1/draw?format=png&min_size=500", encode(noise)
    with run_service(tmp_path, workers=1, **limits) as server, ExitStack() as stack:
        whole = httpx.post(server.url + path, content=picture, timeout=60).content
        assert len(whole) > 11_000_000  # more than the kernel's buffers take
        ports = set()
        for count in (2, 3, 4):
            ports.add(begin(stack, server, path, picture).getsockname()[1])
            wait_until(lambda n=count: measured(server, "requests_total", route="/v1/draw") == n)

        def still_open():
            held = psutil.Process(server.process.pid).net_connections()
            return sum(bool(each.raddr) and each.raddr.port in ports for each in held)

        wait_until(lambda: still_open() == left_open, 20)


def test_a_job_is_dropped_when_its_client_disconnects(tmp_path, jpeg):
    batch = json.dumps({"images": [base64.b64encode(jpeg).decode()] * 10}).encode()
    with run_service(tmp_path, workers=1) as server:
        (worker,) = get_workers(server)
        worker.suspend()
        with ExitStack() as stack:
            begin(stack, server, "/v1/locate/batch", batch)
            wait_until(lambda: measured(server, "step_seconds_count", step="queue") == 1)
            for path in ("/v1/locate", "/v1/redact", "/v1/vision/detection") * 3:
                begin(stack, server, path, jpeg)
            wait_until(lambda: measured(server, "queue_length") == 9)
        wait_until(lambda: measured(server, "requests_total", status="499") == 8)
        worker.resume()
        wait_until(lambda: measured(server, "requests_total", route="/v1/locate/batch"))
        with ThreadPoolExecutor(4) as pool:
            replies = pool.map(
                lambda _: httpx.post(f"{server.url}/v1/locate", content=jpeg), range(4)
            )
            assert {reply.status_code for reply in replies} == {200}
        assert measured(server, "pictures_total") == 2 + 4  # the worker had been sent two


@pytest.mark.parametrize(
    "sent", [b"", b"POST /v1/loc", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\nGE"]
)
@pytest.mark.slow
def test_an_idle_connection_is_closed(tmp_path, sent):
    with (
        run_service(tmp_path, workers=1, idle_seconds=1) as server,
        socket.create_connection((server.host, server.port), 30) as silent,
    ):
        silent.sendall(sent)
        assert silent.makefile("rb").read().count(b"200 OK") == sent.count(b"healthz")


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's struct tcp_info")
def test_a_small_reply_arrives_in_one_segment_so_a_kill_cannot_split_it(server):
    with socket.create_connection((server.host, server.port), 30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
        assert connection.makefile("rb").read().endswith(b"}")
        tcp_info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 156)
    assert int.from_bytes(tcp_info[152:], sys.byteorder) == 1  # tcpi_data_segs_in


def test_endless_headers_are_refused(server):
    with socket.create_connection((server.host, server.port), 30) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nA: " + b"a" * 70_000)
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


def test_overload_is_refused_at_once_and_sigterm_finishes_what_was_accepted(tmp_path, jpeg):
    with (
        run_service(tmp_path, workers=1, queue_per_worker=2) as server,
        ThreadPoolExecutor(3) as pool,
    ):

        def post():
            return httpx.post(f"{server.url}/v1/locate", content=jpeg, timeout=60)

        (worker,) = get_workers(server)
        worker.suspend()
        accepted = [pool.submit(post) for _ in range(3)]
        wait_until(lambda: sum_metric(httpx.get(f"{server.url}/metrics").text, "queue_length") == 2)
        refused = post()
        assert (*code(refused), refused.headers["retry-after"]) == (503, "overloaded", "1")
        assert [httpx.get(server.url + path).status_code for path in ("/healthz", "/readyz")] == [
            200,
            200,
        ]
        assert (
            httpx.post(f"{server.url}/v1/cameras/a/frames", content=b"<heartbeat/>").status_code
            == 200
        )

        for process in (server.process, worker):  # as systemd does, to the whole group
            process.send_signal(signal.SIGTERM)
        wait_until(lambda: "Waiting for connections" in server.log.read_text())
        worker.resume()
        assert [len(each.result().json()["plates"]) for each in accepted] == [2, 2, 2]
        server.process.wait(30)
        assert not worker.is_running()
    assert {line["level"] for line in parse_json_lines(server.log.read_text())} == {"info"}


@pytest.mark.slow
def test_dead_and_hung_workers_are_replaced(tmp_path, jpeg):
    with (
        run_service(tmp_path, workers=1, job_seconds=5) as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        get_workers(server)[0].suspend()
        in_flight = pool.submit(client.post, "/v1/locate", content=jpeg)
        wait_until(
            lambda: sum_metric(client.get("/metrics").text, "step_seconds_count", step="queue") == 1
        )
        get_workers(server)[0].kill()
        assert in_flight.result().status_code == 200

        get_workers(server)[0].suspend()
        assert code(client.post("/v1/locate", content=jpeg)) == (503, "worker_lost")
        assert client.post("/v1/locate", content=jpeg).status_code == 200
        assert sum_metric(client.get("/metrics").text, "worker_restarts_total") == 2

        (worker,) = get_workers(server)
        server.process.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_metrics_add_up_over_workers(client, jpeg):
    before = client.get("/metrics").text
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: client.post("/v1/locate", content=jpeg), range(30)))
    after = client.get("/metrics").text
    for name, labels, gain in [
        ("plates_total", {}, 60),
        ("requests_total", {"route": "/v1/locate", "status": "200"}, 30),
        ("step_seconds_count", {"step": "swarm"}, 30),
    ]:
        assert sum_metric(after, name, **labels) - sum_metric(before, name, **labels) == gain
