"""Gross errors, flagged by k-means."""

import numpy as np
from numpy.typing import ArrayLike

from ..imaging.arrays import Mask
from .initialisation import validate_points
from .k_selection import choose_k

_MAD_TO_SIGMA = 1.4826


def flag_outliers(
    points: ArrayLike,
    *,
    min_share: float = 0.02,
    reach: float = 5.0,
    min_spread: float = 0.0,
    max_k: int = 6,
    rng: np.random.Generator | int = 0,
) -> Mask:
    """True for each point that is in a cluster of under `min_share` of them, or far from its own.

    Far is over `reach` standard deviations, in any dimension, from the cluster's median. The
    deviation is estimated from the median absolute deviation, which outliers cannot inflate, and
    is taken to be at least `min_spread`. K is chosen at the elbow.
    """
    data = validate_points(points)
    labels = choose_k(data, max_k, rng=rng).clusters.labels
    flagged = np.ones(len(data), bool)
    for label in np.flatnonzero(np.bincount(labels) >= min_share * len(data)):
        own = labels == label
        offsets = np.abs(data[own] - np.median(data[own], axis=0))
        spread = np.maximum(_MAD_TO_SIGMA * np.median(offsets, axis=0), min_spread)
        flagged[own] = (offsets > reach * spread).any(axis=1)
    return flagged
