"""A car seen from behind or in front, as a BGRA sprite that carries a plate."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import to_corners
from .colour_plates import ColourPlate
from .compositing import get_sprite_corners, paste_sprite
from .hard_negatives import draw_grille
from .random_choice import choose_item

_PAINTS = (
    *((225, 225, 222), (175, 172, 168), (95, 92, 90), (42, 40, 40), (45, 40, 165), (135, 75, 35)),
    *((70, 95, 50), (150, 175, 190), (170, 140, 90), (40, 110, 205)),
)
_WIDTH, _HEIGHT = 600, 500
_PLATE_SIZE = 78  # a 520 x 110 mm plate on a car 1.8 m wide


@dataclass(frozen=True)
class Car:
    sprite: Pixels
    plate: Floats
    """(4, 2) corners on the sprite."""
    lamps: Floats
    """(2, 2) centres on the sprite."""
    text: str

    def draw_onto(
        self, scene: Pixels, x: float, ground: float, width: float, slope: float = 0
    ) -> Car:
        """Draw the car centred on `x`, and return it with its points in the scene's pixels."""

        def to_scene(points: Floats) -> Floats:
            offsets = (points - (_WIDTH / 2, _HEIGHT)) * width / _WIDTH
            return np.asarray(offsets @ [[1, slope], [0, 1]] + (x, ground), np.float32)

        paste_sprite(scene, self.sprite, to_scene(get_sprite_corners(self.sprite)))
        return Car(self.sprite, to_scene(self.plate), to_scene(self.lamps), self.text)


def _draw_symmetric_mask(*half: tuple[float, float], rounding: float = 5) -> Floats:
    """Coverage of a shape mirrored about the car's middle, from (offset, y) down its right side."""
    right = np.array(half, float)
    polygon = np.vstack([right, right[::-1] * (-1, 1)]) + (_WIDTH / 2, 0)
    mask = np.zeros((_HEIGHT, _WIDTH), np.uint8)
    cv2.fillPoly(mask, [polygon.astype(np.int32)], (255,))
    soft = cv2.blur(cv2.blur(mask, (int(2 * rounding + 1),) * 2), (5, 5)).astype(np.float32)
    return np.asarray(np.clip((soft - 128) * rounding / 255 + 0.5, 0, 1))


def _draw_box_pair(
    inner: float, outer: float, top: float, bottom: float, rounding: float = 5
) -> Floats:
    """Coverage of two boxes, one on each side."""
    sides = ((0, top), (inner, top), (outer, top), (outer, bottom), (inner, bottom), (inner, top))
    return _draw_symmetric_mask(*sides, rounding=rounding)


def draw_car(rng: np.random.Generator, colour_plate: ColourPlate) -> Car:
    sprite = np.zeros((_HEIGHT, _WIDTH, 4), np.uint8)
    rows = np.arange(_HEIGHT)

    def fill_mask(coverage: Floats, colour: Floats | tuple[int, int, int]) -> None:
        layer = np.full_like(sprite, 255)
        layer[..., :3] = np.clip(colour, 0, 255)
        sprite[:] = cv2.blendLinear(layer, sprite, coverage, 1 - coverage)

    def shade_colour(colour: tuple[int, int, int], stops: dict[int, float]) -> Floats:
        shade = np.interp(rows, list(stops), list(stops.values()))
        return np.asarray(shade[:, None, None] * np.array(colour))

    paint, roof, front = choose_item(rng, _PAINTS), int(rng.integers(20, 70)), rng.random() < 0.5
    shadow = cv2.blur(_draw_symmetric_mask((285, 440), (292, 488)), (21, 17))
    sprite[..., 3] = shadow * 190
    fill_mask(_draw_box_pair(185, 258, 380, 484, 9), (22, 22, 24))
    fill_mask(_draw_box_pair(250, 298, 160, 190, 7), shade_colour(paint, {160: 1.0, 190: 0.55}))
    panels = {roof: 1.25, 190: 1.0, 225: 1.2, 240: 0.9, 325: 0.72, 333: 0.4, 340: 1.05, 440: 0.55}
    body = _draw_symmetric_mask(
        (178, roof), (236, 180), (270, 230), (274, 400), (258, 442), rounding=14
    )
    fill_mask(body, shade_colour(paint, panels))
    glass = shade_colour((95, 82, 70), {roof: 1.5, 130: 0.6, 180: 0.35})
    fill_mask(_draw_symmetric_mask((166, roof + 18), (214, 178), rounding=9), glass)
    fill_mask(_draw_symmetric_mask((225, 418), (240, 444)), (30, 30, 32))
    lamp = (235, 232, 220) if front else (35, 30, 185)
    inner = int(rng.integers(150, 185))
    fill_mask(_draw_box_pair(inner - 4, 266, 238, 292, 8), (35, 33, 33))
    fill_mask(
        _draw_box_pair(inner, 262, 242, 288, 8),
        shade_colour(lamp, {242: 1.15, 262: 0.95, 288: 0.6}),
    )
    fill_mask(_draw_box_pair(222, 256, 270, 283, 3), (70, 160, 235))
    if front:
        paste_sprite(
            sprite[..., :3], draw_grille(rng), to_corners(np.array([165.0, 245, 435, 305]))
        )
    cv2.circle(
        sprite, (_WIDTH // 2, 270 if front else 222), 14, (205, 205, 205, 255), 4, cv2.LINE_AA
    )

    aspect = colour_plate.sprite.shape[1] / colour_plate.sprite.shape[0]
    half = np.array([aspect**0.5, aspect**-0.5]) * _PLATE_SIZE / 2
    centre = np.array([_WIDTH / 2, 372 if front or rng.random() < 0.4 else 290])
    top, bottom = centre[1] - half[1] - 5, centre[1] + half[1] + 5
    fill_mask(
        _draw_symmetric_mask((half[0] + 6, top), (half[0] + 6, bottom), rounding=2), (28, 28, 28)
    )
    plate = to_corners(np.concatenate([centre - half, centre + half]))
    paste_sprite(sprite[..., :3], colour_plate.sprite, plate)
    offset = (inner + 262) / 2
    return Car(
        sprite,
        plate,
        np.array([[_WIDTH / 2 - offset, 265], [_WIDTH / 2 + offset, 265]]),
        colour_plate.text,
    )
