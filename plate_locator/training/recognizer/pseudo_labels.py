"""Pseudo-labels real plates that have no text or an unchecked one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import batched, chain
from pathlib import Path

from ...imaging.pyramid import Pyramid
from ...models.model_set import Models
from ...reading.formats import get_formats
from ..flat_plates import FlatPlate
from ..rounds import map_forked

_ACCEPT_SCORE = 0.9
_REJECT_SCORE = 0.005
_CHUNK_SIZE = 100


def assign_pseudo_labels(plates: Sequence[FlatPlate], models_directory: Path) -> list[FlatPlate]:
    """A plate scoring `_ACCEPT_SCORE` gets that text; one under `_REJECT_SCORE` becomes a
    rejection.
    """
    get_recognizer = cache(
        lambda: Models.load(models_directory).recognizer
    )  # loaded after the fork
    formats = get_formats((), ())

    def label_plate(plate: FlatPlate) -> FlatPlate:
        if plate.text and plate.checked:
            return plate
        recognizer, pyramid = get_recognizer(), Pyramid(plate.pixels)
        reading = recognizer.read_with_margins(
            pyramid, list(recognizer.run_alignment_passes(pyramid, plate.corners)), formats
        )
        if reading.text_score >= _ACCEPT_SCORE:
            return replace(plate, text=reading.text, checked=False)
        return replace(plate, text=None) if reading.text_score < _REJECT_SCORE else plate

    chunks = list(batched(plates, _CHUNK_SIZE, strict=False))
    results = map_forked(
        lambda index: list(map(label_plate, chunks[index])), len(chunks), "labelling"
    )
    return list(chain.from_iterable(results))
