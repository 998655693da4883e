"""Scores the texts that were read against labels, from the image to the text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..reading.alphabet import fold, normalise
from ..results import Result
from .evaluation import MIN_FRACTION, match_plates, select_scored_plates
from .labels import LabelledImage

_MIN_IOU = 0.5


@dataclass(frozen=True)
class TextMetrics:
    """A plate that was not found, or got no text, is wrong. Percentages of none are None."""

    texts: int
    """Plates that are large enough to count, and whose label has a text."""
    exact: float | None
    folded: float | None
    """Taking O for 0 and I for 1."""


def compute_text_metrics(
    runs: Sequence[tuple[LabelledImage, Result]], threshold: float
) -> TextMetrics:
    """Only the boxes that score `threshold` or more count as found."""
    pairs = [pair for run in runs for pair in pair_texts(*run, threshold)]
    if not pairs:
        return TextMetrics(0, None, None)
    exact = sum(labelled == read for labelled, read in pairs)
    folded = sum(fold(labelled) == fold(read) for labelled, read in pairs)
    return TextMetrics(len(pairs), 100 * exact / len(pairs), 100 * folded / len(pairs))


def pair_texts(
    image: LabelledImage, result: Result, threshold: float, min_size_fraction: float = MIN_FRACTION
) -> Iterator[tuple[str, str]]:
    """Each labelled text, and what was read there: "" if no plate was found, or it got no text."""
    scored = select_scored_plates(image, (result.width, result.height), min_size_fraction)
    indices = match_plates(image, result, _MIN_IOU, min_size_fraction)
    matches = zip(result.plates, indices, strict=True)
    read = {index: plate.text or "" for plate, index in matches if plate.score >= threshold}
    for index, text in enumerate(image.texts):
        if scored[index] and (labelled := normalise(text or "")):
            yield labelled, read.get(index, "")
