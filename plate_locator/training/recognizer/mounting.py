"""Mounts a rendered plate on a car, and occludes plates."""

from dataclasses import replace
from random import Random

import cv2
import numpy as np

from ...imaging.arrays import Floats, Pixels
from ...imaging.boxes import compute_bounds, to_corners
from ...synthetic.grey_plates import GreyPlate
from ...synthetic.painter import PLATE_WH, Texture
from ...synthetic.text_rows import draw_plain_row
from ...synthetic.texts import generate_word
from ...synthetic.typefaces import Typefaces
from ..flat_plates import FlatPlate

SCENE_WH = (304, 152)
_MARGIN_WH = (np.array(SCENE_WH) - PLATE_WH) // 2
PLATE_CORNERS = to_corners(np.concatenate([_MARGIN_WH, _MARGIN_WH + PLATE_WH])).astype(np.float32)


def mount_plate(scene: Pixels, grey_plate: GreyPlate, typefaces: Typefaces, rng: Random) -> None:
    """Pastes the plate onto `scene`, often in a holder with a dealer's name."""
    left, top, right, bottom = compute_bounds(PLATE_CORNERS).astype(int).tolist()
    if rng.random() < 0.6:  # most cars are plain around their plates
        scene[:] = cv2.addWeighted(scene, 0.3, scene, 0, rng.uniform(0, 170))
    framed, grey = rng.random() < 0.55, rng.choice((rng.randint(5, 60), rng.randint(0, 255)))
    side, below = rng.randint(1, 7), rng.randint(3, 20)
    if framed:
        scene[top - side : bottom + below, left - side : right + side] = grey
    scene[top:bottom, left:right] = grey_plate.pixels
    strips = [(bottom, bottom + below)] if framed else []
    if framed and rng.random() < 0.3:  # the frame covers the margins, up to the characters
        text_top = top + int(grey_plate.characters[:, 1].min() * PLATE_WH[1]) - rng.randint(0, 8)
        text_bottom = (
            top + int(grey_plate.characters[:, 3].max() * PLATE_WH[1]) + rng.randint(-2, 6)
        )
        strips = [(text_bottom, bottom + rng.randint(1, 8)), (top - rng.randint(1, 8), text_top)]
        strips = strips[: rng.randint(1, 2)]
    for upper, lower in strips:
        if lower - upper > 7:
            inset = rng.choice((0, 0, rng.randint(10, 35)))
            _print_dealer_name(
                scene[upper:lower, left + inset : right - inset], grey, typefaces, rng
            )


def _print_dealer_name(strip: Pixels, grey: int, typefaces: Typefaces, rng: Random) -> None:
    strip[:] = grey
    name = draw_plain_row(
        f"{generate_word(rng, 3, 9)} {generate_word(rng, 0, 9)}", typefaces.choose_latin(rng)
    )
    inset = rng.randint(3, 35)
    inner = strip[1:-1, inset:-inset]
    ink = cv2.resize(cv2.blur(name, (3, 3)), inner.shape[::-1])
    inner[:] = grey + ink / 255 * ((235 if grey < 128 else 20) - grey)


def occlude_character(scene: Pixels, characters: Floats, rng: Random) -> None:
    """A post, a tow bar or a hand reaches in from below."""
    left, top, right, _ = characters[rng.randrange(len(characters))] * (PLATE_WH * 2)
    x, y = _MARGIN_WH
    part = scene[max(0, int(y + top) - rng.randint(0, 50)) :]
    part[:, max(0, int(x + left) - rng.randint(1, 15)) : int(x + right) + rng.randint(2, 15)] = (
        rng.randrange(256)
    )


def occlude_end(plate: FlatPlate, texture: Texture, rng: Random) -> FlatPlate:
    """Behind a post, a walker or the next car. Its corners go round what is left, as found ones do.

    The visible part is legible, but is not the plate's text, and so must be rejected. In a quarter
    of the cases the obstacle stops short of the plate, which keeps its text.
    """
    at_right, hidden = rng.random() < 0.5, rng.uniform(0.14, 0.5)
    if rng.random() < 0.25:
        hidden = rng.uniform(-0.08, -0.005)
    elif plate.characters is not None:
        left, right = plate.characters[:, [0, 2]].T
        near, far = (1 - right, 1 - left) if at_right else (left, right)
        if (minimum := float((0.4 * near + 0.6 * far).min())) > 0.5:
            return plate
        hidden = rng.uniform(minimum, max(minimum, 0.45))
    (left, top, right, bottom), (height, width) = compute_bounds(plate.corners), plate.pixels.shape
    edge = right - hidden * (right - left) if at_right else left + hidden * (right - left)
    rows, columns = np.ogrid[:height, :width]
    depth = columns + 0.5 - edge + (rows - (top + bottom) / 2) * rng.gauss(0, 0.07)
    fraction = np.clip(0.5 + depth * (1 if at_right else -1) / rng.uniform(1, 3), 0, 1)
    pattern = rng.random() ** 2
    surface = pattern * texture((width, height)) + (1 - pattern) * rng.uniform(0, 255)
    pixels = (plate.pixels + fraction * (surface - plate.pixels)).astype(np.uint8)
    if hidden < 0:
        return replace(plate, pixels=pixels)
    visible = (left, top, edge, bottom) if at_right else (edge, top, right, bottom)
    return replace(
        plate,
        pixels=pixels,
        corners=to_corners(np.array(visible, np.float32)),
        text=None,
        aspect=plate.aspect * (1 - hidden),
    )
