"""Puts sprites into images, in perspective and in the image's light."""

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import clip_boxes, compute_bounds, to_corners


def get_sprite_corners(sprite: Pixels) -> Floats:
    return to_corners(np.array([0, 0, sprite.shape[1], sprite.shape[0]], np.float32))


def draw_pose(
    rng: np.random.Generator, sprite: Pixels, centre: Floats, size: float, tilt: float = 1.0
) -> Floats:
    """The corners of a sprite of that size seen from a random side; `tilt` 0 faces the camera."""
    height, width = sprite.shape[:2]
    flat = (get_sprite_corners(sprite) - (width / 2, height / 2)) / (width * height) ** 0.5
    roll, slope, lean, depth = rng.normal(0, (0.09, 0.12, 0.08, 0.05)).clip(-0.4, 0.4) * tilt
    narrow = 1 - tilt * 0.35 * rng.random() ** 2
    if tilt >= 1 and rng.random() < 0.12:  # a car parked side-on to the camera
        narrow, slope = rng.uniform(0.35, 0.65), rng.normal(0, 0.35)
    rotated = flat @ np.array([[narrow, roll + slope * narrow], [lean - roll, 1]])
    rotated /= 1 + depth * flat[:, :1] / flat[:, 0].max()
    return np.asarray(centre + rotated * size, np.float32)


def _clip_window(image: Pixels, xyxy: Floats) -> tuple[int, int, int, int]:
    left, top, right, bottom = (
        clip_boxes(xyxy, (image.shape[1], image.shape[0])).astype(int).tolist()
    )
    return left, top, right, bottom


def paste_sprite(image: Pixels, sprite: Pixels, corners: Floats, blur: float = 0.0) -> None:
    """Lay a BGRA sprite on a grey or BGR image, with its corners at `corners`."""
    left, top, right, bottom = _clip_window(image, compute_bounds(corners) + (-3, -3, 4, 4))
    part = image[top:bottom, left:right]
    if not part.size:
        return
    sides = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    shown = np.clip(sides * 1.3, 2, sprite.shape[1::-1]).astype(int).tolist()
    layers: Floats = sprite.astype(np.float32)
    layers[..., :3] *= layers[..., 3:] / 255  # premultiplied, so edges take no colour from outside
    layers = cv2.resize(layers, shown, interpolation=cv2.INTER_AREA)
    target = (corners - (left, top) - 0.5).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(get_sprite_corners(layers) - 0.5, target)
    layers = cv2.warpPerspective(layers, matrix, part.shape[1::-1])
    if blur:
        layers = cv2.GaussianBlur(layers, (0, 0), blur)
    colour, behind = layers[..., :3], 1 - layers[..., 3:] / 255
    if image.ndim == 2:
        colour, behind = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY), behind[..., 0]
    part[:] = np.clip(part * behind + colour, 0, 255)


def match_lighting(image: Pixels, xyxy: Floats, sprite: Pixels, rng: np.random.Generator) -> Pixels:
    """The sprite with about the black and white levels that the image has round `xyxy`."""
    left, top, right, bottom = _clip_window(image, xyxy)
    part = image[top:bottom, left:right]
    black, white = np.percentile(part, (3, 98)) if part.size else np.array([0.0, 255.0])
    white = max(white * rng.uniform(0.85, 1.25), black + 45)
    lit = sprite.copy()
    lit[..., :3] = np.clip(black + sprite[..., :3] * ((white - black) / 235), 0, 255)
    return lit


def erase_box(image: Pixels, xyxy: Floats) -> None:
    """Paint over a box by blending the rows above and below it."""
    left, top, right, bottom = _clip_window(image, xyxy + (-1, -1, 2, 2))
    if right > left and bottom > top:
        rims = cv2.blur(image[[top, bottom - 1], left:right], (7, 1))
        image[top:bottom, left:right] = cv2.resize(rims, (right - left, bottom - top))


def draw_glow(image: Pixels, centre: Floats, radii: Floats, strength: float = 1.0) -> None:
    """A lamp: a burnt-out core within a wide halo."""
    left, top, right, bottom = _clip_window(
        image, np.concatenate([centre - 5 * radii, centre + 5 * radii])
    )
    y, x = np.ogrid[top:bottom, left:right]
    distance = ((x - centre[0]) / radii[0]) ** 2 + ((y - centre[1]) / radii[1]) ** 2
    light = strength * (420 * np.exp(-(distance**2)) + 110 * np.exp(-distance / 5))
    part = image[top:bottom, left:right]
    part[:] = np.minimum(part + (light if image.ndim == 2 else light[..., None]), 255)
