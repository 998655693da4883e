"""`locate`, `draw`, `crop` and `redact`: one task for each file, reported in order.

Workers only compute. This process writes an image's outputs and reports them in one step, so the
report matches the files however a run ends.
"""

import json
from argparse import Namespace
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from plate_locator import Locator, Picture, PlateLocatorError, Redactor, crops, draw, encode
from plate_locator.imaging.formats import SUFFIXES, read_pixel_count
from plate_locator.parallel import map_parallel

from ..batch_report import ResultTable, print_summary
from ..console import say, track_progress
from ..file_checks import OutputError
from ..input_discovery import Input, SkipReason, find_images
from ..locator_options import create_locator
from ..output_directory import WRITTEN_AS, OutputDirectory
from ..signals import defer_stop
from ..video_redaction import redact_video

_Item = tuple[Input, Path]
"""An input, and where its output goes."""


@dataclass(frozen=True)
class _Outcome:
    report: dict[str, Any]
    """The result as JSON, or `error`."""
    files: list[bytes] = field(default_factory=list)
    video: Path | None = None
    """Written, but under a hidden name."""


@dataclass(frozen=True)
class _ImageTask:
    command: str
    locator: Locator
    redactor: Redactor | None

    def __call__(self, item: _Item) -> _Outcome:
        source, target = item
        if source.problem:
            return _build_failure(source.problem)
        try:
            return self._process_image(Picture(source.path), target.suffix)
        except PlateLocatorError as error:
            return _build_failure(error)
        except MemoryError:
            return _build_failure("there is not enough memory for this picture")

    def _process_image(self, image: Picture, suffix: str) -> _Outcome:
        if self.redactor:
            redacted = self.redactor.file(image)
            pages = [result.to_dict() for result in redacted.results]
            return _Outcome(
                {**pages[0], **({"pages": pages} if pages[1:] else {})}, [redacted.data]
            )
        if suffix.lower() not in SUFFIXES:
            suffix = f".{image.format}".lower()
            suffix = WRITTEN_AS.get(suffix, suffix)
        result = self.locator.locate(image)
        if self.command == "draw":
            return _Outcome({**result.to_dict()}, [encode(draw(image, result), suffix)])
        plates = crops(image, result) if self.command == "crop" else []
        return _Outcome({**result.to_dict()}, [encode(plate, ".png") for plate in plates])


def _build_failure(error: object) -> _Outcome:
    return _Outcome({"error": str(error)})


def _process_items(
    task: _ImageTask, items: Sequence[_Item], out: OutputDirectory | None, jobs: int | None
) -> Generator[_Outcome]:
    redactor = task.redactor
    for are_videos, group in groupby(items, lambda item: bool(redactor) and item[0].is_video):
        if are_videos and redactor and out:
            for source, target in group:
                try:
                    out.check_target(target)
                    with redact_video(redactor, source.path, target, jobs) as (report, hidden):
                        yield _Outcome(report, video=hidden)
                except PlateLocatorError as error:
                    yield _build_failure(error)
            continue
        outcomes = map_parallel(
            task,
            image_items := list(group),
            jobs,
            pixels=lambda item: read_pixel_count(item[0].path),
            on_lost=lambda _, error: _build_failure(error),
        )
        with closing(outcomes):
            yield from track_progress(outcomes, len(image_items))


def _save_outcome(target: Path, outcome: _Outcome, out: OutputDirectory | None) -> dict[str, Any]:
    """Writes a file's outputs, and returns what to report of it."""
    if "error" in outcome.report or not out:
        return outcome.report
    written: list[str] = []
    try:
        if outcome.video:
            out.commit_file(outcome.video, target)
            written.append(str(target))
        else:
            out.save_outputs(target, outcome.files, written)
    except OutputError as error:
        return {"error": str(error), **({"written": written} if written else {})}
    return outcome.report | {"written": written}


def _create_redactor(args: Namespace, locator: Locator) -> Redactor:
    names = ("margin", "style", "add", "protect", "keep_location")
    return Redactor(locator, **{name: getattr(args, name) for name in names})


def run(args: Namespace) -> int:
    locator, redacts = create_locator(args), args.command == "redact"
    task = _ImageTask(args.command, locator, _create_redactor(args, locator) if redacts else None)
    if args.command == "locate":
        out, discovered = None, find_images(args.files)
        items = [(each, Path()) for each in discovered.inputs]
    else:
        out = OutputDirectory(args.out, args.files, args.command, args.overwrite)
        discovered = find_images(args.files, out.is_earlier_output, include_videos=redacts)
        items = list(zip(discovered.inputs, out.plan_targets(discovered.inputs), strict=True))

    table = ResultTable(discovered, locator.options.read)
    if not args.json:
        say(table.heading)
    done_count, failed = 0, []
    try:
        with closing(_process_items(task, items, out, args.jobs)) as outcomes:
            for outcome, (source, target) in zip(outcomes, items, strict=True):
                with defer_stop():
                    report = {"file": str(source.path), **_save_outcome(target, outcome, out)}
                    if "error" in report:
                        failed.append(source.path)
                    else:
                        done_count += 1
                    say(json.dumps(report) if args.json else table.format_rows(report))
    except KeyboardInterrupt, OutputError:
        print_summary(discovered, done_count, failed)
        raise
    print_summary(discovered, done_count, failed)
    # A user expects every plate in a redacted directory to be masked, so a skipped video fails too.
    missed = (
        {SkipReason.UNSUPPORTED, SkipReason.UNSUPPORTED_VIDEO}
        if redacts
        else {SkipReason.UNSUPPORTED}
    )
    return int(bool(failed or missed & discovered.skipped.keys()))
