"""Requests that schemathesis makes from the service's own description, with each kind of key.

For a longer run, set GENERATED_REQUESTS to the number that each route is to get.
"""

import base64
import os
import re
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC
from itertools import count

import httpx
import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import CHECKS, load_all_checks

from plate_locator import encode
from tests.gates import render_cars
from tests.processes import run_service
from tests.support import ADMIN_KEY, KEY, run_http_server

REQUESTS = int(os.environ.get("GENERATED_REQUESTS", 10))
CONFORMANCE = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
RECORDERS = re.compile(r"/v1/(vision|image|plate-reader)/")
MOST_PULLS = REQUESTS // 5  # for each route, since each starts a process
TIMES = (st.dates() | st.datetimes(timezones=st.none() | st.just(UTC))).map(str)
TIME_FIELDS = {"since", "until", "exited", "valid_from", "valid_until"}


class Target:
    """A service with a small record, and a camera for it to pull."""

    def __init__(self, server, camera_url, picture):
        self.server, self._camera_url, self._picture = server, camera_url, picture
        self._pulls = defaultdict(count)
        self.schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
        self.schema.config.generation.update(with_security_parameters=False)
        self._known = {"camera": "gate", "name": "staff", "text": "AB123"}

    def fill(self, headers):
        text, jpeg = render_cars()[0]
        with httpx.Client(base_url=f"{self.server.url}/v1", headers=headers, timeout=60) as admin:
            admin.put("/cameras/gate", json={"role": "entry"}).raise_for_status()
            admin.put("/lists/staff", json={"plates": [{"text": text}]}).raise_for_status()
            admin.post("/cameras/gate/frames", content=jpeg).raise_for_status()
            (visit,) = admin.get("/visits").json()["visits"]
        self._known |= {"event": visit["id"], "visit": visit["id"]}

    def make_plausible(self, case, data):
        """With known ids, real times and a real picture, a request gets past the first checks."""
        for name in (case.path_parameters or {}).keys() & self._known.keys():
            case.path_parameters[name] = self._known[name]
        for fields in (each for each in (case.query, case.body) if isinstance(each, dict)):
            fields |= {name: data.draw(TIMES) for name in sorted(fields.keys() & TIME_FIELDS)}
        if case.media_type == "application/octet-stream":
            case.body = self._picture
        elif isinstance(case.body, dict) and "site" not in case.operation.tags:
            is_json = case.media_type == "application/json"
            picture = base64.b64encode(self._picture).decode() if is_json else self._picture
            for name in case.body.keys() & {"image", "images", "upload"}:
                case.body[name] = [picture] if name == "images" else picture

    def confine(self, case):
        """No generated URL reaches the service, which would connect to it."""
        if isinstance(case.body, dict) and "url" in case.body:
            scheme = "http" if next(self._pulls[case.operation.label]) < MOST_PULLS else "ftp"
            case.body["url"] = self._camera_url.replace("http", scheme)
        elif not isinstance(case.body, dict | list):
            hypothesis.assume("url" not in str(case.body))


@contextmanager
def target(folder, bgr, **settings):
    picture = encode(bgr[:96, :128])
    with (
        run_http_server(
            lambda handler: handler.reply(200, picture, Content_Type="image/jpeg")
        ) as url,
        run_service(folder, workers=1, **settings) as server,
    ):
        yield Target(server, url, picture)
    assert "Traceback" not in server.log.read_text()


def send_generated(target, key, is_refused, requests):
    """`is_refused` gives the status with which a route must turn this key away, if any."""
    load_all_checks()
    checks, headers = CHECKS.get_by_names(CONFORMANCE), key and {"Authorization": key}
    operations = [each.ok() for each in target.schema.get_all_operations()]
    assert len(operations) > 40
    for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

        @hypothesis.settings(
            max_examples=requests,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(cases, st.booleans(), st.data())
        def send(case, is_plausible, data):
            if is_plausible:
                target.make_plausible(case, data)
            target.confine(case)
            reply = case.call(base_url=target.server.url, headers=headers, timeout=120)
            case.validate_response(reply, checks=checks)
            if refusal := is_refused(case.operation):
                # A path that a generated id has spoilt leads nowhere, and a key may be in a body.
                unread = (400, 413) if RECORDERS.match(case.operation.path) else ()
                assert reply.status_code in (refusal, 404, 405, *unread), reply.text
                assert reply.status_code != 404 or "/docs lists" in reply.text
            else:
                assert reply.status_code not in (401, 403), reply.text

        send()


def needs_a_key(operation):
    return "security" in operation.definition.raw


@pytest.mark.slow
def test_with_an_admin_key_no_input_gives_a_500_or_an_undeclared_reply(tmp_path, bgr, storage):
    with target(tmp_path, bgr, api_keys=KEY, admin_keys=ADMIN_KEY, **storage) as run_service:
        run_service.fill({"Authorization": f"Bearer {ADMIN_KEY}"})
        send_generated(run_service, f"Bearer {ADMIN_KEY}", lambda _: None, REQUESTS)
    logged = set(re.findall(r'"route": "(/.*?)"', run_service.server.log.read_text()))
    assert logged >= {path for path in run_service.schema.raw_schema["paths"] if "/v1/" in path}


@pytest.mark.slow
@pytest.mark.parametrize("key", ["none", "wrong", "API", "trusted network", "none is set"])
def test_no_input_opens_a_route_that_the_key_does_not(tmp_path, bgr, key):
    settings = {} if key == "none is set" else {"api_keys": KEY, "admin_keys": ADMIN_KEY}
    settings |= {"trusted_networks": "127.0.0.1"} if key == "trusted network" else {}
    header = {"wrong": "Bearer wrong", "API": f"Token {KEY}"}.get(key)

    def is_refused(operation):
        if key == "none is set" or not needs_a_key(operation):
            return None
        if key == "API":
            return 403 if "site" in operation.tags else None
        return None if key == "trusted network" and RECORDERS.match(operation.path) else 401

    with target(tmp_path, bgr, **settings) as run_service:
        run_service.fill({"Authorization": f"Bearer {ADMIN_KEY}"})
        send_generated(run_service, header, is_refused, max(REQUESTS // 5, 1))
