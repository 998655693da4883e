"""Validates networks on the held-out images. Every plate counts, however small."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..datasets.evaluation import classify_detections
from ..datasets.labels import LabelledImage
from ..datasets.text_evaluation import pair_texts
from ..locator import Locator
from ..models.model_set import Models
from ..reading.alphabet import fold

_MIN_IOU = 0.5


@dataclass(frozen=True)
class ValidationCounts:
    correct: int
    incorrect: int
    """Boxes on no plate, or texts that are not the plate's."""
    total: int

    @property
    def balance(self) -> int:
        return self.correct - self.incorrect


def validate_detector(models: Models, images: Sequence[LabelledImage]) -> ValidationCounts:
    locator = Locator(models=models)
    outcomes = [
        is_right
        for image in images
        for _, is_right in classify_detections(
            image, locator.locate(image.path), _MIN_IOU, min_size_fraction=0
        )
    ]
    return ValidationCounts(
        sum(outcomes), outcomes.count(False), sum(len(image.boxes) for image in images)
    )


def validate_recognizer(models: Models, images: Sequence[LabelledImage]) -> ValidationCounts:
    """Validates end to end, from the image to the folded text."""
    locator = Locator(models=models, read=True)
    pairs = [
        pair
        for image in images
        for pair in pair_texts(image, locator.locate(image.path), 0, min_size_fraction=0)
    ]
    outcomes = [fold(read) == fold(labelled) for labelled, read in pairs if read]
    return ValidationCounts(sum(outcomes), outcomes.count(False), len(pairs))
