"""Rectified real plates, and the labelled crops that `--plates` loads."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import DatasetError
from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import to_corners
from ..imaging.decoding import Picture
from ..reading.alphabet import MAX_LENGTH, normalise

_FILLS = np.array([0.84, 0.78])  # of a labelled crop's width and height


@dataclass(frozen=True)
class FlatPlate:
    """A plate seen square-on, with some of its surroundings."""

    pixels: Pixels
    corners: Floats
    text: str | None
    """None if the recognizer should reject it."""
    aspect: float
    size: float = math.inf
    """Its size in the original image: it holds no finer detail than that."""
    checked: bool = True
    """Whether the text is certain, and not a model's reading."""
    characters: Floats | None = None
    """(characters, 4) `xyxy` as fractions of the plate's sides, where they are known."""
    has_fine_detail: bool = False


def read_crops(directory: Path) -> list[FlatPlate]:
    """The plates that `labels.csv` lists. One with no label has the text ""."""
    path = directory / "labels.csv"
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [_read_crop(directory, row) for row in csv.DictReader(file)]
    except (KeyError, ValueError) as error:
        raise DatasetError(f"{path} needs the columns file, text, width, height: {error}") from None


def _read_crop(directory: Path, row: dict[str, str]) -> FlatPlate:
    grey, _ = Picture(directory / row["file"]).grey()
    sides, text = np.array(grey.shape[::-1]), normalise(row["text"])
    corners = to_corners(np.concatenate([1 - _FILLS, 1 + _FILLS]) * np.tile(sides, 2) / 2)
    width, height = float(row["width"]), float(row["height"])
    text = text if len(text) <= MAX_LENGTH else ""
    aspect, checked = min(5.0, max(1.2, width / height)), row.get("labelled_by") != "model"
    return FlatPlate(grey, corners, text, aspect, math.sqrt(width * height), checked)
