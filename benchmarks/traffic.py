"""What a camera beside a lane sees of rendered cars that carry images of real plates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from plate_locator.imaging.arrays import Floats, Pixels
from plate_locator.synthetic.cars import Car, draw_car
from plate_locator.synthetic.colour_plates import ColourPlate
from plate_locator.synthetic.compositing import draw_glow, get_sprite_corners, paste_sprite
from plate_locator.synthetic.scenes import add_camera_noise, draw_lot
from tests.measures.reading import Crop

FRAME_WH = 640, 360
# A path gives the plate's x and y and the car's width at waypoints 0, 1 and 2. Both ends are out of
# view, and waypoint 1 is the stop line.
_LANE = np.array([[60, -30, 220], [320, 220, 420], [760, 420, 620]], float)
_ACROSS = np.array([[-70, 200, 400], [320, 220, 420], [710, 240, 440]], float)
_BLUR_SECONDS = 1 / 250 / 12**0.5  # the deviation of an exposure of 1/250 s


@dataclass(frozen=True)
class Trip:
    """One car's trajectory through the view."""

    times: Floats
    places: Sequence[float]
    """Where on the path it is at each of `times`."""
    path: Floats
    hidden: tuple[str, float, float] | None = None
    """What comes before its plate, "walker" or "glare", from when and until when."""

    def get_pose(self, seconds: float) -> Floats:
        position = np.interp(seconds, self.times, self.places)
        return np.array([np.interp(position, (0, 1, 2), column) for column in self.path.T])


def _plan_queue(rng: np.random.Generator, fps: float) -> tuple[Trip, float]:
    """Each car waits behind the one at the line, which hides its plate, and then moves up."""
    wait = rng.uniform(1, 4)
    times = np.cumsum([0, 0.8, 0.7, 1.2, wait, 1.5])
    return Trip(times, (0, 0.55, 0.55, 1, 1, 2), _LANE), 1.8 + wait


def _plan_tailgating(rng: np.random.Generator, fps: float) -> tuple[Trip, float]:
    """No car stops, and two plates are often in view."""
    return Trip(np.array([0, 3.6]), (0, 2), _LANE), rng.uniform(1.5, 2)


def _plan_fast_pass(rng: np.random.Generator, fps: float) -> tuple[Trip, float]:
    """Crosses the frame in 0.8 s; slower only if no frame would show the entire plate."""
    seconds = max(0.8, 1.3 / fps) * (_ACROSS[2, 0] - _ACROSS[0, 0]) / FRAME_WH[0]
    return Trip(np.array([0, seconds]), (0, 2), _ACROSS), rng.uniform(1.5, 3)


def _plan_stop(rng: np.random.Generator, fps: float) -> tuple[Trip, float]:
    """Six seconds at the line, and a brisk start."""
    times = np.cumsum([0, 1, 6, 0.8])
    return Trip(times, (0, 1, 1, 2), _LANE), times[-1] + rng.uniform(0, 1)


def _plan_occlusion(rng: np.random.Generator, fps: float) -> tuple[Trip, float]:
    """At the line, someone walks slowly past the plate, or glare burns it out."""
    before, during = rng.uniform(1, 3), rng.uniform(2, 6)
    times = np.cumsum([0, 1.5, before + during + 1, 1.5])
    hidden = str(rng.choice(["walker", "glare"])), 1.5 + before, 1.5 + before + during
    return Trip(times, (0, 1, 1, 2), _LANE, hidden), times[-1] + rng.uniform(0, 1)


KINDS: dict[str, Callable[[np.random.Generator, float], tuple[Trip, float]]] = {
    "queues": _plan_queue,
    "tailgating": _plan_tailgating,
    "fast passes": _plan_fast_pass,
    "stops": _plan_stop,
    "occlusions": _plan_occlusion,
}
"""Each gives a trip that starts at 0, and the seconds until the next one starts."""


@dataclass(frozen=True)
class Shot:
    seconds: float
    pixels: Pixels
    centres: dict[int, Floats]
    """The plate of each car that is under way, by the car's index."""


def render_traffic(
    rng: np.random.Generator, kind: str, fps: float, plates: Sequence[Crop], away: bool
) -> Iterator[Shot]:
    """A car for each plate, one after another. With `away`, they drive the path backwards."""
    lot, trips, start = draw_lot(rng, FRAME_WH, signs=True), [], rng.uniform(1, 2)
    cars = [
        draw_car(rng, ColourPlate(cv2.cvtColor(p.pixels, cv2.COLOR_BGR2BGRA), p.text))
        for p in plates
    ]
    for _ in plates:
        trip, headway = KINDS[kind](rng, fps)
        path = (trip.path + rng.normal(0, (12, 6, 10)))[:: -1 if away else 1]
        trips.append(replace(trip, times=trip.times + start, path=path))
        start += headway
    for seconds in np.arange(0, trips[-1].times[-1] + 1, 1 / fps).tolist():
        pixels = lot.copy()
        poses = {
            index: trip.get_pose(seconds)
            for index, trip in enumerate(trips)
            if trip.times[0] <= seconds <= trip.times[-1]
        }
        for index, pose in sorted(poses.items(), key=lambda item: item[1][2]):  # farthest first
            speed = np.linalg.norm(trips[index].get_pose(seconds + 0.01)[:2] - pose[:2]) / 0.01
            _draw_car(pixels, cars[index], pose, float(speed) * _BLUR_SECONDS)
            _draw_occlusion(pixels, trips[index], pose, seconds)
        yield Shot(
            seconds, add_camera_noise(pixels, rng), {i: pose[:2] for i, pose in poses.items()}
        )


def _draw_car(pixels: Pixels, car: Car, pose: Floats, blur: float) -> None:
    quadrilateral = (
        (get_sprite_corners(car.sprite) - car.plate.mean(axis=0)) * pose[2] / car.sprite.shape[1]
    )
    paste_sprite(pixels, car.sprite, quadrilateral + pose[:2], blur)


def _draw_occlusion(pixels: Pixels, trip: Trip, pose: Floats, seconds: float) -> None:
    if trip.hidden is None:
        return
    what, start, end = trip.hidden
    progress = (seconds - trip.times[0] - start) / (end - start)
    if not 0 <= progress <= 1:
        return
    if what == "glare":
        draw_glow(
            pixels, pose[:2] + (25, 0), np.array([70, 45]), min(1, 6 * progress, 6 - 6 * progress)
        )
    else:
        centre = round(pose[0] + 260 * (progress - 0.5)), round(pose[1]) - 20
        cv2.ellipse(pixels, centre, (55, 190), 0, 0, 360, (60, 50, 45), -1, cv2.LINE_AA)
