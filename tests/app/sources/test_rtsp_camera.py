"""Against mediamtx, with ffmpeg playing the camera behind it."""

import hashlib
import re

import pytest

from app.net.errors import RemoteError
from app.sources import rtsp_camera
from app.sources.rtsp_messages import Splitter
from tests.processes import find_free_port
from tests.rtsp_camera import PASSWORD, USER
from tests.rtsp_servers import build_stream_url, get_udp_settings, run_mediamtx, run_rtsp_proxy
from tests.support import FakeAuthenticator, add_credentials, make_certificate


@pytest.fixture(scope="module")
def ports(tmp_path_factory, certificate):
    """One server's ports for rtsp and rtsps."""
    tls_port = find_free_port()
    settings = [
        "rtspTransports: [tcp]",
        "rtspEncryption: optional",
        f"rtspsAddress: 127.0.0.1:{tls_port}",
        f"rtspServerCert: {certificate}",
        f"rtspServerKey: {certificate.with_suffix('.key')}",
    ]
    with run_mediamtx(tmp_path_factory.mktemp("rtsp"), settings) as port:
        yield port, tls_port


@pytest.fixture(scope="module")
def open_port(tmp_path_factory):
    """Of a server whose path `open` needs no password."""
    with run_mediamtx(tmp_path_factory.mktemp("open"), ["rtspTransports: [tcp]"], "open") as port:
        yield port


def are_pictures(frames):
    assert not isinstance(frames, str), frames
    return all(frame.pixels.shape == (180, 320, 3) and frame.pixels.std() > 30 for frame in frames)


def test_a_stream_and_each_cause_of_none(attempt, ports):
    port, tls_port = ports
    assert are_pictures(attempt(build_stream_url(port, path="gate?channel=1"), count=3))
    assert "password is wrong" in attempt(build_stream_url(port, password="hunter3"))
    assert "nothing at this path" in attempt(build_stream_url(port, path="idle"))
    assert "path may be wrong" in attempt(build_stream_url(port, path="no-such"))
    assert "or rtsps://?" in attempt(build_stream_url(tls_port))


def test_a_self_signed_camera(attempt, ports, certificate, tmp_path):
    url = build_stream_url(ports[1], "rtsps")
    assert re.search("not trusted .self.signed.*--trust-certificate", attempt(url))
    assert are_pictures(attempt(url, count=3, certificate=certificate))
    assert "not trusted" in attempt(url, certificate=make_certificate(tmp_path / "camera.pem"))


def test_digest_from_a_camera_that_streams_only_over_udp(attempt, tmp_path):
    settings = ["rtspAuthMethods: [digest]", *get_udp_settings()]
    with run_mediamtx(tmp_path, settings) as port:
        assert are_pictures(attempt(build_stream_url(port), count=3))


def test_sha_256_digest_with_nonces_that_expire(attempt, open_port):
    """mediamtx offers only MD5, so the check is made in front of it."""
    lock = FakeAuthenticator("SHA-256", USER, PASSWORD, nonce_uses=2)

    def refuse(*request):
        if not lock.accepts(*request):
            return f"401 Unauthorized\r\nWWW-Authenticate: {lock.challenge()}"

    with run_rtsp_proxy(refuse, open_port) as port:
        assert are_pictures(attempt(build_stream_url(port, path="open"), count=3))
        assert "password is wrong" in attempt(
            build_stream_url(port, path="open", password="hunter3")
        )


def get_md5(*parts):
    return hashlib.md5(":".join(parts).encode()).hexdigest()


@pytest.mark.parametrize(
    ("challenge", "echoed"),
    [
        ('Digest realm="{realm}", nonce="n1"', {}),
        ('digest Realm="{realm}",NONCE="n1"', {}),
        ('Digest realm = "{realm}" , nonce = "n1", qop = ""', {}),
        ('Digest realm="{realm}", nonce="n1", opaque="", stale="FALSE"', {"opaque": ""}),
        ('Digest realm="{realm}", nonce="n1", Opaque="a, b"', {"opaque": "a, b"}),
        ('Digest realm="{realm}", nonce="n1", algorithm=md5', {"algorithm": "md5"}),
    ],
)
def test_digest_reply_has_only_quoted_parameters_as_live555_requires(
    attempt, open_port, challenge, echoed
):
    user, realm, authorizations = "wächter", "Kamera Süd", []

    def refuse(method, target, authorization):
        authorizations.append(authorization)
        response = get_md5(get_md5(user, realm, PASSWORD), "n1", get_md5(method, target))
        expected = {"username": user, "realm": realm, "nonce": "n1", "uri": target}
        expected |= {"response": response, **echoed}
        if authorization != "Digest " + ", ".join(f'{k}="{v}"' for k, v in expected.items()):
            return f"401 Unauthorized\r\nWWW-Authenticate: {challenge.format(realm=realm)}"

    with run_rtsp_proxy(refuse, open_port) as port:
        assert are_pictures(
            attempt(add_credentials(f"rtsp://127.0.0.1:{port}/open", user, PASSWORD))
        )
    assert len(authorizations) == len(set(authorizations))  # no request was challenged again


def test_a_redirect_is_not_followed(attempt, ports):
    with run_rtsp_proxy(lambda *_: f"302 Moved\r\nLocation: {build_stream_url(ports[0])}") as port:
        assert "redirects are not followed" in attempt(build_stream_url(port))


def test_the_relay_serves_only_ffmpeg(attempt, monkeypatch):
    asked, open_capture = [], rtsp_camera.open_capture
    monkeypatch.setattr(
        rtsp_camera,
        "open_capture",
        lambda url, *rest, **more: open_capture(url[:-5], *rest, **more),
    )
    with run_rtsp_proxy(lambda *request: asked.append(request) or "200 OK") as port:
        assert "another program" in attempt(build_stream_url(port))
    assert asked == []


@pytest.mark.parametrize("chunk_bytes", [1, 5, 1000])
def test_messages_and_packets_are_told_apart_however_they_arrive(chunk_bytes):
    reply = b"RTSP/1.0 200 OK\r\nCSeq: 1\r\nContent-Length: 3\r\n\r\n$ab"
    stream = b"$\0\0\x08RTSP\r\n\r\n" + reply + b"\r\n$\1\0\0" + reply
    splitter = Splitter()
    chunks = (stream[at : at + chunk_bytes] for at in range(0, len(stream), chunk_bytes))
    parts = [part for chunk in chunks for part in splitter.feed(chunk)]
    assert b"".join(map(bytes, parts)) == stream
    assert [part.body for part in parts if not isinstance(part, bytes)] == [b"$ab"] * 2


def test_an_endless_message_is_refused():
    with pytest.raises(RemoteError, match="does not speak RTSP"):
        Splitter().feed(b"RTSP/1.0 200 OK\r\nContent-Length: 9999999\r\n\r\n" + bytes(1_000_000))
