"""Times every feature through the library, the command line and HTTP, and at ten times the size."""

import argparse
import itertools
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from plate_locator import Locator, Picture, Redactor, crops, draw, encode
from plate_locator.synthetic.sequences import Gate, Visit
from plate_locator.visualization.trace_figure import draw_figure
from tests.processes import COMMAND, ROOT, find_free_port, run_process, run_service
from tests.rtsp_camera import build_rtsp_url, run_rtsp_camera, write_h264

from .measurement import SIZES, encode_jpeg, load_directory_frames, measure_mean_ms
from .tables import print_table

_CLIP_SECONDS = 20


def _measure_command(*args: object) -> tuple[float, int]:
    """Seconds, and the peak MB of the command's own process."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([*COMMAND, *map(str, args)], stdout=subprocess.DEVNULL, cwd=ROOT) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"plate-locator {args[0]} failed")
    return time.perf_counter() - started, round(peak / 1e6)


def _measure_single_images(images: Path, scratch: Path) -> None:
    locator = Locator()
    library: dict[str, Callable[[Picture], Any]] = {
        "locate": locator.locate,
        "read": partial(locator.locate, read=True),
        "draw": lambda picture: encode(draw(picture, locator.locate(picture))),
        "crop": lambda picture: [
            encode(each, ".png") for each in crops(picture, locator.locate(picture))
        ],
        "redact": Redactor(locator).file,
        "explain": lambda picture: encode(draw_figure(picture, locator.explain(picture)), ".png"),
    }
    rows = []
    with run_service(scratch) as server, httpx.Client(base_url=server.url) as client:
        for (name, feature), label in itertools.product(library.items(), ("720p", "4K")):
            jpegs = list(map(encode_jpeg, load_directory_frames(images, SIZES[label], 8)))
            route = "/v1/" + {"crop": "crops", "read": "locate?read=true"}.get(name, name)
            calls = {
                "library": lambda jpeg, feature=feature: feature(Picture(jpeg)),
                "HTTP": lambda jpeg, route=route: client.post(
                    route, content=jpeg
                ).raise_for_status(),
            }
            ms = measure_mean_ms(calls, jpegs, 3)
            (scratch / "one.jpg").write_bytes(jpegs[0])
            writing = name, "--out", scratch / "out", "--overwrite"
            words = {"locate": ("locate",), "read": ("locate", "--read")}.get(name, writing)
            seconds = min(_measure_command(*words, scratch / "one.jpg")[0] for _ in range(3))
            rows.append([name, label, ms["library"], ms["HTTP"], round(1000 * seconds)])
    print_table(["one JPEG", "size", "library, ms", "HTTP, ms", "command line, ms"], rows)


def _fill_directory(jpegs: list[bytes], count: int, directory: Path) -> Path:
    directory.mkdir()
    for number in range(count):
        path = directory / f"{number:05}.jpg"
        if number < len(jpegs):
            path.write_bytes(jpegs[number])
        else:
            path.hardlink_to(directory / f"{number % len(jpegs):05}.jpg")
    return directory


def _measure_large_jobs(images: Path, scratch: Path, gate: Gate, video: Path) -> None:
    """Each at a usual size, and at ten times that."""
    samples = list(map(encode_jpeg, load_directory_frames(images, SIZES["720p"], 200)))
    snapshots = [encode_jpeg(gate.draw_snapshot().image) for _ in range(300)]
    jobs: dict[str, tuple[object, ...]] = {}
    for count in (500, 5000):
        directory = _fill_directory(samples, count, scratch / f"locate-{count}")
        jobs[f"locate --read, {count} files"] = "locate", "--read", directory
    for count in (20, 200):
        directory = _fill_directory(samples, count, scratch / f"redact-{count}")
        jobs[f"redact, {count} files"] = "redact", directory, "--out", f"{directory}-out"
    for count in (300, 3000):
        directory = _fill_directory(snapshots, count, scratch / f"calibrate-{count}")
        jobs[f"calibrate, {count} frames"] = "calibrate", directory, "--out", f"{directory}.json"
    for times in (2, 20):
        longer, loop = scratch / f"{times}.mp4", f"ffmpeg -v error -stream_loop {times - 1} -i"
        subprocess.run([*loop.split(), video, "-c", "copy", longer], check=True)
        jobs[f"watch --read, {times * _CLIP_SECONDS} s of video"] = "watch", "--read", longer
    rows = [[name, *_measure_command(*words)] for name, words in jobs.items()]
    print_table(["720p job, all cores", "seconds", "peak MB of the main process"], rows)


def _measure_live_stream(video: Path) -> None:
    port = find_free_port()
    with (
        run_rtsp_camera(video, port),
        run_process(
            [*COMMAND, "watch", build_rtsp_url(port)], video.with_name("watch.log")
        ) as stopwatch,
    ):
        time.sleep(5)
        percent = psutil.Process(stopwatch.pid).cpu_percent(interval=20)
        print(
            f"watch on live 720p H.264 at 25 fps, with constant traffic: {percent:.1f}% of one core"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of ordinary photographs")
    images = parser.parse_args().images
    with tempfile.TemporaryDirectory() as directory:
        scratch, gate = Path(directory), Gate(np.random.default_rng(0))
        _measure_single_images(images, scratch)
        visits = [Visit(2.5 * number, number % 2, waits=0.2) for number in range(8)]
        write_h264(
            video := scratch / "gate.mp4",
            (s.image for s in gate.draw_video(visits, _CLIP_SECONDS, 25)),
            SIZES["720p"],
            25,
        )
        _measure_live_stream(video)
        _measure_large_jobs(images, scratch, gate, video)


if __name__ == "__main__":
    main()
