import threading
from contextlib import closing

import pytest

from app.sources import live_reader
from app.sources.frames import Frame
from tests.rtsp_camera import PASSWORD
from tests.support import make_certificate


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "camera.pem")


@pytest.fixture
def attempt(monkeypatch):
    """Connects to a camera once. Returns `count` frames, or else the cause that was logged."""
    logged = []
    monkeypatch.setattr(
        live_reader, "log", lambda _level, _message, **fields: logged.append(fields)
    )

    def connect(url, count=1, certificate=None):
        stop = threading.Event()
        with closing(
            live_reader.read_live_frames(url, 25, stop, lambda _: stop.set(), certificate)
        ) as feed:
            frames = (each for each in feed if isinstance(each, Frame))
            taken = [frame for _, frame in zip(range(count), frames, strict=False)]
        assert PASSWORD not in str(logged)
        assert "127.0.0.1" not in str(logged)
        return taken if len(taken) == count else logged[-1]["reason"]

    return connect
