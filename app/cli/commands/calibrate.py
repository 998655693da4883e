"""`calibrate`: a profile and a report from a directory of frames or a video."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from plate_locator import CalibrationError, Models, OptionError, encode
from plate_locator.calibration import calibrate, render_report
from plate_locator.extras import require_calibrate_extra
from plate_locator.parallel import map_parallel
from plate_locator.paths import is_directory, path_exists

from ...sources.video_file import get_video_duration, read_video_frames
from ..console import notify, printable, say, track_progress
from ..file_checks import check_inputs_not_overwritten, write_atomically
from ..input_discovery import find_images
from ..signals import defer_stop

_MAX_VIDEO_FRAMES = 1000
_VIDEO_FPS = 5.0


def _sample_video(path: Path) -> list[bytes]:
    """Frames spread over the whole video, held in memory as JPEG."""
    fps = min(_VIDEO_FPS, _MAX_VIDEO_FRAMES / max(1.0, get_video_duration(path)))
    frames: list[bytes] = []
    stride = 1
    for number, frame in enumerate(read_video_frames(path, fps)):
        if number % stride == 0:
            frames.append(encode(frame.pixels))
        if len(frames) > 1.2 * _MAX_VIDEO_FRAMES:  # the file is longer than it says
            frames, stride = frames[::2], 2 * stride
    return frames


def _get_natural_sort_key(path: Path) -> list[str]:
    """So that `frame9` sorts before `frame10`."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part) for part in path.parts]


def run(args: Namespace) -> int:
    require_calibrate_extra()
    try:
        if is_directory(args.out):
            raise OptionError(f"--out names the profile's file, such as {args.out / 'gate.json'}")
        if not path_exists(args.source):
            raise CalibrationError(f"no such folder or video: {printable(args.source)}")
        is_rerun, has_frame_files = path_exists(args.out), is_directory(args.source)
    except OSError as error:
        raise OptionError(f"cannot access {printable(error.filename)}: {error.strerror}") from None
    report = args.report or args.out.with_suffix(".html")
    if report.resolve() == args.out.resolve():
        raise OptionError("the profile and the report need different names")
    models, discovered = Models.load(args.models), find_images([args.source])
    if problem := next((each for each in discovered.inputs if each.problem), None):
        raise CalibrationError(f"{printable(problem.path)}: {problem.problem}")
    paths = sorted((each.path for each in discovered.inputs), key=_get_natural_sort_key)
    check_inputs_not_overwritten(paths, [args.out, report])
    for line in discovered.describe_skipped():
        notify(line)

    def map_in_parallel(task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        with closing(map_parallel(task, items, args.jobs)) as results:
            yield from track_progress(results, len(items))

    frames = paths if has_frame_files else _sample_video(args.source)
    calibration = calibrate(frames, map_in_parallel, models=models)
    report_page = render_report(calibration, printable(args.out.stem)).encode()
    # A report holds timings and so always differs; beside an earlier profile, it is that one's.
    with defer_stop():
        write_atomically(args.out, calibration.profile.to_json().encode(), args.overwrite)
        write_atomically(report, report_page, args.overwrite or (is_rerun and not args.report))

    for each in calibration.left_out:
        name = paths[each.index] if has_frame_files else each.name
        notify(f"left out {name}: {each.reason}")
    check = calibration.check
    say(f"Learnt {len(calibration.profile.lanes)} lane(s) from {calibration.frames} frames.")
    say(
        f"On {check.frames} other frames: vehicles kept {check.share_kept:.1%} "
        f"({check.kept} of {check.vehicles}), speed-up {check.speed_up:.1f}x."
    )
    say(f"Exclude zones proposed, and not applied: {len(calibration.profile.proposals)}.")
    for warning in calibration.warnings:
        say(f"Warning: {warning}")
    say(f"Wrote {printable(args.out)} and {printable(report)}")
    return 0
