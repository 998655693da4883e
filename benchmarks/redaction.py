"""Redaction: what stays legible in images and video, what is needlessly painted, and the cost."""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from plate_locator import Locator, Picture, Redactor
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.labels import LabelledImage
from plate_locator.extras import import_extra
from plate_locator.imaging.arrays import Pixels
from plate_locator.parallel import map_parallel
from plate_locator.redaction.video.writer import choose_encoder
from tests.measures.sequences import GRAIN, KINDS, Subject, render_stills
from tests.video_files import FPS, write_video

from . import redaction_images as pictures
from . import redaction_sequences as sequences
from .measurement import SIZES, measure_peak_mb
from .tables import print_table

_PARTS = ("pictures", "sequences", "time", "memory")
_SEQUENCES_A_KIND = 8
_SHOT_FRAMES = 60


def _format_fraction(counts: Counter[str], part: str, whole: str) -> str:
    return f"{counts[part]} of {counts[whole]} ({100 * counts[part] / max(1, counts[whole]):.1f}%)"


def _report_images(locator: Locator, sets: dict[str, list[LabelledImage]]) -> None:
    plates: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    empty: dict[str, Counter[str]] = defaultdict(Counter)
    for name, images in sets.items():
        measured = map_parallel(partial(pictures.measure_image, locator), images, fork=True)
        for image, turns in zip(images, measured, strict=True):
            for degrees, counts in turns.items():
                (plates[name, degrees] if len(image.boxes) else empty[image.group]).update(counts)
    for degrees in pictures.TURNS:
        plates["all", degrees] = sum((plates[name, degrees] for name in sets), Counter())
    rows = [
        [
            f"{name}, {degrees}°",
            _format_fraction(c, "hidden", "legible"),
            _format_fraction(c, "covered", "scored"),
        ]
        for (name, degrees), c in plates.items()
    ]
    print_table(["photos", "legible plates hidden", "scored plates covered"], rows)
    upright = plates["all", 0]
    print_table(
        ["legible plates hidden by `blur`", "boxes that `locate` gives on outputs", "on no cover"],
        [
            [
                _format_fraction(upright, "hidden by blur", "legible"),
                upright["found again"],
                upright["bare"],
            ]
        ],
    )
    empty["all"] = sum(empty.values(), Counter())
    print_table(
        ["with no plate", "photos", "pixels painted"],
        [
            [name, c["photos"], f"{c['painted'] / c['pixels']:.2%}"]
            for name, c in empty.items()
            if c
        ],
    )


def _select_subjects(
    locator: Locator, images: Sequence[LabelledImage], count: int
) -> list[Subject]:
    """From all through the images, the first plate of each that the recognizer can read."""
    subjects: list[Subject] = []
    images = [image for image in images if len(image.boxes)]
    for start in range(0, len(images), max(1, len(images) // count)):
        for image in images[start:]:
            if text := pictures.read_text_at(locator, Picture(image.path).bgr(), image.boxes[0]):
                subjects.append(Subject(image.path, image.boxes[0], text))
                break
    return subjects[:count]


def _report_sequences(locator: Locator, images: Sequence[LabelledImage], count: int) -> None:
    subjects = _select_subjects(locator, images, count * len(KINDS))
    clips = [
        (KINDS[number % len(KINDS)], (subjects * 2)[number :: max(1, len(subjects) // 4)][:4])
        for number in range(len(subjects))
    ]
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    measured = map_parallel(partial(sequences.measure_sequence, locator), clips, fork=True)
    for (kind, _), counts in zip(clips, measured, strict=True):
        totals[kind].update(counts)
    columns = ["frames", "legible before", "covered", "flickers", "legible after"]
    rows = [
        [kind, *(c[name] for name in columns), c["thousandths painted"] / c["frames"] / 10]
        for kind, c in totals.items()
    ]
    print_table(["sequence", *columns, "painted, %"], rows)


def _render_frames(
    subjects: Sequence[Subject], size_wh: tuple[int, int], grain: float = GRAIN
) -> Iterator[Pixels]:
    """A shot of two seconds for each subject."""
    kinds = cycle(("approach", "occlusion", "shake", "fast pass"))
    for kind, subject in zip(kinds, subjects, strict=False):
        yield from (
            each.pixels for each in render_stills(kind, [subject], _SHOT_FRAMES, size_wh, grain)
        )


def _transcode_video(source: Path, target: Path) -> None:
    """With the encoder, the settings and the threads that redaction uses."""
    av = import_extra("av", extra="video")
    with av.open(str(source)) as reading, av.open(str(target), "w") as writing:
        name, options = choose_encoder("mp4", "h264")
        video, stream = reading.streams.video[0], writing.add_stream(name, FPS, options)
        decoder, encoder = video.codec_context, stream.codec_context
        encoder.width, encoder.height = decoder.width, decoder.height
        decoder.thread_type = encoder.thread_type = "AUTO"
        for frame in reading.decode(video):
            frame.pict_type = av.video.frame.PictureType.NONE
            writing.mux(stream.encode(frame))
        writing.mux(stream.encode())


def _time_task(task: Callable[[], object]) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    task()
    return time.perf_counter() - wall, time.process_time() - processor


def _report_time(locator: Locator, subjects: Sequence[Subject], directory: Path) -> None:
    """Grain slows the encoder and not the search, so a clean video is the harder case."""
    source, target, size_wh, rows = directory / "in.mp4", directory / "out.mp4", SIZES["1080p"], []
    for name, grain in (("grainy", GRAIN), ("clean", 0)):
        write_video(source, _render_frames(subjects, size_wh, grain), size_wh)
        alone = _time_task(partial(_transcode_video, source, target))
        redacted = _time_task(partial(Redactor(locator).video, source, target))
        for unit, a, b in zip(("seconds", "processor seconds"), alone, redacted, strict=True):
            rows.append([f"{name}, {unit}", a, b, f"{b / a:.2f}"])
    frames = len(subjects) * _SHOT_FRAMES
    print_table([f"{frames} frames of 1080p30", "re-encoded", "redacted", "ratio"], rows)


def _report_memory(
    locator: Locator, subjects: list[Subject], directory: Path, minutes: float
) -> None:
    source, target, size_wh, rows = directory / "in.mp4", directory / "out.mp4", (320, 180), []
    frames = list(_render_frames(subjects, size_wh))
    for count in (len(frames), round(60 * minutes * FPS)):
        write_video(source, islice(cycle(frames), count), size_wh)
        rows.append([count, measure_peak_mb(Redactor(locator).video, source, target)])
    print_table(["frames of 320×180", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="+", help="COCO folders; video is made from the first")
    add("--every", type=int, default=1, metavar="N", help="use one photo, and one sequence, in N")
    add("--models", type=Path, metavar="DIR")
    add("--only", choices=_PARTS, nargs="+", default=_PARTS)
    add("--minutes", type=float, default=1, help="of the longer video whose memory is measured")
    args = parser.parse_args()
    locator = Locator(models=args.models)
    sets = {directory.name: read_coco(directory) for directory in args.folders}
    images = next(iter(sets.values()))
    if "pictures" in args.only:
        _report_images(locator, {name: each[:: args.every] for name, each in sets.items()})
    if "sequences" in args.only:
        _report_sequences(locator, images, max(1, _SEQUENCES_A_KIND // args.every))
    with tempfile.TemporaryDirectory() as directory:
        if "time" in args.only:
            _report_time(locator, _select_subjects(locator, images, 4), Path(directory))
        if "memory" in args.only:
            _report_memory(
                locator, _select_subjects(locator, images, 8), Path(directory), args.minutes
            )


if __name__ == "__main__":
    main()
