"""Parses the command line. A subcommand's module is imported only when it is run."""

import argparse
import importlib
import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..c_libraries import configure_c_libraries
from ..garbage_collection import freeze_new_objects
from .signals import Stopped, stop_on_signals


def _parse_zone(text: str) -> list[tuple[float, float]]:
    try:
        numbers = [float(each) for each in re.findall(r"[^\s,;()\[\]]+", text)]
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise argparse.ArgumentTypeError("expected pixel points, as '0,0 640,0 640,360'") from None


def _parse_size(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, re.split("[xX×,]", text))
    except ValueError:
        raise argparse.ArgumentTypeError("expected width x height, as 120x30") from None
    return width, height


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise ValueError(text)
    return float(text)


def _count(text: str) -> int:
    return int(_positive(str(int(text))))


def _seed(text: str) -> int:
    if int(text) not in range(1000):
        raise ValueError(text)
    return int(text)


# argparse's errors quote these names.
_positive.__name__, _count.__name__, _seed.__name__ = "positive number", "count", "0..999"


def _build_locator_parser(
    presets: Sequence[str], models: argparse.ArgumentParser
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, parents=[models])
    add = parser.add_argument_group("what to look for").add_argument
    add("--preset", choices=presets, help="default: balanced (redact: all of them)")
    add("--min-score", type=float, metavar="0..1", help="drop plates that score less")
    add("--min-size", type=float, metavar="PX", help="smallest plate: square root of its area")
    add("--max-size", type=float, metavar="PX", help="largest plate")
    add(
        "--include",
        type=_parse_zone,
        action="append",
        metavar="'X,Y X,Y ...'",
        help="only in this zone",
    )
    add(
        "--exclude",
        type=_parse_zone,
        action="append",
        metavar="'X,Y X,Y ...'",
        help="not in this zone",
    )
    add("--rotation", metavar="90|180|270", help="how far clockwise the scene is turned")
    add("--profile", type=Path, metavar="FILE", help="from `calibrate`, or zones from the web page")
    add = parser.add_argument_group("reading").add_argument
    add("--read", action="store_true", default=None, help="read each plate's text")
    add("--regions", action="append", metavar="de,pl", help="read, expecting these regions")
    add(
        "--pattern",
        action="append",
        dest="patterns",
        metavar="'@@-###'",
        help="read, expecting this format; @ is a letter, # a digit",
    )
    add = parser.add_argument_group("preset paper").add_argument
    add("--plate-count", type=int, metavar="N")
    add("--plate-size", type=_parse_size, metavar="WxH")
    add("--combine", choices=("sum", "norm"))
    add("--seed", type=int)
    return parser


def build_parser() -> argparse.ArgumentParser:
    """Loads the library, so call `configure_c_libraries` first."""
    from plate_locator.options import GENERAL_PRESETS, PRESET_NAMES
    from plate_locator.redaction.mask_settings import STYLES

    models = argparse.ArgumentParser(add_help=False)
    models.add_argument("--models", type=Path, metavar="DIR", help="networks of your own training")
    looking = _build_locator_parser(PRESET_NAMES, models)
    batch = argparse.ArgumentParser(add_help=False, parents=[looking])
    batch.add_argument("--json", action="store_true", help="print JSON, not a table")
    batch.add_argument("--jobs", type=_count, metavar="N", help="default: every core")
    files = argparse.ArgumentParser(add_help=False, parents=[batch])
    files.add_argument("files", type=Path, nargs="+", metavar="FILE", help="pictures or folders")
    writing = argparse.ArgumentParser(add_help=False)
    writing.add_argument("--out", type=Path, required=True, help="where to write")
    writing.add_argument("--overwrite", action="store_true", help="replace earlier outputs")

    parser = argparse.ArgumentParser(
        prog="plate-locator", description="Find and read licence plates."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(
        name: str, module: str, summary: str, *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, parents=parents)
        sub.set_defaults(module=module)
        return sub

    command("locate", "images", "Print the plates in pictures.", files)
    command("draw", "images", "Save pictures with their plates marked.", files, writing)
    command("crop", "images", "Save each plate, straightened.", files, writing)
    add = command(
        "redact", "images", "Save pictures and videos with plates covered.", files, writing
    ).add_argument
    add("--margin", type=float, help="share of a plate's size to cover round it (default: 0.2)")
    add("--style", choices=STYLES, help="default: grey; neither depends on what it covers")
    add(
        "--add",
        type=_parse_zone,
        action="append",
        metavar="'X,Y X,Y ...'",
        help="cover this zone too",
    )
    add(
        "--protect",
        type=_parse_zone,
        action="append",
        metavar="'X,Y X,Y ...'",
        help="leave this bare",
    )
    add("--keep-location", action="store_true", help="keep the position and the time")

    add = command(
        "explain", "explain", "Save a figure of how plates were found.", looking, writing
    ).add_argument
    add("file", type=Path)

    add = command(
        "evaluate", "evaluate", "Score the locator on labelled pictures.", batch
    ).add_argument
    add("folder", type=Path, metavar="DIR", help="pictures with COCO or YOLO labels")

    add = command("serve", "serve", "Run the HTTP service and its web page.", models).add_argument
    add("--host", help="default: 127.0.0.1; any other needs PLATE_LOCATOR_API_KEYS")
    add("--port", type=int, help="default: 8000")
    add("--workers", type=int, help="default: one for each core")
    add("--preset", choices=GENERAL_PRESETS, help="for requests that name none")
    add("--profiles", type=Path, metavar="DIR", help="camera profiles, named CAMERA.json")

    command("backup", "backup", "Copy the service's record into a folder.", writing)

    add = command("export", "export", "Save the record's vehicles for `train`.").add_argument
    add("--out", type=Path, required=True, help="a new folder")
    add("--most", type=_count, default=5000, metavar="N", help="vehicles (default: 5000)")

    add = command(
        "watch", "watch", "Report vehicles that come and go in a video.", looking
    ).add_argument
    add("source", help="a video file, or an RTSP, MJPEG or snapshot URL; - reads it from stdin")
    add("--camera", default="camera", help="the name that events carry")
    add("--fps", type=_positive, help="frames searched a second (default: 10; snapshots: 2)")
    add("--patience", type=_positive, metavar="S", help="seconds unseen before `left` (default: 3)")
    add("--crops", type=Path, metavar="DIR", help="save each event's best crop here")
    add("--metrics-port", type=_count, metavar="PORT", help="serve Prometheus metrics on loopback")
    add("--trust-certificate", type=Path, metavar="FILE", help="the camera's self-signed one (PEM)")

    add = command(
        "calibrate", "calibrate", "Learn a fixed camera's profile from its frames.", models, writing
    ).add_argument
    add("source", type=Path, metavar="DIR", help="a folder of frames, or a video")
    add("--report", type=Path, metavar="FILE", help="default: beside the profile, as .html")
    add("--jobs", type=_count, metavar="N", help="default: every core")

    add = command(
        "train", "train", "Teach the networks your own cameras and plates.", models, writing
    ).add_argument
    add("folder", type=Path, metavar="DIR", help="pictures with COCO or YOLO labels")
    add("--only", choices=("detector", "reader"), help="default: both, if there are texts")
    add("--length", type=_positive, default=1.0, metavar="X", help="multiplies the steps")
    add("--minutes", type=_positive, metavar="N", help="train this long, whatever the speed")
    add("--seed", type=_seed, default=0, metavar="0..999")
    add("--from-scratch", action="store_true", help="the full recipe, for thousands of pictures")
    add("--plates", type=Path, metavar="DIR", help="straightened plates and their labels.csv")
    add("--fonts", type=Path, nargs="+", default=[], metavar="DIR", help="to render plates in")
    add("--unread", nargs="+", default=[], metavar="GROUP", help="pictures of plates to refuse")
    return parser


def main() -> None:
    """Exits 0 if all was done, 1 if some file failed, and 2 if the command could not run."""
    configure_c_libraries()
    try:
        status = _run_command(build_parser())
    except Stopped as stop:
        status = stop.status
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


def _run_command(parser: argparse.ArgumentParser) -> int:
    with freeze_new_objects():
        import plate_locator

        from .console import discard_stdout, say

    args = parser.parse_args()
    if getattr(args, "regions", None) or getattr(args, "patterns", None):
        args.read = True
    if not (args.command or args.version):
        parser.print_help(sys.stderr)
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may be in any encoding
    if args.command not in ("serve", "watch"):  # these two finish what they are doing first
        stop_on_signals()
    try:
        if args.version:
            say(plate_locator.__version__)
            return 0
        with freeze_new_objects():
            module = importlib.import_module(f".commands.{args.module}", __package__)
        return int(module.run(args))
    except plate_locator.PlateLocatorError as error:
        parser.exit(2, f"plate-locator: {error}\n")
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        discard_stdout()
        return 141
