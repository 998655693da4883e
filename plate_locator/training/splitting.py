"""Splits a dataset so that no vehicle is in both the training and the validation split."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from random import Random

import cv2
import numpy as np

from ..datasets.labels import LabelledImage
from ..errors import DatasetError
from ..imaging.arrays import Floats
from ..imaging.boxes import to_corners
from ..imaging.pyramid import Pyramid
from ..reading import rectification
from ..reading.alphabet import fold, normalise
from ..reading.formats import get_formats
from ..reading.recognizer import Recognizer
from .images import read_grey

_VALIDATION_FRACTION, _MAX_VALIDATION_COUNT = 0.2, 200
_MIN_VALIDATION_COUNT = 2
_SAME_PLATE_CORRELATION = 0.8
"""Plates whose descriptors correlate by this much are treated as one."""
_DESCRIPTOR_WH = (48, 18)
_MIN_FUZZY_TEXT_LENGTH = 5


@dataclass(frozen=True)
class Identity:
    """Two plates belong to one vehicle if they have a common key or similar descriptors."""

    keys: frozenset[str]
    descriptor: Floats
    """A unit vector."""


@dataclass(frozen=True)
class Split:
    training: list[LabelledImage]
    validation: list[LabelledImage]


def compute_identities(image: LabelledImage, recognizer: Recognizer) -> list[Identity]:
    """One for each plate. Raises `DatasetError` if the image cannot be used."""
    pyramid, found = Pyramid(read_grey(image)), []
    # Roboflow exports several changed copies of an image, as NAME.rf.HASH.jpg.
    original, is_copy, _ = image.path.name.partition(".rf.")
    for box, quadrilateral, text in zip(image.boxes, image.corners, image.texts, strict=True):
        corners = to_corners(box) if np.isnan(quadrilateral).any() else quadrilateral
        keys = _build_text_keys(text or _read_text(recognizer, pyramid, corners))
        keys |= {f"file {original}"} if is_copy else set()
        found.append(
            Identity(
                frozenset(keys), _compute_descriptor(rectification.rectify_crop(pyramid, corners))
            )
        )
    return found


def _read_text(recognizer: Recognizer, pyramid: Pyramid, corners: Floats) -> str:
    return (
        recognizer.combine_passes([recognizer.run_pass(pyramid, corners)], get_formats((), ())).text
        or ""
    )


def _build_text_keys(text: str) -> set[str]:
    """Texts that differ by one character share a key, since one may be a misreading."""
    text = fold(normalise(text))
    shortened = {text[:n] + text[n + 1 :] for n in range(len(text))}
    return ({text} | (shortened if len(text) >= _MIN_FUZZY_TEXT_LENGTH else set())) - {""}


def _compute_descriptor(view: Floats) -> Floats:
    """The characters, without the rim and the rows that every plate of a kind has."""
    small = cv2.resize(view[8:-8, 16:-16], _DESCRIPTOR_WH, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.7)
    detail = (small - cv2.blur(small, (9, 1))).ravel()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6))


def split_dataset(
    images: Sequence[LabelledImage], plates: Sequence[Sequence[Identity]], seed: int
) -> Split:
    """Holds out about a fifth of the vehicles, and of the images that show none.

    An image with vehicles of both splits, such as one parked in view all day, is in both. Each
    split ignores the other's plates.

    Raises:
        DatasetError: There are too few vehicles.
    """
    rng, flat = Random(seed), [each for own in plates for each in own]
    is_validation = iter(_choose_validation_plates(flat, rng))
    empty = [number for number, own in enumerate(plates) if not own]
    validation_empty = set(
        rng.sample(empty, min(_MAX_VALIDATION_COUNT, round(_VALIDATION_FRACTION * len(empty))))
    )
    split = Split([], [])
    for number, image in enumerate(images):
        validation = np.array([next(is_validation) for _ in plates[number]], bool)
        if validation.any() or number in validation_empty:
            split.validation.append(_keep_plates(image, validation))
        if not (validation.all() and (len(validation) or number in validation_empty)):
            split.training.append(_keep_plates(image, ~validation))
    return split


def _choose_validation_plates(plates: Sequence[Identity], rng: Random) -> list[bool]:
    by_key = defaultdict(list)
    for number, plate in enumerate(plates):
        for key in plate.keys:
            by_key[key].append(number)
    descriptors = np.array([plate.descriptor for plate in plates])

    def find_same_vehicle(first: int) -> set[int]:
        found, pending = {first}, [first]
        while pending:
            plate = plates[pending.pop()]
            same = set(
                np.flatnonzero(descriptors @ plate.descriptor >= _SAME_PLATE_CORRELATION).tolist()
            )
            same.update(number for key in plate.keys for number in by_key[key])
            pending += same - found
            found |= same
        return found

    target_count = max(
        _MIN_VALIDATION_COUNT, min(_MAX_VALIDATION_COUNT, _VALIDATION_FRACTION * len(plates))
    )
    seen: set[int] = set()
    validation: set[int] = set()
    for number in rng.sample(range(len(plates)), len(plates)):
        if number not in seen and len(validation) < target_count:
            seen |= (vehicle := find_same_vehicle(number))
            if len(validation) + len(vehicle) <= min(2 * target_count, len(plates) / 2):
                validation |= vehicle
    if len(validation) < _MIN_VALIDATION_COUNT:
        raise DatasetError(
            f"the {len(plates)} labelled plates are of too few different vehicles to set some "
            "aside for judging: label images of 50 or more"
        )
    return [number in validation for number in range(len(plates))]


def _keep_plates(image: LabelledImage, kept: Floats) -> LabelledImage:
    return replace(
        image,
        boxes=image.boxes[kept],
        corners=image.corners[kept],
        ignored=np.vstack([image.ignored, image.boxes[~kept]]),
        texts=tuple(compress(image.texts, kept)),
    )
