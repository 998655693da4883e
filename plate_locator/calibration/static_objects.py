"""Distinguishes static objects, such as signs and parked cars, from passing traffic.

Detection frequency cannot do that, since a sign may be detected in one frame of ten. Instead, a
box's content is matched at the same position in many other frames.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..imaging.arrays import Floats, Mask, Pixels
from ..imaging.boxes import to_cxcywh

_THUMBNAIL_SIDE = 640
_MIN_PATCH_WH = (24, 12)  # fewer pixels would match something by chance
_SEARCH_RADIUS = 8  # thumbnail pixels; a camera shift also rotates the view slightly
_MIN_CORRELATION = (
    0.8  # correlation; a sign reaches 0.95, and different plates at one barrier about 0.6
)
_SAMPLE_COUNT = 15
_MIN_STATIC_FRACTION = 1 / 3  # of the samples: cars hide a sign at times, and so may the night


@dataclass(frozen=True)
class BoxPatch:
    """A box's pixels and centre in its frame's thumbnail."""

    grey: Pixels
    centre: Floats


def make_thumbnail(pixels: Pixels) -> Pixels:
    scale = _THUMBNAIL_SIDE / max(pixels.shape[:2])
    size_wh = [max(32, round(side * scale)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size_wh, interpolation=cv2.INTER_AREA)


def extract_patches(
    thumbnail: Pixels, boxes: Floats, frame_wh: tuple[int, int]
) -> tuple[BoxPatch, ...]:
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY)
    scaled = to_cxcywh(boxes) * np.tile(np.divide(grey.shape[::-1], frame_wh), 2)
    return tuple(
        BoxPatch(_crop_patch(grey, box[:2], np.maximum(box[2:], _MIN_PATCH_WH)), box[:2])
        for box in scaled
    )


class StaticObjectDetector:
    """Matches patches against frames sampled from the whole recording.

    Args:
        thumbnails: Of some of the frames, by their index.
        shifts: For every frame: how far its scene lies from the usual place, in its own pixels.
    """

    def __init__(
        self,
        thumbnails: Mapping[int, Pixels],
        shifts: Mapping[int, Floats],
        frame_wh: tuple[int, int],
    ) -> None:
        sampled = list(thumbnails)[:: math.ceil(len(thumbnails) / _SAMPLE_COUNT)]
        self._samples = {n: cv2.cvtColor(thumbnails[n], cv2.COLOR_BGR2GRAY) for n in sampled}
        self._shifts = {n: each * _THUMBNAIL_SIDE / max(frame_wh) for n, each in shifts.items()}

    def flag_static(self, patches: Sequence[BoxPatch], frame: int) -> Mask:
        """True for each of a frame's `patches` that shows a static object."""
        needed = max(2, _MIN_STATIC_FRACTION * len(self._samples))
        counts = [
            sum(self._contains_patch(n, patch, frame) for n in self._samples) for patch in patches
        ]
        return np.array(counts) >= needed

    def _contains_patch(self, sample: int, patch: BoxPatch, frame: int) -> bool:
        # A sign moves with a camera shift, but the camera's clock overlay does not.
        shift = self._shifts[sample] - self._shifts[frame]
        positions = [patch.centre + shift] + [patch.centre] * bool(
            np.abs(shift).max() > _SEARCH_RADIUS / 2
        )
        around_wh = np.add(patch.grey.shape[::-1], 2 * _SEARCH_RADIUS)
        return any(
            cv2.matchTemplate(around, patch.grey, cv2.TM_CCOEFF_NORMED).max() >= _MIN_CORRELATION
            for around in (
                _crop_patch(self._samples[sample], position, around_wh) for position in positions
            )
        )


def _crop_patch(grey: Pixels, centre: Floats, size_wh: Floats) -> Pixels:
    """Crops on integer pixels, since interpolation would blur. The border is replicated."""
    size = np.rint(size_wh).astype(int)
    middle = np.rint(centre - size / 2) + (size - 1) / 2
    return cv2.getRectSubPix(grey, size.tolist(), middle.tolist())
