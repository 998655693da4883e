"""A private authority, made with the commands of the manual page mosquitto-tls(7)."""

import subprocess
from contextlib import closing

import httpx
import pytest

from app.delivery.sinks.mqtt_connection import MqttConnection, Publication
from app.net.http_client import create_http_client
from app.net.tls import create_tls_context
from tests.processes import find_free_port
from tests.sites import run_mosquitto
from tests.support import make_certificate, require_programs, run_http_server


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Holds `ca.crt`, with no key usage extension, and `server.crt`, with no alternative name."""
    require_programs("openssl")
    directory = tmp_path_factory.mktemp("authority")
    for arguments in (
        "req -new -x509 -days 9 -extensions v3_ca -keyout ca.key -out ca.crt -nodes -subj /CN=Home",
        "genrsa -out server.key 2048",
        "req -out server.csr -key server.key -new -subj /CN=localhost",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 9",
    ):
        command = ["openssl", *arguments.split()]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return directory


def test_a_broker_signed_by_the_named_authority_is_trusted(directory, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(directory / "ca.crt"))
    settings = f"certfile {directory}/server.crt", f"keyfile {directory}/server.key"
    with (
        run_mosquitto(directory, port := find_free_port(), "allow_anonymous true", *settings),
        closing(
            MqttConnection(f"mqtts://localhost:{port}", Publication("will", ""), ["a"], print)
        ) as mqtt,
    ):
        assert mqtt.is_connected


def test_https_still_checks_the_authority_and_the_host_name(directory, monkeypatch, tmp_path):
    def get_status(url, authority):
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        with create_http_client(httpx.URL(url), create_tls_context(), 30) as client:
            return client.get(url).status_code

    with run_http_server(lambda handler: handler.reply(200), directory / "server.crt") as url:
        named_url = url.replace("127.0.0.1", "localhost")
        assert get_status(named_url, directory / "ca.crt") == 200
        with pytest.raises(httpx.ConnectError, match="IP address mismatch"):
            get_status(url, directory / "ca.crt")
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            get_status(named_url, make_certificate(tmp_path / "Home.pem"))
