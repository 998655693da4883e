"""The corpus from which the detector's networks draw examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from ...imaging.arrays import Floats
from ...imaging.boxes import compute_areas, compute_bounds, compute_iou, compute_sizes, to_corners
from ..images import TrainingImage

_MIN_PLATE_SIZE = 9.0  # pixels; a smaller label was inferred from context


class WeightedSampler[T]:
    """Draws items by weight, with replacement."""

    def __init__(self, weighted: Sequence[tuple[T, float]]) -> None:
        self._items = [item for item, _ in weighted]
        self._totals = np.cumsum([weight for _, weight in weighted])

    def __len__(self) -> int:
        return len(self._items)

    def draw_item(self, rng: np.random.Generator) -> T:
        return self._items[self._totals.searchsorted(rng.random() * self._totals[-1])]


@dataclass(frozen=True)
class MinedCandidates:
    """The candidates that the partly trained locator proposes in one image."""

    corners: Floats
    """(candidates, 4, 2)"""
    weights: Floats
    """Sampling weights, which are higher for harder candidates."""
    plates: Floats
    """The plate that each lies on, or -1 for a false positive."""
    quadrilaterals: Floats
    """Model-labelled corners for each of the image's plates."""
    scores: Floats
    """The best score on each of the image's plates."""
    unlabelled: Floats
    """`xyxy` of the false positives that a second opinion takes for plates."""


def _find_close_pair(image: TrainingImage) -> list[Floats]:
    """The box around an image's last two plates, if it could be taken for one plate."""
    if len(pair := image.boxes[-2:]) < 2 or compute_iou(pair[:1], pair[1:]).item() > 0.1:
        return []
    both = compute_bounds(pair.reshape(4, 2))
    return [to_corners(both)] if compute_areas(both) < 1.7 * compute_areas(pair).sum() else []


class Corpus:
    def __init__(
        self, images: Sequence[TrainingImage], candidates: Sequence[MinedCandidates] = ()
    ) -> None:
        self.images = WeightedSampler([(image, image.weight) for image in images])
        plateless = [image for image in images if not (len(image.boxes) or len(image.ignored))]
        self.plateless = WeightedSampler([(image, 1.0) for image in plateless])
        false_positives = [
            ((image, each), 0.5) for image in images for each in to_corners(image.hard_negatives)
        ]
        false_positives += [
            ((image, pair), 1.5) for image in images for pair in _find_close_pair(image)
        ]
        # A plate may fill its image, so a whole image is a hard negative.
        false_positives += [
            ((p, to_corners(np.array([0.0, 0, *p.size_wh]))), 0.4) for p in plateless
        ]
        plates, hits = [], []
        for image, found in zip_longest(images, candidates):
            size = compute_sizes(image.boxes)
            weights = np.full(len(size), image.weight)
            if found:
                # A missed plate is shown more often, unless it is too small to be made out.
                weights *= 1 + 1.5 * (1 - found.scores) * (size >= 2 * _MIN_PLATE_SIZE)
                for corners, weight, on in zip(
                    found.corners, found.weights, found.plates, strict=True
                ):
                    if on < 0:
                        false_positives.append(((image, corners), weight))
                    else:
                        hits.append(((image, int(on), corners), weight * image.weight))
            for index in np.flatnonzero(size >= _MIN_PLATE_SIZE).tolist():
                plates.append(((image, index), weights[index]))
        self.plates = WeightedSampler(plates)
        self.false_positives = WeightedSampler(false_positives)
        """Hard negatives, and the locator's own false positives."""
        self.true_positives = WeightedSampler(hits)
        """The swarm's own boxes on plates."""
