"""Estimates the camera's background from thumbnails."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..imaging.arrays import Pixels

_STEADY_WITHIN = 0.15  # of the scene's contrast
_STEADY_FRACTION = 0.25


def compute_background(thumbnails: Sequence[Pixels]) -> Pixels:
    return np.asarray(np.median(thumbnails, axis=0), np.uint8)


def has_steady_background(thumbnails: Sequence[Pixels]) -> bool:
    """Whether `_STEADY_FRACTION` of the image is constant over time, apart from exposure."""
    greys = np.array(
        [cv2.cvtColor(each, cv2.COLOR_BGR2GRAY)[::4, ::4] for each in thumbnails], np.float32
    )
    greys -= np.median(greys, axis=(1, 2), keepdims=True)
    greys /= greys.std(axis=(1, 2), keepdims=True) + 1
    deviation = np.median(np.abs(greys - np.median(greys, axis=0)), axis=0)
    return bool((deviation < _STEADY_WITHIN).mean() >= _STEADY_FRACTION)
