import json
import os
import shutil
import socket
import socketserver
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import kubernetes_validate
import pytest
import yaml

from app.api import errors
from app.settings import Settings
from tests.processes import (
    ROOT,
    build_environment,
    find_free_port,
    get_workers,
    is_listening,
    run_process,
    run_service,
    wait_until,
)
from tests.sites import open_site
from tests.support import KEY, require_programs, sum_metric

pytestmark = pytest.mark.slow


def load_compose_config(**settings):
    require_programs("docker-compose")
    command = ["docker-compose", "config", "--format", "json"]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT, env=build_environment(settings)
    )


def test_compose_is_valid_and_can_scale():
    services = json.loads(load_compose_config(api_keys=KEY).stdout)["services"]
    assert not {"ports", "container_name"} & set(services["locator"])
    assert all(
        each["read_only"] and each["mem_limit"] and each["restart"] for each in services.values()
    )
    names = {
        name.removeprefix("PLATE_LOCATOR_").lower() for name in services["locator"]["environment"]
    }
    assert names <= set(Settings.model_fields)


def test_compose_replicas_reach_a_persistent_database_by_socket(postgresql):
    services = json.loads(load_compose_config(api_keys=KEY).stdout)["services"]
    ours, its = (
        {each["source"]: each["target"] for each in services[name]["volumes"]}
        for name in ("locator", "database")
    )
    assert ours["unstored"] == "/data"
    assert its["record"] == "/var/lib/postgresql/data"
    assert services["database"]["network_mode"] == "none"
    url = services["locator"]["environment"]["PLATE_LOCATOR_DATABASE_URL"]
    with postgresql.database() as own:
        url = url.replace(f"host={ours['socket']}", f"host={postgresql.folder}")
        url = url.replace("/site?", f"/{own.rpartition('/')[2]}?port={postgresql.port}&")
        with open_site(database_url=url) as site:
            assert site.record_event("gate", "read", "AB123")["text"] == "AB123"


def test_compose_needs_a_key():
    assert "PLATE_LOCATOR_API_KEYS" in load_compose_config().stderr


def test_kubernetes_manifests_fit_the_schemas():
    manifests = list(yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text()))
    assert {"StatefulSet", "Service", "HorizontalPodAutoscaler"} <= {
        each["kind"] for each in manifests
    }
    for manifest in manifests:
        kubernetes_validate.validate(manifest, "1.37", strict=True)
    manifests[0]["spec"]["replicass"] = 2
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifests[0], "1.37", strict=True)


@contextmanager
def run_dns_server(addresses):
    """Answers as Docker's DNS does for a scaled service: one A record for each replica."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, connection = self.request
            records = [
                struct.pack(">HHHIH", 0xC00C, 1, 1, 600, 4) + socket.inet_aton(each)
                for each in addresses
            ]
            header = query[:2] + struct.pack(">5H", 0x8180, 1, len(records), 0, 0)
            connection.sendto(header + query[12:] + b"".join(records), self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@contextmanager
def run_nginx(directory, port, addresses):
    """The shipped configuration, before the replicas at `addresses`. Yields a client of it."""
    require_programs("nginx")
    front, configuration = find_free_port(), (ROOT / "deploy/nginx.conf").read_text()
    with run_dns_server(addresses) as dns_port:
        # Only addresses change. As root, nginx's workers would become a user with no way in here.
        for shipped, own in {
            "/tmp/": f"{directory}/",
            "127.0.0.11": f"127.0.0.1:{dns_port}",
            "locator:8000": f"locator:{port}",
            "listen 8080": f"listen 127.0.0.1:{front}",
        }.items():
            assert shipped in configuration
            configuration = configuration.replace(shipped, own)
        (directory / "nginx.conf").write_text(configuration)
        command = [shutil.which("nginx"), "-e", "stderr", "-c", directory / "nginx.conf"]
        command += ["-g", "daemon off;" + " user root;" * (os.geteuid() == 0)]
        with (
            run_process(command, directory / "nginx.log"),
            httpx.Client(base_url=f"http://127.0.0.1:{front}", timeout=60) as client,
        ):
            wait_until(lambda: is_listening(front) and client.get("/readyz").is_success)
            yield client


def read_metric(replica, name, **labels):
    return sum_metric(httpx.get(f"{replica.url}/metrics", auth=("", KEY)).text, name, **labels)


def test_nginx_retries_another_replica_after_503_and_keeps_both(tmp_path, jpeg):
    port, addresses = find_free_port(), ["127.0.0.2", "127.0.0.3"]
    settings = {"port": port, "api_keys": KEY, "workers": 1, "queue_per_worker": 0}
    with ExitStack() as stack:
        replicas = [
            stack.enter_context(run_service(tmp_path, host=h, **settings)) for h in addresses
        ]
        client = stack.enter_context(run_nginx(tmp_path, port, addresses))
        pool = stack.enter_context(ThreadPoolExecutor(2))

        def push_frame(base=""):
            return client.post(f"{base}/v1/cameras/gate/frames/{KEY}", content=jpeg)

        def fill_queue(replica):
            begun = read_metric(replica, "step_seconds_count", step="queue")
            (worker,) = get_workers(replica)
            worker.suspend()
            stack.callback(worker.resume)
            pool.submit(push_frame, replica.url)
            wait_until(lambda: read_metric(replica, "step_seconds_count", step="queue") > begun)

        fill_queue(replicas[0])
        assert [push_frame().status_code for _ in range(6)] == [200] * 6
        assert read_metric(replicas[0], "requests_total", status="503") > 0
        fill_queue(replicas[1])
        assert {push_frame().json()["error"]["code"] for _ in range(6)} == {"overloaded"}


def test_nginx_forwards_client_address_and_disconnects(tmp_path, jpeg):
    settings = {"trusted_networks": "127.0.0.5", "proxy_networks": "127.0.0.1"}
    with (
        run_service(tmp_path, api_keys=KEY, workers=1, **settings) as replica,
        run_nginx(tmp_path, replica.port, [replica.host]) as client,
    ):

        def get_request_id(offered):
            return client.get("/healthz", headers={"X-Request-ID": offered}).headers["x-request-id"]

        assert get_request_id("trace-me") == "trace-me"
        generated = get_request_id("not valid")
        wait_until(lambda: generated in (tmp_path / "nginx.log").read_text())
        assert "trace-me" in (tmp_path / "nginx.log").read_text()

        def request_without_key(source, **headers):
            with httpx.Client(transport=httpx.HTTPTransport(local_address=source)) as recorder:
                url = client.base_url.join("/v1/vision/custom/list")
                return recorder.post(url, headers=headers).status_code

        forged = {"X-Forwarded-For": "127.0.0.5"}
        assert [
            request_without_key("127.0.0.5"),
            request_without_key("127.0.0.6"),
            request_without_key("127.0.0.6", **forged),
        ] == [
            200,
            401,
            401,
        ]

        (worker,) = get_workers(replica)
        worker.suspend()
        with ExitStack() as stack:
            for count, path in enumerate([*["/v1/cameras/a/frames"] * 4, "/v1/locate"]):
                head = f"POST {path} HTTP/1.0\r\nAuthorization: Bearer {KEY}\r\n"
                head += f"Content-Length: {len(jpeg)}\r\n\r\n"
                connection = socket.create_connection(("127.0.0.1", client.base_url.port))
                stack.enter_context(connection).sendall(head.encode() + jpeg)
                wait_until(lambda n=count: read_metric(replica, "queue_length") == n)
        wait_until(lambda: read_metric(replica, "requests_total", status="499") == 1)
        worker.resume()
        wait_until(lambda: read_metric(replica, "pictures_total") == 4)


def test_nginx_finds_new_replicas_and_loses_no_request_when_one_dies(tmp_path, jpeg):
    port, addresses, log = find_free_port(), ["127.0.0.2"], tmp_path / "nginx.log"
    with ExitStack() as stack:
        first, second = (
            stack.enter_context(
                run_service(tmp_path, host=host, port=port, api_keys=KEY, workers=1)
            )
            for host in ("127.0.0.2", "127.0.0.3")
        )
        client = stack.enter_context(run_nginx(tmp_path, port, addresses))

        def push_frame(body=jpeg):
            return client.post(f"/v1/cameras/gate/frames/{KEY}", content=body)

        def count_requests(replica):
            return read_metric(replica, "pictures_total")

        wait_until(lambda: push_frame(jpeg + bytes(3_000_000)).status_code == 200)
        limit = Settings().max_body_bytes
        too_large = push_frame(bytes(limit + 1))
        assert too_large.json() == errors.create_too_large_error(limit).to_dict()
        assert too_large.headers["x-request-id"]
        addresses.append("127.0.0.3")  # docker compose up --scale locator=2
        wait_until(lambda: push_frame() and count_requests(second))

        before = count_requests(first)
        pool = stack.enter_context(ThreadPoolExecutor(8))
        replies = [pool.submit(push_frame) for _ in range(500)]
        wait_until(lambda: count_requests(first) > before + 20)
        first.process.kill()
        assert not replies[-1].done()
        assert [len(each.result().json()["plates"]) for each in replies] == [2] * 500

        second.process.kill()
        second.process.wait()
        assert (push_frame().status_code, push_frame().json()["error"]["code"]) == (
            503,
            "not_ready",
        )
    assert "502, 200" in log.read_text()
    assert KEY not in log.read_text()
