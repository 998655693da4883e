"""Trains the detector, in rounds.

Each mines the last round's mistakes, and then fits the heatmap network and the verifiers: side by
side on the CPU, or in turn on a GPU.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...datasets.labels import LabelledImage
from ...models.manifest import Manifest
from ...models.model_set import (
    HEATMAP_MODEL,
    LARGE_VERIFIER_MODEL,
    SHIPPED_MODELS,
    VERIFIER_MODEL,
    Models,
    find_network,
)
from ..batches import Batch, Batches, draw_batch
from ..config import Schedule, TrainingConfig
from ..fitting import NetworkSpec, Task, fit_task, has_gpu
from ..images import load_image
from ..onnx_import import ExportedNetwork, has_same_layers
from ..replay import augment_bands, augment_verifier_crops
from ..rounds import map_forked, run_rounds
from . import networks
from .augmentation import Camera
from .corpora import CorpusSource, build_full_source, build_rehearsal_corpus, build_site_corpus
from .crops import draw_crop
from .patches import draw_patch
from .plate_textures import read_textures
from .sampling import Corpus

_Draw = Callable[[Corpus, Camera, np.random.Generator], Batch]
_FROM_SCRATCH = Schedule(48_000, 0.002, (0.25, 0.5, 0.75, 1.0))
_FINE_TUNING = Schedule(1_500, 0.0005, (0.4, 1.0))
_BATCH_SIZE = 96
# Interpolating towards the initial weights keeps most of the gain, and forgets far less.
_INITIAL_WEIGHT_FRACTION = 0.4
_VERIFIER_FINE_TUNING_GAIN = 3  # multiplies the learning rate; rehearsal regularises it better
_HEATMAP_TIME_FRACTION = 0.42


def train_detector(labelled: Sequence[LabelledImage], config: TrainingConfig, out: Path) -> None:
    """Writes the heatmap network and the verifiers into `out`, resuming a run that is there."""
    is_fine_tuning, seed = not config.from_scratch, config.seed
    start = config.models or (SHIPPED_MODELS if is_fine_tuning else None)
    schedule = _FINE_TUNING if is_fine_tuning else _FROM_SCRATCH
    ends = schedule.compute_round_ends(config.length)
    out.mkdir(exist_ok=True)
    Manifest(detector=Models.load(start).detector).save(out)
    plate_crops = read_textures(config.plates) if config.plates else []
    images = map_forked(lambda index: load_image(labelled[index]), len(labelled), "loading")
    make_task = partial(
        Task,
        steps=ends[-1],
        rehearses=is_fine_tuning,
        initial_weight_fraction=_INITIAL_WEIGHT_FRACTION * is_fine_tuning,
    )
    heatmap_task = make_task(
        (_specify_heatmap_network(start, is_fine_tuning),),
        networks.compute_heatmap_loss,
        networks.compute_heatmap_distillation_loss,
        augment_bands,
        learning_rate=schedule.learning_rate,
    )
    verifier_task = make_task(
        _specify_verifiers(start, is_fine_tuning),
        networks.compute_verifier_loss,
        networks.compute_verifier_distillation_loss,
        augment_verifier_crops,
        learning_rate=schedule.learning_rate
        * (_VERIFIER_FINE_TUNING_GAIN if is_fine_tuning else 1),
    )

    def run_round(index: int, last: Path | None) -> None:
        last, seeds = last or start, [seed, index]
        deadline = schedule.compute_deadline(index, config.minutes)
        if is_fine_tuning:
            source = _to_source(build_site_corpus(images, plate_crops, last, seeds, config.length))
            rehearsal_source = _to_source(
                build_rehearsal_corpus(images, last, seeds, config.length)
            )
        else:
            source, rehearsal_source = build_full_source(images, plate_crops, last, seeds), None
        fit_heatmap, fit_verifiers = (
            partial(
                fit_task,
                task,
                _build_batches(draw, source, rehearsal_source, seed),
                out,
                ends[index],
                seed,
            )
            for task, draw in ((heatmap_task, draw_patch), (verifier_task, draw_crop))
        )
        if has_gpu():
            now = time.monotonic()
            fit_heatmap(deadline and now + _HEATMAP_TIME_FRACTION * (deadline - now))
            fit_verifiers(deadline)
        else:
            map_forked(lambda line: (fit_heatmap, fit_verifiers)[line](deadline, line), 2)

    run_rounds(out, len(ends), run_round)


def _specify_heatmap_network(start: Path | None, is_fine_tuning: bool) -> NetworkSpec:
    """Fine-tuning freezes the first layers, which cost the most and do not depend on the site."""
    path = start and find_network(HEATMAP_MODEL, start)
    frozen_layers = ("detail.0",) if is_fine_tuning else ()
    return NetworkSpec(
        HEATMAP_MODEL,
        networks.HeatmapNetwork,
        ExportedNetwork(path) if path else None,
        frozen_layers,
    )


def _specify_verifiers(start: Path | None, is_fine_tuning: bool) -> tuple[NetworkSpec, ...]:
    """Fine-tuning takes the verifiers that `start` has. From scratch, a missing one is new."""
    specs = []
    for name, architectures, frozen_count in (
        (VERIFIER_MODEL, (networks.SMALL_VERIFIER, networks.SINGLE_VERIFIER), 2),
        (LARGE_VERIFIER_MODEL, (networks.LARGE_VERIFIER,), 5),
    ):
        path = start and find_network(name, start)
        builds = [partial(networks.VerifierNetwork, each) for each in architectures]
        matches = [build for build in builds if path and has_same_layers(build(), path)]
        if is_fine_tuning and path:
            frozen_layers = tuple(f"features.{index}" for index in range(frozen_count))
            specs.append(
                NetworkSpec(name, (matches or builds)[0], ExportedNetwork(path), frozen_layers)
            )
        elif not is_fine_tuning:
            saved = ExportedNetwork(path) if path and builds[0] in matches else None
            specs.append(NetworkSpec(name, builds[0], saved))
    return tuple(specs)


def _to_source(corpus: Corpus) -> CorpusSource:
    return lambda _step, _rng: corpus


def _build_batches(
    draw: _Draw, lessons: CorpusSource, rehearsal_source: CorpusSource | None, seed: int
) -> Batches:
    rng = np.random.default_rng([seed, 0])
    camera = Camera(rng)

    def draw_step_batch(step: int) -> Batch:
        rng.bit_generator.state = np.random.PCG64([seed, 1, step]).state
        return draw_batch(
            lambda source: draw(source(step, rng), camera, rng),
            lessons,
            rehearsal_source,
            _BATCH_SIZE,
        )

    return draw_step_batch
