"""Rotations, weather and camera faults applied to real images, with no code from training."""

from collections.abc import Callable

import cv2
import numpy as np

from plate_locator import Locator
from plate_locator.datasets.evaluation import get_detected_boxes
from plate_locator.imaging.arrays import Floats, Pixels
from plate_locator.imaging.boxes import compute_bounds, compute_iou
from plate_locator.options import CallKeywords
from plate_locator.training.images import TrainingImage

Change = Callable[[Pixels, Floats, np.random.Generator], tuple[Pixels, Floats]]
"""Maps an image and its plate's corners to the transformed ones."""


def _build_rotation(*degrees: float) -> Change:
    """Clockwise by one of those angles, on a canvas that holds all of the image."""

    def apply_condition(
        grey: Pixels, quadrilateral: Floats, rng: np.random.Generator
    ) -> tuple[Pixels, Floats]:
        matrix = cv2.getRotationMatrix2D((0, 0), -rng.choice(degrees), 1)
        height, width = grey.shape
        reach = np.array([[0, 0], [width, 0], [width, height], [0, height]]) @ matrix[:, :2].T
        matrix[:, 2] = -reach.min(axis=0)
        canvas = cv2.warpAffine(grey, matrix, np.ptp(reach, axis=0).round().astype(int).tolist())
        return canvas, quadrilateral @ matrix[:, :2].T + matrix[:, 2]

    return apply_condition


def _build_shadow(*degrees: float) -> Change:
    def apply_condition(
        grey: Pixels, quadrilateral: Floats, rng: np.random.Generator
    ) -> tuple[Pixels, Floats]:
        angle, (x, y) = np.radians(rng.choice(degrees)), quadrilateral.mean(axis=0)
        rows, columns = np.indices(grey.shape)
        dark = (rows - y) * np.cos(angle) < (columns - x) * np.sin(angle)
        return np.where(dark, 0.3 * grey, grey).astype(np.uint8), quadrilateral

    return apply_condition


def _add_rain(
    grey: Pixels, quadrilateral: Floats, rng: np.random.Generator
) -> tuple[Pixels, Floats]:
    """Drops on 2% of the pixels, drawn out to slanting streaks 21 px long, in a haze."""
    drops = (rng.random(grey.shape) < 0.02).astype(np.float32)
    streak = cv2.line(np.zeros((21, 21), np.float32), (7, 0), (13, 20), (1,))
    wet = 0.6 * grey + 0.4 * 180 + 45 * np.minimum(cv2.filter2D(drops, -1, streak), 1.5)
    return np.minimum(wet, 255).astype(np.uint8), quadrilateral


def _add_motion_blur(
    grey: Pixels, quadrilateral: Floats, rng: np.random.Generator
) -> tuple[Pixels, Floats]:
    return cv2.blur(grey, (round(np.ptp(quadrilateral[:, 0]) / 5), 1)), quadrilateral


def _simulate_sub_stream(
    grey: Pixels, quadrilateral: Floats, rng: np.random.Generator
) -> tuple[Pixels, Floats]:
    scale = min(352 / grey.shape[1], 240 / grey.shape[0])
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    data = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)), quadrilateral * scale


CONDITIONS: dict[str, tuple[Change, CallKeywords]] = {
    "unchanged": (_build_rotation(0), {}),
    "turned 30°": (_build_rotation(-30, 30), {}),
    "turned 45°": (_build_rotation(-45, 45), {}),
    "turned 50°": (_build_rotation(-50, 50), {}),
    "a shadow's edge, level": (_build_shadow(0, 180), {}),
    "a shadow's edge, slanting": (_build_shadow(45, 135, 225, 315), {}),
    "rain and haze": (_add_rain, {}),
    "motion blur of a fifth of the plate": (_add_motion_blur, {}),
    "a 352×240 sub-stream": (_simulate_sub_stream, {}),
    "upside down": (_build_rotation(180), {}),
    "upside down, `rotation` given": (_build_rotation(180), {"rotation": 180}),
    "on its side, `rotation` given": (_build_rotation(90), {"rotation": 90}),
    "on its side, `thorough`": (_build_rotation(90, 270), {"preset": "thorough"}),
    "any angle, `thorough`": (_build_rotation(*range(0, 360, 5)), {"preset": "thorough"}),
}


def evaluate_condition(
    locator: Locator, name: str, number: int, car: TrainingImage
) -> tuple[bool, bool]:
    """Whether the car's plate is found in that condition, and whether it is found upright."""
    change, options = CONDITIONS[name]
    grey, quadrilateral = change(car.grey, car.quadrilaterals[0], np.random.default_rng(number))
    result = locator.locate(grey, **options)
    overlaps = compute_iou(compute_bounds(quadrilateral)[None], get_detected_boxes(result))[0]
    if overlaps.max(initial=0) < 0.5:
        return False, False
    corners = np.array(result.plates[overlaps.argmax()].corners)
    found, true = (complex(*(each[1] - each[0])) for each in (corners, quadrilateral))
    return True, bool(abs(np.angle(found / true, deg=True)) < 45)
