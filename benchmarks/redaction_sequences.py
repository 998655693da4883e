"""Video made by moving a camera over real images, and what redaction leaves legible in it."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plate_locator import Locator, Redactor
from plate_locator.detection.mask_filter import MASK_GREY
from plate_locator.imaging.arrays import Mask, Pixels
from plate_locator.imaging.boxes import (
    clip_boxes,
    compute_areas,
)
from tests.measures.sequences import FRAMES, SIZE_WH, Subject, crop_window, render_stills
from tests.video_files import read_video, write_video

from .redaction_images import COVERED, leaks_text


def _compute_masked_fraction(before: Pixels, after: Pixels) -> float:
    """The fraction of a frame that has rotated grey, by one pixel in 16."""
    return float((_is_grey(after[::4, ::4]) & ~_is_grey(before[::4, ::4])).mean())


def _is_grey(pixels: Pixels) -> Mask:
    return np.asarray((np.abs(pixels.astype(int) - MASK_GREY) <= 8).all(axis=2))


def measure_sequence(locator: Locator, sequence: tuple[str, Sequence[Subject]]) -> Counter[str]:
    frames = list(render_stills(*sequence, FRAMES, SIZE_WH))
    counts: Counter[str] = Counter()
    history = ""  # of the frames in which the plate is legible: covered or bare
    with tempfile.TemporaryDirectory() as directory:
        source, target = Path(directory, "in.mp4"), Path(directory, "out.mp4")
        write_video(source, (still.pixels for still in frames), SIZE_WH)
        Redactor(locator).video(source, target, jobs=1)
        for still, output in zip(frames, read_video(target), strict=True):
            counts["frames"] += 1
            counts["thousandths painted"] += round(
                1000 * _compute_masked_fraction(still.pixels, output)
            )
            if compute_areas(clip_boxes(still.box, SIZE_WH)) < 0.3 * compute_areas(still.box):
                continue
            if leaks_text(locator, still.pixels, still.box, still.text):
                history += (
                    "c" if _is_grey(crop_window(output, still.box)).mean() >= COVERED else "b"
                )
            counts["legible after"] += leaks_text(locator, output, still.box, still.text)
    counts["legible before"], counts["covered"] = len(history), history.count("c")
    counts["flickers"] = history.rstrip("b").count("cb")
    return counts
