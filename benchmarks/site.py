"""How soon `read` reaches a receiver, what pulling streams costs, and how long a takeover takes.

Needs ffmpeg and mediamtx. Run it as `python -m benchmarks.site`.
"""

import argparse
import json
import queue
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from plate_locator import encode
from plate_locator.synthetic.sequences import Gate, Visit
from tests.processes import find_free_port, run_process, run_service, wait_until
from tests.rtsp_camera import build_rtsp_url, run_rtsp_camera, write_h264

_SIZE_WH, _FPS = (1920, 1080), 25
_PASS_SECONDS = 4
_DECODE_ALONE = """
import os, sys
from app.c_libraries import configure_c_libraries
configure_c_libraries()
from app.sources.capture import open_capture
with open_capture(sys.argv[1]) as capture:
    capture.grab()
    os.write(1, b"+")
    while capture.grab():
        os.write(1, b".")
"""


class _FakePeers(ThreadingHTTPServer):
    """A webhook receiver, and an MJPEG camera that shows whatever it is told to."""

    def __init__(self, showing: bytes) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.showing = f"http://127.0.0.1:{self.server_port}", showing
        self.reads: queue.Queue[tuple[float, float]] = queue.Queue()
        """When the service took the frame that settled each, and when it came here."""


class _Handler(BaseHTTPRequestHandler):
    server: _FakePeers

    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if event["event"] == "read":
            self.server.reads.put((datetime.fromisoformat(event["time"]).timestamp(), time.time()))
        self.send_response(204)
        self.end_headers()

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            while True:
                jpeg = self.server.showing
                head = b"--frame\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                self.wfile.write(head + jpeg + b"\r\n")
                time.sleep(1 / _FPS)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def _run_site(directory: Path, **settings: Any) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    directory.mkdir()
    with (
        run_service(directory, workers=1, **settings) as server,
        httpx.Client(base_url=f"{server.url}/v1", timeout=60) as client,
    ):
        yield client, psutil.Process(server.process.pid)


def _wait_until_live(client: httpx.Client) -> None:
    def are_live() -> bool:
        cameras = client.get("/cameras").json()["cameras"]
        return all(each["status"]["state"] == "live" for each in cameras if each["url"])

    wait_until(are_live, 120)


def _measure_latency(directory: Path, gate: Gate) -> None:
    """Each car is fully visible in its first frame, so latency includes the idle interval."""
    cars = []
    for car in gate.cars:
        gate.draw_car(image := gate.empty.copy(), car, 0.3, 1)
        cars.append(encode(image))
    with _FakePeers(empty := encode(gate.empty)) as outside:
        threading.Thread(target=outside.serve_forever, daemon=True).start()
        with _run_site(directory, webhook_url=outside.url, webhook_secret="s") as (client, _):
            client.put("/cameras/pushed", json={})
            client.put("/cameras/pulled", json={"url": outside.url})
            client.post("/cameras/pushed/frames", content=empty)
            _wait_until_live(client)
            for camera in ("pushed", "pulled"):
                delays = []
                for number, jpeg in enumerate(cars):
                    time.sleep(0.5 + number / 40)  # so that cars come at every phase of a glance
                    began = time.time()
                    if camera == "pushed":
                        client.post("/cameras/pushed/frames", content=jpeg)
                    else:
                        outside.showing = jpeg
                    with suppress(queue.Empty):
                        taken, came = outside.reads.get(timeout=2)
                        delays.append((came - taken, came - began))
                    outside.showing = empty
                settled, shown = (
                    f"median {1000 * statistics.median(each):.0f} ms, most {1000 * max(each):.0f}"
                    for each in zip(*delays, strict=True)
                )
                print(
                    f"{camera}: {len(delays)} of {len(cars)} cars read; from the settling frame, "
                    f"{settled}; from first showing, {shown}"
                )
        outside.shutdown()


def _measure_cpu(groups: Sequence[Sequence[psutil.Process]], seconds: float) -> list[float]:
    """What each group of processes uses over the next `seconds`."""

    def read_cpu_seconds() -> list[float]:
        return [sum(sum(each.cpu_times()[:2]) for each in group) for group in groups]

    before = read_cpu_seconds()
    time.sleep(seconds)
    return [(end - start) / seconds for start, end in zip(before, read_cpu_seconds(), strict=True)]


def _write_video(video: Path, gate: Gate, seconds: float) -> None:
    passing = (scene.image for scene in gate.draw_video([Visit(0, 0)], _PASS_SECONDS, _FPS))
    road = cycle(
        [scene.image for scene in gate.draw_video([], 0.5, _FPS)]
    )  # each with its own noise
    write_h264(video, islice(chain(passing, road), round(seconds * _FPS)), _SIZE_WH, _FPS)


def _add_streams(client: httpx.Client, port: int, streams: int) -> None:
    for number in range(streams):
        client.put(f"/cameras/{number}", json={"url": build_rtsp_url(port)})
    _wait_until_live(client)


def _measure_cost(directory: Path, video: Path, streams: int, seconds: float) -> None:
    """Both run side by side on the same streams, for one whole loop of the video."""
    port = find_free_port()
    with run_rtsp_camera(video, port), _run_site(directory) as (client, main), ExitStack() as stack:
        _add_streams(client, port, streams)
        command = [sys.executable, "-c", _DECODE_ALONE, build_rtsp_url(port)]
        log = directory / "alone.log"
        pids = [stack.enter_context(run_process(command, log)).pid for _ in range(streams)]
        wait_until(lambda: log.read_text().count("+") == streams, 120)
        time.sleep(3)
        groups = [list(map(psutil.Process, pids)), [main], main.children(recursive=True)]
        before = log.stat().st_size
        alone, front, children = _measure_cpu(groups, seconds)
        fps = (log.stat().st_size - before) / seconds / streams
        reads = client.get("/events", params={"event": "read"}).json()["events"]
        memory = max(each.memory_info().rss for each in groups[2]) / 1e6
    print(
        f"{streams} streams, a car on each every {seconds:g} s: decoding alone {alone:.2f} cores, "
        f"the service {front + children:.2f} (main process {front:.2f}): "
        f"{(front + children) / alone:.2f} times; {memory:.0f} MB a stream; "
        f"{len({each['camera'] for each in reads})} cameras gave a `read`"
    )
    kept_up = "" if abs(fps / _FPS - 1) < 0.1 else ": the machine is too busy for a true figure"
    print(f"decoding alone ran at {fps:.1f} frames a second{kept_up}")


def _measure_takeover(directory: Path, video: Path, streams: int, database_url: str) -> None:
    """The replica that pulls every stream is killed just after it has renewed its leases."""
    port, first, second = find_free_port(), directory.with_suffix(".1"), directory.with_suffix(".2")

    def get_last_frames(client: httpx.Client) -> list[str]:
        return [each["status"]["last_frame"] for each in client.get("/cameras").json()["cameras"]]

    with (
        run_rtsp_camera(video, port),
        _run_site(first, database_url=database_url) as (client, pulling),
    ):
        _add_streams(client, port, streams)
        with _run_site(second, database_url=database_url) as (client, _):
            before = get_last_frames(client)
            wait_until(lambda: all(map(str.__ne__, get_last_frames(client), before, strict=True)))
            pulling.kill()
            killed, waits = time.time(), list[float]()
            while len(waits) < streams and time.time() < killed + 60:
                time.sleep(0.25)
                times = (
                    datetime.fromisoformat(each).timestamp() for each in get_last_frames(client)
                )
                waits += [time.time() - killed] * (sum(t > killed for t in times) - len(waits))
    print(
        f"takeover: {len(waits)} of {streams} streams gave frames again, the first after "
        f"{waits[0]:.1f} s and the last after {waits[-1]:.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=20, help="from one car to the next")
    parser.add_argument("--database-url", help="an empty PostgreSQL database, to time a takeover")
    args, gate = parser.parse_args(), Gate(np.random.default_rng(0), _SIZE_WH)
    with tempfile.TemporaryDirectory() as directory:
        _measure_latency(Path(directory, "latency"), gate)
        _write_video(video := Path(directory, "gate.mp4"), gate, args.seconds)
        _measure_cost(Path(directory, "cost"), video, args.streams, args.seconds)
        if args.database_url:
            _measure_takeover(Path(directory, "replica"), video, args.streams, args.database_url)


if __name__ == "__main__":
    main()
