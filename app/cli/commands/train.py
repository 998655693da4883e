"""`train`: fine-tunes the networks on labelled pictures, or trains new ones."""

import sys
from argparse import Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

from plate_locator import OptionError
from plate_locator.datasets.layouts import read_labels
from plate_locator.extras import import_extra
from plate_locator.paths import is_directory, path_exists
from plate_locator.training.config import TrainingConfig

from ..console import notify, printable, say
from ..file_checks import OutputError

if TYPE_CHECKING:
    from plate_locator.training.run import Outcome

_COLUMNS = {"detector": ("plates found", "false boxes"), "reader": ("texts right", "texts wrong")}


def _tell(outcome: Outcome) -> None:
    if not outcome.after.total:
        say(f"\nThe pictures have no labels to try the new {outcome.part} on.")
        return
    right, wrong = _COLUMNS[outcome.part]
    say(f"\n{outcome.part:10}{right:>14}{wrong:>14}")
    for name, marks in (("before", outcome.before), ("after", outcome.after)):
        if marks:
            say(f"{name:10}{f'{marks.correct} of {marks.total}':>14}{marks.incorrect:>14}")
    if not outcome.is_kept:
        say(f"The new {outcome.part} is worse, and is not kept.")


def run(args: Namespace) -> int:
    if sys.platform == "win32":
        raise OptionError("training does not run on Windows: run it in WSL")
    for name in ("torch", "onnx", "tqdm"):
        import_extra(name, "train")
    from plate_locator.training.run import NETWORK_FILES, run_training

    out = args.out.resolve()
    settings = [each.name for each in fields(TrainingConfig) if each.name != "notify"]
    course = TrainingConfig(**{name: getattr(args, name) for name in settings}, notify=notify)
    try:
        if out == out.parent or (path_exists(out) and not is_directory(out)):
            raise OutputError(f"{args.out} cannot be the networks' folder: choose another --out")
        if any(path_exists(out / name) for name in NETWORK_FILES) and not args.overwrite:
            raise OutputError(
                f"{args.out} holds networks already: give --overwrite to replace them"
            )
        is_written = run_training(read_labels(args.folder, notify), out, course, _tell)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"training stopped, and the same command resumes it: {error}") from None
    if is_written:
        say(f"\nWrote {printable(args.out)}. Use it with --models {printable(args.out)}")
    else:
        say("\nWrote nothing. Check the labels, or add more pictures.")
    return 0 if is_written else 1
