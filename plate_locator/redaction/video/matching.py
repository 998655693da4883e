"""Finds a patch of one frame in another, by normalised cross-correlation at a small size."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...imaging.arrays import Floats, Pixels
from ...imaging.boxes import compute_sizes, to_cxcywh
from ...imaging.pyramid import Pyramid

_PATCH_SIZE = 24  # pixels: the square root of a patch's area, as it is compared
_DISTANCE_COST = (
    0.1  # correlation penalty at the search radius, so the nearer of two equal matches wins
)
_MIN_DEVIATION = 1.0  # grey levels; a flatter patch correlates with anything
_THUMBNAIL_WH = (32, 18)
_SAME_SCENE = 0.6  # correlation of two frames' thumbnails


@dataclass(frozen=True)
class Match:
    correlation: float
    """From -1 to 1."""
    centre: Floats
    scale: float


class Patch:
    """A template: the pixels of one box in one frame."""

    def __init__(self, frame: Pyramid, xyxy: Floats) -> None:
        centre, sides = np.split(to_cxcywh(xyxy), 2)
        self._step = max(1.0, float(compute_sizes(xyxy)) / _PATCH_SIZE)
        self._size_wh = np.maximum(4, np.rint(sides / self._step)).astype(int)
        self._pixels = _sample_window(frame, centre, self._size_wh, self._step)
        self._is_flat = self._pixels.std() < _MIN_DEVIATION

    def find_match(self, frame: Pyramid, near: Floats, reach: float, scale: float = 1) -> Match:
        """The best match within `reach` times the patch's size, at the given `scale`."""
        if self._is_flat:
            return Match(0, near, scale)
        step, radius = self._step * scale, max(2, round(reach * _PATCH_SIZE))
        around = _sample_window(frame, near, self._size_wh + 2 * radius, step)
        correlation = cv2.matchTemplate(around, self._pixels, cv2.TM_CCOEFF_NORMED)
        costs = _DISTANCE_COST * np.linspace(-1, 1, 2 * radius + 1, dtype=np.float32) ** 2
        x, y = cv2.minMaxLoc(correlation - costs - costs[:, None])[3]
        offset = (
            np.array(
                [
                    x + _interpolate_peak(correlation[y], x),
                    y + _interpolate_peak(correlation[:, x], y),
                ]
            )
            - radius
        )
        return Match(float(correlation[y, x]), near + offset * step, scale)


def is_scene_cut(before: Pyramid, after: Pyramid, width: int) -> bool:
    """Whether two frames of this width show different scenes."""
    a, b = (
        cv2.resize(each.get_level(width / 100)[0], _THUMBNAIL_WH, interpolation=cv2.INTER_AREA)
        for each in (before, after)
    )
    if cv2.absdiff(a, b).max() <= 8:  # also two blank frames, which have no correlation
        return False
    if min(a.std(), b.std()) < _MIN_DEVIATION:  # which OpenCV would call a perfect match
        return True
    return bool(cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED).item() < _SAME_SCENE)


def _sample_window(frame: Pyramid, centre: Floats, size_wh: Floats, step: float) -> Pixels:
    left, top = centre - size_wh * step / 2
    matrix = np.array([[step, 0, left], [0, step, top]])
    return frame.sample_patch(matrix, (int(size_wh[0]), int(size_wh[1])), 1.3 * step)


def _interpolate_peak(values: Floats, index: int) -> float:
    """How far from `index` the parabola through it and its neighbours peaks."""
    if not 0 < index < len(values) - 1:
        return 0
    before, offset, after = values[index - 1 : index + 2].tolist()
    bend = before - 2 * offset + after
    return min(0.5, max(-0.5, (before - after) / (2 * bend))) if bend < 0 else 0
