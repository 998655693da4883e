"""What the demo's cameras show at each step. Rendering is deterministic."""

from functools import cache

import numpy as np

from plate_locator import Profile
from plate_locator.imaging.arrays import Pixels
from plate_locator.synthetic.cars import Car, draw_car
from plate_locator.synthetic.colour_plates import DARK_ON_LIGHT, ColourPlate, draw_colour_plate
from plate_locator.synthetic.scenes import draw_lot

from ..db import demo_names
from ..db.demo_names import BAYS, ENTRY, EXIT
from ..domain.cameras import Camera
from ..domain.lists import Entry
from ..pipeline.jpeg_encoding import encode_scene_jpeg

STEP_SECONDS = 5.0
_WIDTH, _HEIGHT = 960, 540
# At each step the next car enters, or the one that has stayed longest leaves. None is left at the
# end, so it can repeat.
_MOVES = "++-++-+++-+-+--+-+++--+---+---"
_PASSING, _PARKING = range(12), range(12, 15)
_LABELS = {0: "Delivery van", 2: "Caretaker", 5: "Night shift", 7: "Visitor", 12: "Pool car"}
_BAYS = "A1", "A2", "A3"
_BAY_FRAME_INTERVAL_STEPS, _BAY_STAY_STEPS = 2, 24
_Placement = tuple[int, float, float, float]
"""A car's number, and its centre x, ground y and width as fractions of the frame."""


def build_cameras() -> dict[str, Camera]:
    width, top, bottom = _WIDTH // len(_BAYS), _HEIGHT // 3, _HEIGHT - 10
    zones = [
        {"name": name, "bay": True, "zone": [(x, top), (end, top), (end, bottom), (x, bottom)]}
        for index, name in enumerate(_BAYS)
        for x, end in [(index * width + 10, (index + 1) * width - 10)]
    ]
    frame = {"width": _WIDTH, "height": _HEIGHT}
    profile = Profile.model_validate({"version": 2, "frame": frame, "zones": zones})
    return {ENTRY: Camera(role="entry"), EXIT: Camera(role="exit"), BAYS: Camera(profile=profile)}


def build_list_entries() -> list[Entry]:
    return [
        Entry(text=_render_plate(number).text, label=label) for number, label in _LABELS.items()
    ]


def render_step(step: int) -> dict[str, list[bytes]]:
    """The JPEGs that each camera pushes. A passing car is in two, which gives its direction."""
    cycle_count, index = divmod(step, len(_MOVES))
    move, frames = _MOVES[index], {}
    car = _PASSING[(cycle_count * _MOVES.count(move) + _MOVES[:index].count(move)) % len(_PASSING)]
    far, near = (car, 0.5, 0.75, 0.3), (car, 0.5, 0.97, 0.44)
    for camera, sign, placements in ((ENTRY, "+", (far, near)), (EXIT, "-", (near, far))):
        if move == sign:
            frames[camera] = [_render_jpeg(camera, placement) for placement in placements]
        elif _MOVES[index - 1] == sign:
            frames[camera] = [_render_jpeg(camera)]
    if step % _BAY_FRAME_INTERVAL_STEPS == 0:
        parked_car, *alternating_cars = _PARKING
        other = alternating_cars[step // _BAY_STAY_STEPS % len(alternating_cars)]
        frames[BAYS] = [_render_jpeg(BAYS, (parked_car, 1 / 6, 0.9, 0.3), (other, 5 / 6, 0.9, 0.3))]
    return frames


@cache
def _render_jpeg(camera: str, *placements: _Placement) -> bytes:
    """Without sensor noise, so the database stores each image once however long the demo runs."""
    image = _render_background(camera).copy()
    for number, x, ground, width in placements:
        _render_car(number).draw_onto(image, x * _WIDTH, ground * _HEIGHT, width * _WIDTH)
    return encode_scene_jpeg(image)


@cache
def _render_background(camera: str) -> Pixels:
    return draw_lot(np.random.default_rng(demo_names.CAMERAS.index(camera)), (_WIDTH, _HEIGHT))


@cache
def _render_car(number: int) -> Car:
    return draw_car(np.random.default_rng(number), _render_plate(number))


def _render_plate(number: int) -> ColourPlate:
    return draw_colour_plate(np.random.default_rng(number), "long", colours=DARK_ON_LIGHT)
