import logging
import re
import socket
import ssl
import subprocess
import threading

import numpy as np
import pytest

from app.sources.frames import Frame, IdleTick, SourceError
from app.sources.live_reader import read_live_frames
from plate_locator import OptionError, encode
from tests.processes import find_free_port, wait_until
from tests.rtsp_camera import PASSWORD, USER
from tests.support import (
    FakeAuthenticator,
    add_credentials,
    make_certificate,
    run_http_server,
    send_mjpeg,
)

GREY = encode(np.full((48, 64), 90, np.uint8))


def snapshot(handler):
    handler.reply(200, GREY, Content_Type="image/jpeg")


def mjpeg(handler):
    send_mjpeg(handler, lambda _: GREY)


def are_grey(frames):
    assert not isinstance(frames, str), frames
    return all(each.pixels.shape == (48, 64, 3) and (each.pixels == 90).all() for each in frames)


@pytest.mark.parametrize("camera", [snapshot, mjpeg])
@pytest.mark.parametrize("scheme", ["Basic", "MD5", "SHA-256"])
def test_a_password(attempt, caplog, camera, scheme):
    caplog.set_level(logging.DEBUG)
    lock = FakeAuthenticator(scheme, USER, password := f"{PASSWORD}@/#?ü")
    with run_http_server(lambda handler: lock.admit_request(handler) and camera(handler)) as url:
        url += "/picture?channel=1"
        assert are_grey(attempt(add_credentials(url, USER, password), count=5))
        assert "password is wrong" in attempt(add_credentials(url, USER, PASSWORD))
        assert "password is wrong or missing" in attempt(url)
    assert "channel=1" not in caplog.text


@pytest.mark.parametrize("join", [list, ", ".join], ids=["headers", "one header"])
def test_of_several_challenges_a_known_digest_is_answered(attempt, join):
    lock, sent = FakeAuthenticator("SHA-256", USER, PASSWORD), []

    def answer(handler):
        sent.append(authorization := handler.headers["Authorization"])
        if lock.accepts("GET", handler.path, authorization):
            return snapshot(handler)
        unknown = 'Digest realm="a", nonce="1", algorithm=SHA-512-256'
        offers = ["Negotiate", 'Basic realm="a, Digest b"', unknown, lock.challenge()]
        handler.reply(401, WWW_Authenticate=join(offers))

    with run_http_server(answer) as url:
        assert are_grey(attempt(add_credentials(url, USER, PASSWORD)))
    assert sent[0] is None
    assert all(each.startswith("Digest") for each in sent[1:])


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (404, {}, "nothing at this path"),
        (403, {}, "not allowed"),
        (503, {}, "HTTP 503"),
        (302, {"Location": "/picture"}, "redirects are not followed"),
        (401, {"WWW_Authenticate": "NTLM"}, "authentication other than Basic"),
        (200, {"Content_Type": "text/html"}, "a web page"),
    ],
)
def test_each_refusal_has_its_own_cause(attempt, status, headers, cause):
    def answer(handler):
        if handler.path == "/picture":
            return snapshot(handler)
        handler.reply(status, b"<html>", **headers)

    with run_http_server(answer) as url:
        assert cause in attempt(add_credentials(url, USER, PASSWORD))


@pytest.mark.parametrize("scheme", ["http", "https", "rtsp", "rtsps"])
def test_a_closed_port_and_an_unknown_host(attempt, monkeypatch, scheme):
    url = f"{scheme}://{USER}:{PASSWORD}@127.0.0.1:{find_free_port()}/"
    assert "Connection refused" in attempt(url)

    def know_no_name(*_):  # so that the test asks no name server
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", know_no_name)
    assert "host name is unknown" in attempt(url)


def test_the_wrong_protocol_for_the_port(attempt):
    with run_http_server(snapshot) as url:
        assert "does this port speak TLS" in attempt(url.replace("http", "https"))
        assert "is this an RTSP port" in attempt(url.replace("http", "rtsp"))


def test_http_digest_echoes_an_empty_opaque_and_an_unquoted_algorithm(attempt):
    lock, authorizations = FakeAuthenticator("SHA-256", USER, PASSWORD), []

    def answer(handler):
        if lock.accepts("GET", handler.path, handler.headers["Authorization"]):
            authorizations.append(handler.headers["Authorization"])
            return snapshot(handler)
        challenge = lock.challenge().replace("realm=", "Realm = ")
        handler.reply(401, WWW_Authenticate=f'{challenge}, opaque=""')

    with run_http_server(answer) as url:
        assert are_grey(attempt(add_credentials(url, USER, PASSWORD), count=2))
    assert all(', algorithm=SHA-256, opaque="", ' in each for each in authorizations)


@pytest.mark.parametrize("scheme", ["http", "https", "rtsp", "rtsps"])
def test_a_camera_that_stays_silent(attempt, monkeypatch, scheme):
    for module in ("http_camera", "rtsp_camera", "capture"):
        monkeypatch.setattr(f"app.sources.{module}.TIMEOUT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cause = attempt(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}")
    assert "does not answer in time" in cause
    assert ("TLS" in cause) == scheme.endswith("s")


def test_no_proxy_is_used(attempt, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{find_free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with run_http_server(snapshot) as url:
        assert are_grey(attempt(url))


@pytest.mark.parametrize("camera", [snapshot, mjpeg])
def test_a_self_signed_camera_is_trusted_by_following_the_advice(
    attempt, certificate, tmp_path, camera
):
    with run_http_server(camera, certificate) as url:
        advice = attempt(url)
        assert re.search("certificate is not trusted .self.signed", advice)
        command = advice.split("`")[1].replace("HOST:PORT", url.removeprefix("https://"))
        subprocess.run(command, shell=True, check=True, cwd=tmp_path, capture_output=True)
        assert are_grey(attempt(url, certificate=tmp_path / "camera.pem"))
        namesake = make_certificate(tmp_path / "camera.pem")
        assert "not trusted" in attempt(url, certificate=namesake)


def test_trusting_a_chain_does_not_trust_its_authority(attempt, tmp_path):
    maker = make_certificate(tmp_path / "maker.pem")
    signing = "-CA", maker, "-CAkey", maker.with_suffix(".key")
    ours, others = (make_certificate(tmp_path / name, *signing) for name in ("a.pem", "b.pem"))
    (chain := tmp_path / "chain.pem").write_text(ours.read_text() + maker.read_text())
    with run_http_server(snapshot, ours) as url:
        assert are_grey(attempt(url, certificate=chain))
    with run_http_server(snapshot, others) as url:
        assert "not trusted" in attempt(url, certificate=chain)


def test_an_expired_certificate_in_der_form(attempt, tmp_path):
    expired = make_certificate(tmp_path / "expired.pem")
    key = expired.with_suffix(".key")
    command = "openssl", "x509", "-in", expired, "-signkey", key, "-days", "0"
    expired.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    check = "openssl", "verify", "-CAfile", expired, expired
    wait_until(lambda: subprocess.run(check, capture_output=True).returncode)
    (der := tmp_path / "camera.cer").write_bytes(ssl.PEM_cert_to_DER_cert(expired.read_text()))
    with run_http_server(snapshot, expired) as url:
        assert are_grey(attempt(url, certificate=der))


def test_a_certificate_that_cannot_be_used_is_refused_at_once(attempt, certificate, tmp_path):
    (empty := tmp_path / "empty.pem").touch()
    for scheme, file, cause in [
        ("https", tmp_path / "missing.pem", "cannot read"),
        ("https", empty, "holds no certificate"),
        ("rtsps", certificate.with_suffix(".key"), "holds no certificate"),
        ("rtsp", certificate, "is for an rtsps://"),
    ]:
        with pytest.raises(OptionError, match=cause):
            attempt(f"{scheme}://127.0.0.1:{find_free_port()}", certificate=file)


@pytest.mark.parametrize("rest", [f"a:{PASSWORD}#1@127.0.0.1", "127.0.0.1:99999", "/picture"])
def test_a_url_that_can_never_work_is_refused_at_once(attempt, rest):
    with pytest.raises(SourceError, match="no valid host and port") as refusal:
        attempt(f"http://{rest}")
    assert PASSWORD not in str(refusal.value)


def test_a_damaged_image_does_not_end_the_stream(attempt):
    pictures = [GREY, GREY[:2] + b"\xff\xfe\0\2" + GREY[-2:]]
    with run_http_server(lambda handler: send_mjpeg(handler, lambda n: pictures[n % 2])) as url:
        assert are_grey(attempt(url, count=4))


@pytest.mark.parametrize("kind", ["application/vnd.apple.mpegurl", "video/mp4"])
def test_a_playlist_or_a_video_file_is_refused(attempt, kind):
    with run_http_server(lambda handler: handler.reply(200, b"#EXTM3U", Content_Type=kind)) as url:
        assert "use the camera's RTSP" in attempt(url)


def pixels_from(frames):
    return next(each.pixels for each in frames if isinstance(each, Frame))


def test_idle_ticks_are_yielded_while_a_camera_sends_nothing():
    with run_http_server(lambda handler: handler.reply(503)) as url:
        frames = read_live_frames(url, 25, threading.Event(), lambda _: None)
        first, second = next(frames), next(frames)
        frames.close()
    assert isinstance(first, IdleTick)
    assert 0 < first.seconds < second.seconds


def test_a_slow_reader_gets_the_newest_frame():
    sent, stop = [0], threading.Event()

    def picture_at(number):
        sent[0] = number
        return encode(np.full((240, 320), min(255, number), np.uint8))

    with run_http_server(lambda handler: send_mjpeg(handler, picture_at)) as url:
        frames = read_live_frames(url, 25, stop, lambda _: None)
        first = pixels_from(frames).mean()
        wait_until(lambda: sent[0] > first + 40)
        assert pixels_from(frames).mean() > first + 20
        frames.close()
