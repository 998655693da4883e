"""Helpers that several test files share."""

import base64
import copy
import hashlib
import json
import os
import secrets
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from plate_locator.datasets.evaluation import get_detected_boxes
from plate_locator.imaging.boxes import compute_iou
from plate_locator.synthetic.sequences import Gate
from tests.processes import COMMAND, ROOT, build_environment

SAMPLES = ROOT / "test_images"
TWO_CARS = SAMPLES / "two-cars.jpg"
STORED_PROFILE = ROOT / "tests/plate_locator/profile-version-1.json"
PHOTOS = ROOT.parent / "shared" / "plates"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
KEY = "s3cret-key"
ADMIN_KEY = "s3cret-admin-key"


def skip_unless(available, what):
    """Skip without `what`, except in CI, which installs everything."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_programs(*names):
    for name in names:
        skip_unless(shutil.which(name), f"{name} on the PATH")


@cache
def _build_gate():
    return Gate(np.random.default_rng(0))


def make_gate():
    """The same gate and cars each time, with a random generator that no other test has advanced."""
    return copy.deepcopy(_build_gate())


def get_unprivileged_command():
    """`plate-locator`, subject to file permissions even when the tests run as root."""
    if os.geteuid() != 0:
        return COMMAND
    require_programs("setpriv")
    capabilities = "-dac_override,-dac_read_search"
    return "setpriv", f"--bounding-set={capabilities}", f"--inh-caps={capabilities}", *COMMAND


def run_cli(*args, settings=None, command=COMMAND, **options):
    return subprocess.run(
        [*command, *map(str, args)],
        **{"capture_output": True, "text": True, "timeout": 180, "cwd": ROOT, **options},
        env=build_environment(settings or {}),
    )


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_finds(result, boxes, minimum=0.5):
    """One found box for each of `boxes`, and no other."""
    overlaps = compute_iou(np.asarray(boxes, float).reshape(-1, 4), get_detected_boxes(result))
    assert overlaps.shape[0] == overlaps.shape[1]
    assert (overlaps.max(axis=1, initial=0) >= minimum).all()


def sum_metric(text, name, **labels):
    """The sum of a metric's samples that have these labels."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"plate_locator_{name}" and labels.items() <= sample.labels.items()
    )


def run_ffmpeg(*words):
    """Runs ffmpeg. A string among `words` is split at spaces, and a path is not."""
    require_programs("ffmpeg")
    arguments = [part for w in words for part in (w.split() if isinstance(w, str) else [w])]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments], check=True)
    return words[-1]


def make_certificate(path, *more):
    """A self-signed one that names no address, like a camera's. Its key is beside it, as .key."""
    require_programs("openssl")
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj"
    files = "-out", path, "-keyout", path.with_suffix(".key")
    subprocess.run(
        [*command.split(), f"/CN={path.stem}", *files, *more], check=True, capture_output=True
    )
    return path


class FakeAuthenticator:
    """The server's side of Basic, or of Digest (RFC 7616) with the algorithm that `scheme` names.

    It checks the password, the target and that no request is replayed. A nonce serves
    `nonce_uses` requests.
    """

    def __init__(self, scheme, user, password, nonce_uses=3):
        self._scheme, self._user, self._password = scheme, user, password
        self._nonce_uses = nonce_uses
        self._uses = {}

    def challenge(self):
        if self._scheme == "Basic":
            return 'Basic realm="camera"'
        self._uses[nonce := secrets.token_hex(8)] = 0
        return f'Digest realm="a, camera", nonce="{nonce}", qop="auth", algorithm={self._scheme}'

    def accepts(self, method, target, authorization):
        kind, _, proof = (authorization or "").partition(" ")
        if self._scheme == "Basic":
            expected = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
            return (kind, proof) == ("Basic", expected)
        given = parse_keqv_list(parse_http_list(proof)) if kind == "Digest" else {}
        if (nonce := given.get("nonce")) not in self._uses:
            return False
        self._uses[nonce] += 1

        def digest(*parts):
            name = self._scheme.replace("-", "").lower()
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        secret, count = digest(self._user, "a, camera", self._password), f"{self._uses[nonce]:08x}"
        expected = digest(secret, nonce, count, given["cnonce"], "auth", digest(method, target))
        return given["response"] == expected and self._uses[nonce] <= self._nonce_uses

    def admit_request(self, handler):
        """Whether an `run_http_server` request may pass. If not, it has been answered with 401."""
        if self.accepts(handler.command, handler.path, handler.headers["Authorization"]):
            return True
        handler.reply(401, WWW_Authenticate=self.challenge())
        return False


@contextmanager
def run_http_server(answer, certificate=None, port=0):
    """A server on loopback that hands each request's handler to `answer`. Yields its URL.

    With a `certificate` from `make_certificate`, it speaks TLS.
    """

    class Handler(BaseHTTPRequestHandler):
        do_GET = do_POST = answer

        def log_message(self, *args):
            pass

        def reply(self, status, body=b"", **headers):
            self.send_response(status)
            for name, value in {"Content_Length": len(body), **headers}.items():
                for each in value if isinstance(value, list) else [value]:
                    self.send_header(name.replace("_", "-"), each)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def run_webhook_receiver(statuses=(), lock=None, port=0):
    """A webhook receiver that answers `statuses` and then 200. Yields its URL and what it got."""
    received, answers = [], iter(statuses)

    def answer(handler):
        body = handler.rfile.read(int(handler.headers["Content-Length"]))
        if lock and not lock.admit_request(handler):
            return
        received.append((handler.headers, body))
        handler.reply(next(answers, 200))

    with run_http_server(answer, port=port) as url:
        yield url, received


def add_credentials(url, user, password):
    return url.replace("//", f"//{quote(user, safe='')}:{quote(password, safe='')}@", 1)


def send_mjpeg(handler, get_jpeg):
    """Answers an `run_http_server` request with 25 images a second, until the client hangs up."""
    handler.send_response(200)
    handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
    handler.end_headers()
    with suppress(OSError):
        for number in range(2000):
            data = get_jpeg(number)
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
            handler.wfile.write(head.encode() + data + b"\r\n")
            time.sleep(0.04)
