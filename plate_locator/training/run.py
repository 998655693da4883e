"""A training run: splits the dataset, trains and validates each part, and keeps the better."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import cv2

from ..datasets.labels import LabelledImage
from ..errors import DatasetError, OptionError
from ..imaging.formats import read_pixel_count
from ..models.manifest import MANIFEST, Manifest
from ..models.model_set import (
    DETECTOR_MODELS,
    HEATMAP_MODEL,
    RECOGNIZER_MODELS,
    Models,
    find_network,
    get_network_directory,
)
from ..paths import path_exists
from .config import Part, TrainingConfig
from .detector.recipe import train_detector
from .recognizer.recipe import train_recognizer
from .rounds import claim_directory, map_forked
from .splitting import compute_identities, split_dataset
from .validation import ValidationCounts, validate_detector, validate_recognizer

_MAX_PIXELS = 2_000_000_000
"""Fine-tuning holds its images in memory, and is too short to gain from more."""
_CLEAR_GAIN = 2  # plates found, less false boxes
_FILES: dict[Part, tuple[str, ...]] = {"detector": DETECTOR_MODELS, "reader": RECOGNIZER_MODELS}
NETWORK_FILES = (*DETECTOR_MODELS, *RECOGNIZER_MODELS, MANIFEST)


@dataclass(frozen=True)
class Outcome:
    part: Part
    before: ValidationCounts | None
    """None from scratch."""
    after: ValidationCounts

    @property
    def is_kept(self) -> bool:
        return self.before is None or self.after.balance >= self.before.balance


def run_training(
    images: Sequence[LabelledImage],
    out: Path,
    config: TrainingConfig,
    report_outcome: Callable[[Outcome], object],
) -> bool:
    """Writes into `out` each part that came out no worse, and returns whether any did.

    Until it ends, the run is kept in `out` + ".part", from where the same call resumes it.

    Raises:
        DatasetError: The images or their labels cannot be used.
        OptionError: The course is impossible, or another run was left unfinished.
    """
    cv2.setNumThreads(1)
    models = Models.load(config.models)
    images = images if config.from_scratch else _limit_to_memory(images, config)
    parts = _select_parts(images, config)
    plates = map_forked(
        lambda n: compute_identities(images[n], models.recognizer), len(images), "sorting"
    )
    split = split_dataset(images, plates, config.seed)
    parts = (
        parts if config.from_scratch else _select_validatable_parts(parts, split.validation, config)
    )
    config.notify(f"learning from {len(split.training)} images; judging on {len(split.validation)}")
    work = out.with_name(f"{out.name}.part")
    claim_directory(work, _compute_fingerprint(images, config))

    # Where each part that is not the shipped one comes from.
    directories = {
        part: get_network_directory(names[0], config.models) for part, names in _FILES.items()
    }
    own = {part: directory for part, directory in directories.items() if directory == config.models}
    any_kept = False
    for part in parts:
        train, validate = {
            "detector": (train_detector, validate_detector),
            "reader": (train_recognizer, validate_recognizer),
        }[part]
        minutes = config.minutes and config.minutes / len(parts)
        train(split.training, replace(config, minutes=minutes), work / part)
        if part == "detector" and not config.from_scratch:
            _restore_heatmap_unless_better(directories[part], work / part, models, split.validation)
        trial = _replace_part(models, Models.load(work / part), part)
        before = None if config.from_scratch else validate(models, split.validation)
        report_outcome(outcome := Outcome(part, before, validate(trial, split.validation)))
        if outcome.is_kept:
            models, own[part], any_kept = trial, work / part, True
    if any_kept:
        _write_models(own, models, work / "networks", out)
    shutil.rmtree(work)
    return any_kept


def _limit_to_memory(
    images: Sequence[LabelledImage], config: TrainingConfig
) -> list[LabelledImage]:
    """A random choice, which prefers images whose labels someone has checked."""
    shuffled = Random(config.seed).sample(images, len(images))
    chosen: list[LabelledImage] = []
    pixels = 0
    for image in sorted(shuffled, key=lambda each: (each.model_texts, each.model_boxes)):
        if (pixels := pixels + read_pixel_count(image.path)) > _MAX_PIXELS:
            config.notify(f"using {len(chosen)} of the {len(images)} images, which is enough")
            break
        chosen.append(image)
    return chosen


def _select_parts(images: Sequence[LabelledImage], config: TrainingConfig) -> list[Part]:
    """The requested parts for which the labels have training data."""
    skip_reasons: dict[Part, str] = {}
    if not any(len(image.boxes) for image in images):
        raise DatasetError("the images have no labelled plate")
    if all(image.model_boxes for image in images if len(image.boxes)):
        skip_reasons["detector"] = (
            "every box is model-labelled, so the detector has nothing to learn"
        )
    if not (config.plates or any(any(image.texts) for image in images)):
        skip_reasons["reader"] = (
            "no plate is labelled with a text, so the reader has nothing to learn"
        )
    requested: list[Part] = [config.only] if config.only else list(_FILES)
    if set(requested) <= set(skip_reasons):
        raise DatasetError("; ".join(skip_reasons[part] for part in requested))
    if unknown := set(config.unread) - {image.group for image in images}:
        raise OptionError(f"no image is of the group '{min(unknown)}'")
    for part in skip_reasons.keys() & requested:
        config.notify(skip_reasons[part])
    return [part for part in requested if part not in skip_reasons]


def _select_validatable_parts(
    parts: list[Part], validation: Sequence[LabelledImage], config: TrainingConfig
) -> list[Part]:
    """Drops the recognizer if the validation split has no text, since any result would pass."""
    if "reader" not in parts or any(any(image.texts) for image in validation):
        return parts
    skip_reason = (
        "no plate that was set aside has a text to judge a new reader on: label more with texts"
    )
    if parts == ["reader"]:
        raise DatasetError(skip_reason)
    config.notify(skip_reason)
    return ["detector"]


def _compute_fingerprint(
    images: Sequence[LabelledImage], config: TrainingConfig
) -> dict[str, object]:
    """All that decides the result."""
    labels, start = hashlib.sha256(), hashlib.sha256()
    for image in images:
        labels.update(f"{image.path.name!r} {image.boxes.tolist()} {image.texts!r}".encode())
    for name in NETWORK_FILES[:-1]:
        if path := find_network(name, config.models):
            start.update(path.read_bytes())
    settings = {name: repr(value) for name, value in vars(config).items() if name != "notify"}
    return settings | {"labels": labels.hexdigest()[:12], "models": start.hexdigest()[:12]}


def _restore_heatmap_unless_better(
    old: Path, new: Path, models: Models, validation: Sequence[LabelledImage]
) -> None:
    """Copies the old heatmap network into `new`, unless the new one gains `_CLEAR_GAIN`.

    It already proposes nearly every plate at most sites, and forgets more than the verifier does.
    """
    both = _replace_part(models, Models.load(new), "detector")
    verifier_only = replace(both, heatmap=models.heatmap)
    gain = (
        validate_detector(both, validation).balance
        - validate_detector(verifier_only, validation).balance
    )
    if gain < _CLEAR_GAIN:
        shutil.copyfile(old / HEATMAP_MODEL, new / HEATMAP_MODEL)


def _replace_part(models: Models, new: Models, part: Part) -> Models:
    if part == "reader":
        return replace(
            models,
            recognizer_path=new.recognizer_path,
            large_recognizer_path=new.large_recognizer_path,
            recognizer_tuning=new.recognizer_tuning,
        )
    return replace(
        models, heatmap=new.heatmap, verifier=new.verifier, large_verifier=new.large_verifier
    )


def _write_models(own: dict[Part, Path], models: Models, staging: Path, out: Path) -> None:
    """Through `staging`, since `out` may be where some of the networks come from."""
    staging.mkdir(exist_ok=True)
    for part, directory in own.items():
        for name in _FILES[part]:
            if path := find_network(name, directory):
                shutil.copyfile(path, staging / name)
    reading = models.recognizer_tuning if "reader" in own else None
    Manifest(detector=models.detector if "detector" in own else None, reader=reading).save(staging)
    out.mkdir(exist_ok=True)
    for name in NETWORK_FILES:
        if path_exists(staging / name):
            shutil.move(staging / name, out / name)
        else:
            (out / name).unlink(missing_ok=True)
