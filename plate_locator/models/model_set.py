"""A set of networks, loaded together with what was tuned for them."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..detection import heatmap, verifier
from ..detection.bands import CHANNELS
from ..detection.tuning import DetectorTuning
from ..errors import OptionError
from ..inference.network import Network, load_network
from ..paths import path_exists
from ..reading import rectification
from ..reading.recognizer import Recognizer
from ..reading.tuning import RecognizerTuning
from .manifest import MANIFEST, Manifest

SHIPPED_MODELS = Path(__file__).parent
HEATMAP_MODEL = "evidence.onnx"
VERIFIER_MODEL = "verifier.onnx"
LARGE_VERIFIER_MODEL = "verifier-large.onnx"
RECOGNIZER_MODEL = "reader.onnx"
LARGE_RECOGNIZER_MODEL = "reader-large.onnx"
DETECTOR_MODELS = (HEATMAP_MODEL, VERIFIER_MODEL, LARGE_VERIFIER_MODEL)
RECOGNIZER_MODELS = (RECOGNIZER_MODEL, LARGE_RECOGNIZER_MODEL)


@dataclass(frozen=True)
class Models:
    """The detector's networks and the recognizer's, each with the numbers that belong to them."""

    heatmap: Network
    verifier: Network
    large_verifier: Network
    """For the second pass. It is `verifier` in a set that has no large one."""
    detector: DetectorTuning
    recognizer_path: Path
    large_recognizer_path: Path | None
    recognizer_tuning: RecognizerTuning

    @cached_property
    def recognizer(self) -> Recognizer:
        """Loaded on first use, which most images that are only located never make."""
        large = load_network(self.large_recognizer_path) if self.large_recognizer_path else None
        return Recognizer(load_network(self.recognizer_path), self.recognizer_tuning, large)

    @classmethod
    def load(cls, directory: str | os.PathLike[str] | None = None) -> Models:
        """The shipped networks, or those in `directory`.

        A directory may hold a detector, a recognizer or both; what it lacks is taken from the
        shipped set. So are a detector's thresholds and score weights, if its manifest gives none. A
        large network is optional, and only ever runs beside the small one of its own directory.

        Raises:
            OptionError: The directory holds no network, or a file in it cannot be used.
        """
        own = Path(directory or SHIPPED_MODELS)
        has_detector = any(_has_file(own, name) for name in DETECTOR_MODELS)
        has_recognizer = any(_has_file(own, name) for name in RECOGNIZER_MODELS)
        if not (has_detector or has_recognizer):
            raise OptionError(
                f"cannot read networks from {own}: it is not a directory that holds "
                f"{HEATMAP_MODEL} and {VERIFIER_MODEL}, or {RECOGNIZER_MODEL}"
            )
        manifest, shipped = Manifest.load(own), Manifest.load(SHIPPED_MODELS)
        detector = own if has_detector else SHIPPED_MODELS
        tuning, reading = manifest.detector or shipped.detector, manifest.reader or shipped.reader
        if has_recognizer and not manifest.reader:
            raise OptionError(
                f"{own / RECOGNIZER_MODEL} needs the {MANIFEST} that gives its alphabet"
            )
        assert tuning and reading
        recognizer = (own if has_recognizer else SHIPPED_MODELS) / RECOGNIZER_MODEL
        large_recognizer = find_network(LARGE_RECOGNIZER_MODEL, own)
        large_verifier = find_network(LARGE_VERIFIER_MODEL, own) or detector / VERIFIER_MODEL
        if directory and manifest.reader:
            _check_recognizer(recognizer, rectification.CROP_WH, reading)
            if large_recognizer:
                _check_recognizer(large_recognizer, rectification.WIDE_CROP_WH, reading)
        if directory and has_detector:
            _check_detector(own / HEATMAP_MODEL, (8, 8, CHANNELS), (2, 2, heatmap.OUTPUTS))
            for path in (own / VERIFIER_MODEL, large_verifier):
                _check_detector(path, verifier.INPUT_SHAPE, (verifier.OUTPUTS,))
        return cls(
            load_network(detector / HEATMAP_MODEL),
            load_network(detector / VERIFIER_MODEL),
            load_network(large_verifier),
            tuning,
            recognizer,
            large_recognizer,
            reading,
        )


def get_network_directory(name: str, own: Path | None) -> Path:
    """The directory from which `Models.load(own)` loads the network `name`."""
    part = DETECTOR_MODELS if name in DETECTOR_MODELS else RECOGNIZER_MODELS
    return own if own and any(_has_file(own, each) for each in part) else SHIPPED_MODELS


def find_network(name: str, own: Path | None) -> Path | None:
    """The file that `Models.load(own)` takes for `name`, or None if that set lacks it."""
    directory = get_network_directory(name, own)
    return directory / name if _has_file(directory, name) else None


def _has_file(directory: Path, name: str) -> bool:
    """A dangling symlink counts, so that loading reports it instead of using a shipped network."""
    try:
        return path_exists(directory / name) or os.path.lexists(directory / name)
    except OSError as error:
        raise OptionError(f"cannot read networks from {directory}: {error.strerror}") from None


def _probe_output_shape(path: Path, input_shape: tuple[int, ...]) -> tuple[int, ...]:
    """A trial run, so that a wrong file is reported on loading and not at the first plate."""
    network = load_network(path)
    try:
        return network(np.zeros((1, *input_shape), np.uint8)).shape[1:]
    except Exception:  # onnxruntime's exceptions have no common base class
        raise OptionError(f"{path} is not what its name says: it takes another input") from None


def _check_detector(path: Path, input_shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if _probe_output_shape(path, input_shape) != expected:
        raise OptionError(
            f"{path} does not have the output shape {expected}: "
            "train it again, or leave out `models` to use the shipped networks"
        )


def _check_recognizer(path: Path, view_wh: tuple[int, int], tuning: RecognizerTuning) -> None:
    view = rectification.standardise_crop(np.zeros(view_wh[::-1], np.uint8))
    outputs = math.prod(_probe_output_shape(path, view.shape))
    if outputs != rectification.CORNER_OFFSETS.stop + rectification.POSITION_COUNT * (
        1 + len(tuning.alphabet)
    ):
        raise OptionError(f"{path} does not read its manifest's {len(tuning.alphabet)} characters")
