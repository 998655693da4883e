"""Operations on BGRA sprites that plates, signs and lamps share."""

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels

Colour = tuple[int, int, int]


def make_blank_sprite(aspect: float, colour: Colour, area: int = 14_000) -> Pixels:
    """An opaque BGRA rectangle."""
    height = round((area / aspect) ** 0.5)
    return np.full((height, round(height * aspect), 4), (*colour, 255), np.uint8)


def round_corners(sprite: Pixels, radius_fraction: float) -> None:
    """Makes the corners transparent. The radius is a fraction, under 0.5, of the shorter side."""
    height, width = sprite.shape[:2]
    radius = int(min(width, height) * radius_fraction)
    inner = np.pad(np.ones((height - 2 * radius, width - 2 * radius), np.uint8), radius)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    sprite[..., 3] = 255 * cv2.dilate(inner, disc)


def apply_weathering(sprite: Pixels, rng: np.random.Generator) -> Pixels:
    """Uneven light, dirt and, at times, the shadow of a boot lid."""
    light: Floats = cv2.resize(rng.uniform(rng.uniform(0.65, 1), 1, (3, 5)), sprite.shape[1::-1])
    if rng.random() < 0.2:
        light[: int(len(light) * rng.uniform(0.1, 0.5))] *= rng.uniform(0.45, 0.85)
    sprite[..., :3] = sprite[..., :3] * light[..., None]
    return sprite
