"""A real RTSP server on loopback, with a camera behind it, for benchmarks and tests."""

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from plate_locator.imaging.arrays import Pixels
from tests.processes import is_listening, run_process, wait_until

USER, PASSWORD = "viewer", "hunter2secret"
_CONFIGURATION = """
rtspAddress: 127.0.0.1:{port}
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - user: {user}
    pass: {password}
    permissions: [{{action: read}}]
  - user: any
    permissions: [{{action: publish}}, {{action: read, path: open}}]
paths:
  {path}:
  idle:
"""
_PLAY = "ffmpeg -nostdin -v error -re -stream_loop -1 -i"


def write_h264(path: Path, frames: Iterable[Pixels], size_wh: tuple[int, int], fps: int) -> None:
    """As a camera encodes: 4 Mbit/s at most, a key frame a second, and no B-frames."""
    source = f"-f rawvideo -pix_fmt bgr24 -s {size_wh[0]}x{size_wh[1]} -r {fps} -i -"
    codec = f"-c:v libx264 -preset veryfast -maxrate 4M -bufsize 4M -g {fps} -bf 0 -pix_fmt yuv420p"
    command = ["ffmpeg", "-v", "error", "-y", *source.split(), *codec.split(), str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        for frame in frames:
            encoder.stdin.write(frame.tobytes())


def build_rtsp_url(port: int) -> str:
    return f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{port}/gate"


@contextmanager
def run_rtsp_camera(
    video: Path, port: int, settings: Sequence[str] = ("rtspTransports: [tcp]",), path: str = "gate"
) -> Iterator[None]:
    """Plays `video` in a loop, in real time, by default at `rtsp_url(port)`.

    Args:
        settings: More lines for mediamtx's configuration.
        path: Only `open` can be read with no password. Nothing plays at `idle`.
    """
    configuration, log = video.with_name("mediamtx.yml"), video.with_name(f"rtsp-{port}.log")
    text = _CONFIGURATION.format(port=port, user=USER, password=PASSWORD, path=path)
    configuration.write_text(text + "\n".join(settings))
    play = *_PLAY.split(), video, "-c", "copy", "-f", "rtsp", f"rtsp://127.0.0.1:{port}/{path}"
    with run_process(["mediamtx", configuration], log, cwd=video.parent):
        wait_until(lambda: is_listening(port))
        with run_process(play, log):
            wait_until(lambda: "is publishing" in log.read_text())
            yield
