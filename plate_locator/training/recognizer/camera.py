"""Photographs a flat plate: from some angle and distance, in some light, with a camera's faults."""

import math
from random import Random

import cv2
import numpy as np

from ...imaging.arrays import Floats, Pixels

_UNIT_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_NOISE = np.random.default_rng(0).standard_normal((768, 1024), np.float32)


def draw_pose(rng: Random, size: float, aspect: float, tilt: float) -> Floats:
    """The corners, around the origin, of a plate of that size seen from a random side."""
    aspect *= 1 - 0.45 * rng.random() ** 3
    flat = _UNIT_CORNERS * (size * math.sqrt(aspect), size / math.sqrt(aspect))
    roll, slope, lean, depth = (rng.gauss(0, spread * tilt) for spread in (0.05, 0.05, 0.1, 0.07))
    rotated = flat @ np.array([[1, roll + slope], [lean - roll, 1]])
    return rotated / (1 + depth * _UNIT_CORNERS[:, :1])


def simulate_camera(
    flat: Pixels,
    plate: Floats,
    corners: Floats,
    size_wh: tuple[int, int],
    degradation: float,
    rng: Random,
) -> Pixels:
    """An image in which the corners `plate` of `flat` lie at `corners`.

    `degradation`, from 0 to 1, scales the blur and the noise.
    """
    across = math.dist(plate[0], plate[1]) / math.dist(corners[0], corners[1])
    down = math.dist(plate[0], plate[3]) / math.dist(corners[0], corners[3])
    lens = 0.3 + degradation * 0.7 * rng.random() ** 3  # in the image's pixels
    flat = cv2.GaussianBlur(
        flat, _get_kernel_size(lens * across, lens * down), lens * across, None, lens * down
    )
    matrix = cv2.getPerspectiveTransform(
        (plate - 0.5).astype(np.float32), (corners - 0.5).astype(np.float32)
    )
    pixels = cv2.warpPerspective(flat, matrix, size_wh, borderMode=cv2.BORDER_REPLICATE)
    light = _apply_lighting(pixels.astype(np.float32), corners, rng)
    if rng.random() < 0.17 * degradation:
        light = _apply_motion_blur(light, math.dist(corners[0], corners[1]), rng)
    return _simulate_sensor(light, degradation, rng)


def _get_kernel_size(sigma_x: float, sigma_y: float) -> tuple[int, int]:
    return 2 * math.ceil(1.8 * sigma_x) + 1, 2 * math.ceil(1.8 * sigma_y) + 1


def _apply_lighting(light: Floats, corners: Floats, rng: Random) -> Floats:
    """Uneven light, the hard edge of a shadow, and glare."""
    size_wh = light.shape[::-1]
    if rng.random() < 0.4:
        field = np.array([rng.uniform(0.55, 1.15) for _ in range(8)], np.float32).reshape(2, 4)
        light *= cv2.resize(field, size_wh)
    if rng.random() < 0.2:
        angle = rng.gauss(0, 0.1) if rng.random() < 0.6 else rng.uniform(-math.pi, math.pi)
        x, y = corners[0] + (corners[2] - corners[0]) * rng.uniform(0.15, 0.75)
        rows = (np.arange(size_wh[1], dtype=np.float32)[:, None] - float(y)) * math.cos(angle)
        columns = (np.arange(size_wh[0], dtype=np.float32) - float(x)) * math.sin(angle)
        light *= np.clip(0.7 + (rows + columns) * rng.uniform(0.1, 0.5), rng.uniform(0.25, 0.7), 1)
    if rng.random() < 0.12:
        field = np.array([rng.random() ** 4 for _ in range(15)], np.float32).reshape(3, 5)
        light += cv2.resize(field, size_wh) * rng.uniform(50, 170)
    return light


def _apply_motion_blur(light: Floats, plate_width: float, rng: Random) -> Floats:
    length, angle = plate_width * rng.uniform(0.005, 0.022), rng.uniform(0, math.pi)
    reach = math.ceil(length)
    dx, dy = round(length * math.cos(angle)), round(length * math.sin(angle))
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(kernel, (reach - dx, reach - dy), (reach + dx, reach + dy), (1,))
    return cv2.filter2D(light, -1, kernel / kernel.sum())


def _simulate_sensor(light: Floats, degradation: float, rng: Random) -> Pixels:
    """Exposure, noise, sharpening and compression."""
    exposure = rng.random()
    if exposure < 0.15:  # burnt out, which thins dark characters and swells light ones
        middle = light[len(light) // 3 : -len(light) // 3].mean()
        gain, offset = min(3.0, rng.uniform(185, 275) / (middle + 40)) * 1.15, 0.0
    elif exposure < 0.35:
        gain, offset = rng.uniform(0.18, 0.55), rng.uniform(0, 90)
    else:
        gain, offset = rng.uniform(0.65, 1.15), rng.uniform(-15, 25)
    height, width = light.shape
    top, left = rng.randrange(len(_NOISE) - height), rng.randrange(_NOISE.shape[1] - width)
    grain = _NOISE[top : top + height, left : left + width]
    noise = degradation * 9 * rng.random() ** 2 * min(1, gain + 0.2)
    pixels = cv2.addWeighted(light, gain, grain, noise, offset, dtype=cv2.CV_8U)
    if rng.random() < 0.2:
        amount = rng.uniform(0.5, 2)
        soft = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.8, 1.6))
        pixels = cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)
    if rng.random() < 0.4 * degradation:
        _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(25, 90)])
        pixels = np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))
    return 255 - pixels if rng.random() < 0.07 else pixels
