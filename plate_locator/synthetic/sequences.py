"""What a fixed camera at a two-lane gate sees: single frames, and video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..imaging.arrays import Pixels
from .cars import Car, draw_car
from .colour_plates import DARK_ON_LIGHT, draw_colour_plate
from .random_choice import choose_item
from .scenes import Scene, add_camera_noise, draw_lot

_LANES = (0.3, 0.7)
_CARS = 12


@dataclass(frozen=True)
class Visit:
    """A car drives up its lane to the barrier, waits, and leaves past the camera."""

    arrives: float
    lane: int
    waits: float = 1.0

    def compute_progress(self, seconds: float) -> float | None:
        """0 on arriving, 1 at the barrier, and 3 when out of sight; None when not there."""
        times = self.arrives + np.array([0, 1.5, 1.5 + self.waits, 3 + self.waits])
        return (
            float(np.interp(seconds, times, (0, 1, 1, 3)))
            if times[0] <= seconds <= times[-1]
            else None
        )


class Gate:
    def __init__(self, rng: np.random.Generator, size_wh: tuple[int, int] = (1280, 720)) -> None:
        self._rng, self._size_wh = rng, size_wh
        self.empty = draw_lot(rng, size_wh, signs=True)
        colour_plates = (
            draw_colour_plate(rng, choose_item(rng, ("long", "short")), colours=DARK_ON_LIGHT)
            for _ in range(_CARS)
        )
        self.cars = [draw_car(rng, colour_plate) for colour_plate in colour_plates]

    def draw_car(self, image: Pixels, car: Car, x_fraction: float, progress: float) -> Car:
        width, height = self._size_wh
        return car.draw_onto(
            image,
            x_fraction * width,
            height * (0.72 + 0.25 * progress),
            width * (0.27 + 0.11 * progress),
        )

    def _build_scene(self, image: Pixels, cars: Sequence[Car]) -> Scene:
        corners = np.array([car.plate for car in cars]).reshape(-1, 4, 2)
        return Scene(add_camera_noise(image, self._rng), corners, tuple(car.text for car in cars))

    def draw_snapshot(self) -> Scene:
        """An independent frame: each lane may hold a car, anywhere up to the barrier."""
        rng, image = self._rng, self.empty.copy()
        cars = [
            self.draw_car(
                image, choose_item(rng, self.cars), lane + rng.normal(0, 0.02), rng.random()
            )
            for lane in _LANES
            if rng.random() < 0.6
        ]
        return self._build_scene(image, cars)

    def draw_video(self, visits: Sequence[Visit], seconds: float, fps: float) -> Iterator[Scene]:
        for frame in range(round(seconds * fps)):
            image = self.empty.copy()
            cars = [
                self.draw_car(image, self.cars[number % _CARS], _LANES[visit.lane], progress)
                for number, visit in enumerate(visits)
                if (progress := visit.compute_progress(frame / fps)) is not None
            ]
            yield self._build_scene(image, cars)
