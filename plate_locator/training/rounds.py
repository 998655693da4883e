"""A run's directory: its recipe, and the networks as they stood after each round."""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import OptionError
from ..models.manifest import MANIFEST
from ..parallel import map_parallel
from ..paths import path_exists

Round = Callable[[int, Path | None], None]
"""Trains one round, given its index and the directory of the last round's networks."""


def claim_directory(out: Path, recipe: dict[str, Any]) -> None:
    """Makes the directory, or checks that the run in it is this one, and so can be resumed."""
    record, text = out / "recipe.json", json.dumps(recipe)
    if path_exists(record) and record.read_text() != text:
        raise OptionError(
            f"{out} holds an unfinished run with other images or settings: "
            "remove it, or choose another --out"
        )
    if not path_exists(record) and path_exists(out) and any(out.iterdir()):
        raise OptionError(
            f"{out} is needed for the run, and holds other files: choose another --out"
        )
    out.mkdir(parents=True, exist_ok=True)
    record.write_text(text)


def run_rounds(out: Path, count: int, run: Round) -> None:
    """Runs the rounds that have not ended yet."""
    for index in range(count):
        if path_exists(ended := out / f"round-{index + 1}"):
            continue
        print(f"\nThe {out.name}, round {index + 1} of {count}", file=sys.stderr)
        run(index, out / f"round-{index}" if index else None)
        part = out / "round.part"
        part.mkdir(exist_ok=True)
        for path in (*out.glob("*.onnx"), out / MANIFEST):
            shutil.copy(path, part)
        part.rename(ended)


def map_forked[T](task: Callable[[int], T], count: int, label: str | None = None) -> list[T]:
    """`task` of each index, in forked processes, which share the images without copying."""
    results = map_parallel(task, range(count), fork=True)
    return list(tqdm(results, label, count, leave=False, disable=label is None, mininterval=2))
