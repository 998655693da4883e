"""Frames to time, and ways to time them."""

import multiprocessing
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from app.cli.input_discovery import find_images
from plate_locator import Picture
from plate_locator.imaging.arrays import Pixels

SIZES = {"640×300": (640, 300), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}


def load_directory_frames(directory: Path, size_wh: tuple[int, int], count: int) -> list[Pixels]:
    return load_frames([each.path for each in find_images([directory]).inputs], size_wh, count)


def load_frames(paths: Sequence[Path], size_wh: tuple[int, int], count: int) -> list[Pixels]:
    """Images from all through the list, scaled to cover a frame of that size and cut to it."""
    frames = []
    for index in np.linspace(0, len(paths) - 1, min(count, len(paths))).astype(int):
        pixels = Picture(paths[index]).bgr()
        scale = max(size_wh[0] / pixels.shape[1], size_wh[1] / pixels.shape[0]) * 1.001
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        top, left = (pixels.shape[0] - size_wh[1]) // 2, (pixels.shape[1] - size_wh[0]) // 2
        frames.append(pixels[top : top + size_wh[1], left : left + size_wh[0]].copy())
    return frames


def encode_jpeg(frame: Pixels) -> bytes:
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def measure_mean_ms(
    contenders: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any], rounds: int = 5
) -> dict[str, float]:
    """The mean over inputs of each one's median time. Contenders take turns on every input."""
    times = np.empty((rounds + 1, len(inputs), len(contenders)))
    calls = list(contenders.values())
    rng = np.random.default_rng(0)
    for turn, index in np.ndindex(times.shape[:2]):
        for which in rng.permutation(len(calls)):  # the first to touch a frame pays for the cache
            started = time.perf_counter()
            calls[which](inputs[index])
            times[turn, index, which] = time.perf_counter() - started
    return dict(
        zip(contenders, (1000 * np.median(times[1:], axis=0).mean(axis=0)).tolist(), strict=True)
    )


def read_status_mb(field: str, pid: int | str = "self") -> float:
    """A memory figure from Linux's /proc, such as VmHWM, the peak resident size."""
    match = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert match
    return int(match[1]) * 1024 / 1e6


def _run_and_read_peak(task: Callable[..., object], *args: Any) -> float:
    task(*args)
    return read_status_mb("VmHWM")


def measure_peak_mb(task: Callable[..., object], *args: Any) -> float:
    """The peak resident size of a new process that runs `task`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_and_read_peak, task, *args).result()
