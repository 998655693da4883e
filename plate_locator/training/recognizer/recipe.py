"""Trains the recognizer, in rounds.

From scratch, the later ones label real plates with the last.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

from ...datasets.labels import LabelledImage
from ...errors import DatasetError, OptionError
from ...models.manifest import Manifest
from ...models.model_set import LARGE_RECOGNIZER_MODEL, RECOGNIZER_MODEL, Models
from ...reading.alphabet import ALPHABET, MAX_LENGTH, PROVINCES
from ...reading.tuning import RecognizerTuning
from ...synthetic.typefaces import Typefaces
from ..batches import Batch, Batches, draw_batch
from ..config import Schedule, TrainingConfig
from ..fitting import NetworkSpec, Task, fit_task
from ..flat_plates import FlatPlate, read_crops
from ..images import load_image
from ..onnx_import import ExportedNetwork
from ..replay import augment_recognizer_crops
from ..rounds import map_forked, run_rounds
from .examples import CROP_COLUMNS, WIDE_CROP_COLUMNS, ExampleSources, draw_example
from .networks import (
    RecognizerNetwork,
    add_classes,
    compute_recognizer_distillation_loss,
    compute_recognizer_loss,
)
from .plates import extract_labelled_plates, extract_unreadable_plates
from .pseudo_labels import assign_pseudo_labels

_FROM_SCRATCH = Schedule(55_000, 0.003, (0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1.0))
_FINE_TUNING = Schedule(2_000, 0.001, (1.0,))
_BATCH_SIZE = 64
_SITE_FRACTION = 0.85  # of the labelled examples in fine-tuning
_LABELS_FROM_ROUND = 3
_BACKGROUND_IMAGES = 1500
_MAX_CHARACTERS = 500
_LARGE_FROZEN_LAYERS = tuple(f"rows.{index}" for index in range(5))


def train_recognizer(images: Sequence[LabelledImage], config: TrainingConfig, out: Path) -> None:
    """Writes the recognizer into `out`, resuming a run that is there."""
    is_fine_tuning, seed, models = not config.from_scratch, config.seed, Models.load(config.models)
    plates = _load_real_plates(images, config, models)
    starts = is_fine_tuning or config.models
    known = models.recognizer_tuning if starts else RecognizerTuning(alphabet=ALPHABET)
    alphabet = _extend_alphabet(known.alphabet, plates, config)
    typefaces = Typefaces(config.fonts, Random(seed), alphabet)
    if typefaces.missing and not is_fine_tuning:
        config.notify(f"going on without the fonts {', '.join(sorted(typefaces.missing))}")
    out.mkdir(exist_ok=True)
    Manifest(reader=known.model_copy(update={"alphabet": alphabet})).save(out)
    chosen = images[:: 1 + len(images) // _BACKGROUND_IMAGES]
    backgrounds = map_forked(lambda index: load_image(chosen[index]), len(chosen), "loading")
    renders = ExampleSources(typefaces, backgrounds, alphabet)
    schedule = _FINE_TUNING if is_fine_tuning else _FROM_SCRATCH
    ends = schedule.compute_round_ends(config.length)
    widen = partial(add_classes, by=len(alphabet) - len(known.alphabet))
    small = NetworkSpec(
        RECOGNIZER_MODEL,
        partial(RecognizerNetwork, len(alphabet)),
        ExportedNetwork(models.recognizer_path, widen) if starts else None,
        columns=CROP_COLUMNS,
    )
    large = NetworkSpec(
        LARGE_RECOGNIZER_MODEL,
        partial(RecognizerNetwork, len(alphabet), is_large=True),
        ExportedNetwork(models.large_recognizer_path, widen)
        if starts and models.large_recognizer_path
        else None,
        _LARGE_FROZEN_LAYERS if is_fine_tuning else (),
        WIDE_CROP_COLUMNS,
    )
    specs = (small, large) if large.start or not is_fine_tuning else (small,)
    task = Task(
        specs,
        compute_recognizer_loss,
        compute_recognizer_distillation_loss,
        augment_recognizer_crops,
        ends[-1],
        schedule.learning_rate,
        is_fine_tuning,
    )

    def run_round(index: int, last: Path | None) -> None:
        deadline = schedule.compute_deadline(index, config.minutes)
        # A run that goes on from trained networks has a labeller from its first round.
        labeller = (last or config.models) if config.models or index >= _LABELS_FROM_ROUND else None
        real = assign_pseudo_labels(plates, labeller) if labeller and not is_fine_tuning else plates
        source = replace(
            renders,
            real=_weight_plate_groups(real, is_fine_tuning),
            varies_provinces=not is_fine_tuning,
        )
        batches = _build_batches(source, renders if is_fine_tuning else None, seed)
        fit_task(task, batches, out, ends[index], seed, deadline)

    run_rounds(out, len(ends), run_round)


def _load_real_plates(
    images: Sequence[LabelledImage], config: TrainingConfig, models: Models
) -> list[FlatPlate]:
    sources = [image for image in images if image.group in config.unread or any(image.texts)]

    def extract_plates(number: int) -> list[FlatPlate]:
        if (image := sources[number]).group in config.unread:
            return extract_unreadable_plates(load_image(image))
        return extract_labelled_plates(image, models)

    plates = [
        plate for own in map_forked(extract_plates, len(sources), "cutting out") for plate in own
    ]
    plates += read_crops(config.plates) if config.plates else []
    fitting = [plate for plate in plates if len(plate.text or "") <= MAX_LENGTH]
    if left_out := len(plates) - len(fitting):
        config.notify(f"left out {left_out} plates of over {MAX_LENGTH} characters")
    if not any(plate.text for plate in fitting):
        raise DatasetError("no plate with a text is left to learn from: label more")
    return fitting


def _extend_alphabet(known: str, plates: Sequence[FlatPlate], config: TrainingConfig) -> str:
    if not known.startswith(ALPHABET):
        raise OptionError(f"cannot start from the reader in {config.models}: another alphabet")
    new = "".join(sorted({char for plate in plates for char in plate.text or ""} - set(known)))
    if len(known + new) > _MAX_CHARACTERS:
        raise DatasetError(f"the texts would widen the alphabet past {_MAX_CHARACTERS} characters")
    if new:
        config.notify(f"the alphabet gains {' '.join(new)}")
    return known + new


def _weight_plate_groups(
    plates: Sequence[FlatPlate], is_fine_tuning: bool
) -> list[tuple[float, list[FlatPlate]]]:
    read = [plate for plate in plates if plate.text]
    refused = 0.02, [plate for plate in plates if plate.text is None]
    if is_fine_tuning:  # the few that someone has corrected must not be lost among the rest
        kinds = [[p for p in read if p.checked], [p for p in read if not p.checked]]
        return [
            *((_SITE_FRACTION / sum(map(bool, kinds)), kind) for kind in kinds if kind),
            refused,
        ]
    chinese = [plate for plate in read if plate.text and plate.text[0] in PROVINCES]
    others = [plate for plate in read if plate.text and plate.text[0] not in PROVINCES]
    return [(0.19, others), (0.07, chinese), refused]


def _build_batches(
    source: ExampleSources, rehearsal_source: ExampleSources | None, seed: int
) -> Batches:
    def draw_step_batch(step: int) -> Batch:
        rng = Random(f"{seed} {step}")
        return draw_batch(
            lambda sources: draw_example(sources, rng), source, rehearsal_source, _BATCH_SIZE
        )

    return draw_step_batch
