"""Step 4: the fitness of any rectangle in constant time, from integral images."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import to_corners, to_xyxy
from .bands import compute_dog_responses

Fitness = Callable[[Floats], Floats]
"""Maps (particles, 4) float32 `cxcywh` rectangles to (particles,) values; higher is better."""

_RING = (1.6, 1.8)  # the rectangle grown by this much, less the rectangle
_RING_WEIGHT = 2.0
_AREA_PRIOR = 3.0  # cells; keeps a tiny heatmap blob from scoring as well as a plate
_SIGNS = np.array([1, -1, 1, -1], np.float32)  # a box's sum, from the integral at its corners


def _build_corner_matrix(*growths: tuple[float, float]) -> Floats:
    """The matrix that takes `cxcywh` to the corners of the rectangle at each growth."""
    grown = [to_xyxy(np.diag([1, 1, *growth])) for growth in growths]
    return np.hstack([to_corners(xyxy).reshape(4, 8) for xyxy in grown]).astype(np.float32)


_OWN_CORNERS = _build_corner_matrix((1, 1))
_OWN_AND_RING_CORNERS = _build_corner_matrix((1, 1), _RING)
# From the eight readings: the inside, and the weighted ring (grown less inside).
_INSIDE_AND_RING = np.kron(
    np.array([[1, -_RING_WEIGHT], [0, _RING_WEIGHT]], np.float32), _SIGNS[:, None]
)


def _sample_integral(integral: Floats, corners: Floats) -> Floats:
    """Bilinear readings, which are the exact integrals up to fractional coordinates."""
    points = corners.reshape(len(corners), -1, 2)
    return cv2.remap(integral, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def build_heatmap_fitness(heatmap: Floats) -> Fitness:
    """inside / (area + 2 x ring + 3): near 1 for a rectangle that holds one patch and no more."""
    integral = cv2.integral(heatmap, sdepth=cv2.CV_32F)

    def compute_fitness(cxcywh: Floats) -> Floats:
        sums = _sample_integral(integral, cxcywh.dot(_OWN_AND_RING_CORNERS)).dot(_INSIDE_AND_RING)
        values: Floats = sums[:, 0] / (cxcywh[:, 2] * cxcywh[:, 3] + sums[:, 1] + _AREA_PRIOR)
        return values

    return compute_fitness


def build_texture_fitness(grey: Pixels, combine: Literal["sum", "norm"]) -> Fitness:
    """The published fitness: the sum, or norm, of the three DoG responses' standard deviations."""
    responses = cv2.merge(compute_dog_responses(grey))
    totals, squares = cv2.integral2(responses, sdepth=cv2.CV_64F, sqdepth=cv2.CV_64F)

    def compute_fitness(cxcywh: Floats) -> Floats:
        corners = cxcywh.dot(_OWN_CORNERS)
        area = cxcywh[:, 2:3] * cxcywh[:, 3:]
        mean, mean_square = (
            _SIGNS @ _sample_integral(each, corners) / area for each in (totals, squares)
        )
        variances = np.maximum(mean_square - mean**2, 0)
        values = np.sqrt(variances).sum(1) if combine == "sum" else np.sqrt(variances.sum(1))
        return np.asarray(values, np.float32)

    return compute_fitness
