"""Whole car-park scenes with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import compute_bounds
from .cars import Car, draw_car
from .colour_plates import DARK_ON_LIGHT, LIGHT_ON_DARK, draw_colour_plate
from .compositing import draw_glow, draw_pose, paste_sprite
from .hard_negatives import draw_overlay, draw_sign
from .random_choice import choose_item


@dataclass(frozen=True)
class Scene:
    image: Pixels
    corners: Floats
    """(plates, 4, 2)"""
    texts: tuple[str, ...]

    @property
    def boxes(self) -> Floats:
        return compute_bounds(self.corners)


def _draw_noise(rng: np.random.Generator, size_wh: tuple[int, int], grain: int) -> Floats:
    coarse = rng.normal(0, 1, (size_wh[1] // grain + 2, size_wh[0] // grain + 2)).astype(np.float32)
    return cv2.resize(coarse, size_wh, interpolation=cv2.INTER_CUBIC)[..., None]


def draw_lot(rng: np.random.Generator, size_wh: tuple[int, int], signs: bool = False) -> Pixels:
    """An empty car park: sky, a hedge, a brick wall, and asphalt with bay lines."""
    width, height = size_wh
    sky, hedge, wall = (
        int(height * fraction * rng.uniform(0.9, 1.1)) for fraction in (0.08, 0.17, 0.3)
    )
    lot = np.full((height, width, 3), rng.uniform(80, 120), np.float32)
    lot += (
        5 * _draw_noise(rng, size_wh, 90)
        + 2 * _draw_noise(rng, size_wh, 9)
        + 3 * _draw_noise(rng, size_wh, 2)
    )
    for x in np.linspace(-0.4, 1.4, 9) + rng.uniform(-0.1, 0.1):
        far, near = (
            (int(width * (0.2 + 0.6 * x)), wall + 8),
            (int(width * x * 1.3 - 0.15 * width), height),
        )
        cv2.line(lot, far, near, (205, 208, 208), max(2, width // 260))
    lot[:hedge] = np.linspace((235, 200, 160), (240, 228, 210), hedge)[:, None]
    leaves = (48, 96, 62) * (
        1 + 0.25 * _draw_noise(rng, size_wh, 4) + 0.15 * _draw_noise(rng, size_wh, 18)
    )
    crowns = (
        np.arange(hedge)[:, None] > sky + 0.025 * height * _draw_noise(rng, size_wh, 40)[0, :, 0]
    )
    lot[:hedge][crowns] = leaves[:hedge][crowns]
    bricks = choose_item(rng, ((88, 105, 158), (150, 165, 175), (135, 135, 135)))
    lot[hedge:wall] = bricks * (1 + 0.06 * _draw_noise(rng, size_wh, 11)[hedge:wall])
    course = max(5, height // 60)
    for index, y in enumerate(range(hedge, wall, course)):
        lot[y] *= 0.78
        lot[y : min(wall, y + course), index % 2 * course :: 3 * course] *= 0.8
    image = np.clip(lot, 0, 255).astype(np.uint8)
    if signs:
        sign, clock = draw_sign(rng, text="NO/PARKING"), draw_overlay(rng)
        position = np.array([width * choose_item(rng, (0.12, 0.88)), (hedge + wall) / 2])
        paste_sprite(image, sign, draw_pose(rng, sign, position, 0.12 * height, tilt=0))
        size = 0.028 * height * (clock.shape[1] / clock.shape[0]) ** 0.5
        paste_sprite(
            image,
            clock,
            draw_pose(rng, clock, np.array([0.2 * width, 0.04 * height]), size, tilt=0),
        )
    return image


def add_camera_noise(image: Pixels, rng: np.random.Generator, noise: float = 2.0) -> Pixels:
    """A little lens blur and sensor noise."""
    grain = rng.standard_normal((*image.shape[:2], 1), np.float32) * noise
    return np.asarray(np.clip(cv2.GaussianBlur(image, (0, 0), 0.6) + grain, 0, 255), np.uint8)


def simulate_night(image: Pixels, cars: Sequence[Car]) -> Pixels:
    """Dark, but for lamps and for plates, which reflect."""
    light = np.full(image.shape[:2], 0.2, np.float32)
    for car in cars:
        cv2.fillConvexPoly(light, np.rint(car.plate).astype(np.int32), (0.9,))
    night = (image * cv2.GaussianBlur(light, (0, 0), 1.0)[..., None]).astype(np.uint8)
    for car in cars:
        radius = np.linalg.norm(car.lamps[1] - car.lamps[0]) / 11
        for lamp in car.lamps:
            draw_glow(night, lamp, radius * np.array([1.2, 0.75]), 0.8)
    return night


def draw_scene(
    rng: np.random.Generator,
    size_wh: tuple[int, int] = (1280, 720),
    cars: int = 1,
    *,
    layouts: Sequence[str] = ("long", "long", "short"),
    night: bool = False,
    signs: bool = False,
    car_width: float | None = None,
) -> Scene:
    """Cars in rows, none hiding another's plate. `car_width` is in pixels; by default they fit."""
    width, height = size_wh
    image = draw_lot(rng, size_wh, signs)
    rows = 1 if cars <= 4 else round((cars / 2.5) ** 0.5)
    columns = -(-cars // rows)
    colours = DARK_ON_LIGHT if night else DARK_ON_LIGHT + LIGHT_ON_DARK
    placed = []
    for index in range(cars):
        row, column = divmod(index, columns)
        cell_size = min(width / columns, 0.85 * height / rows)
        wide = car_width or cell_size * rng.uniform(0.8, 0.95)
        x = width * (column + 0.5) / columns + rng.uniform(-0.4, 0.4) * max(
            0, width / columns - wide
        )
        ground = height * (0.22 + 0.76 * (row + 1 - rng.uniform(0, 0.12)) / rows)
        car = draw_car(rng, draw_colour_plate(rng, choose_item(rng, layouts), colours=colours))
        placed.append(car.draw_onto(image, x, ground, wide, rng.normal(0, 0.025)))
    if night:
        image = simulate_night(image, placed)
    corners = np.array([car.plate for car in placed], np.float32).reshape(-1, 4, 2)
    return Scene(
        add_camera_noise(image, rng, 3.5 if night else 2.0),
        corners,
        tuple(car.text for car in placed),
    )
