"""Scores a plate's image quality, so that each vehicle keeps its best observation."""

import cv2
import numpy as np

from ..imaging.arrays import Pixels
from ..results import Box, Plate, Result

_COMPARED_AT_WH = 128, 32


def sharpness(frame: Pixels, result: Result) -> list[float]:
    """For each plate, how steep its edges are for its contrast: about 1 if crisp, 0 if blank.

    Plates are compared at one size, so a tiny plate scores as low as a blurred one. The worse of
    the two axes counts, since motion blurs along only one.

    Args:
        frame: The grey or BGR pixels that `result` was found in.
    """
    return [_compute_sharpness(frame, plate.box) for plate in result.plates]


def _compute_sharpness(frame: Pixels, box: Box) -> float:
    left, top, right, bottom = box.xyxy
    part = frame[max(top, 0) : bottom, max(left, 0) : right]
    if not part.size:
        return 0.0
    if part.ndim == 3:
        part = cv2.cvtColor(part, cv2.COLOR_BGR2GRAY)
    how = cv2.INTER_AREA if box.width > _COMPARED_AT_WH[0] else cv2.INTER_LINEAR
    observation = cv2.resize(part, _COMPARED_AT_WH, interpolation=how).astype(np.float32)
    steepness = min(np.diff(observation, axis=axis).std() for axis in (0, 1))
    return round(
        float(2 * steepness / (observation.std() + 5)), 3
    )  # 5 keeps noise from looking sharp


def compute_quality(plate: Plate, frame_wh: tuple[int, int], sharpness: float) -> float:
    """Higher for a better image. How well it reads counts most, and its size least."""
    legibility = 1 / (1.05 - (plate.text_score or 0))  # 20 at 1, 10 at 0.95, and 2 at 0.55
    whole = 1 if is_inside_frame(plate.box, frame_wh) else 0.3
    return float(legibility * (0.1 + sharpness) * plate.score**2 * plate.box.size**0.25 * whole)


def is_inside_frame(box: Box, frame_wh: tuple[int, int]) -> bool:
    """Whether the box is clear of the frame's edges."""
    left, top, right, bottom = box.xyxy
    return min(left, top, frame_wh[0] - right, frame_wh[1] - bottom) > 1
