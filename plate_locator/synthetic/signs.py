"""Hard negatives from beside the road and on the car, as BGRA sprites: signs and lamps."""

from dataclasses import replace

import cv2
import numpy as np

from ..imaging.arrays import Pixels
from .hard_negatives import draw_sign
from .random_choice import choose_item
from .scripts import LATIN
from .sprites import apply_weathering, make_blank_sprite, round_corners
from .texts import generate_characters, generate_words

_SIGN_SCRIPT = replace(
    LATIN,
    fonts=(
        *LATIN.fonts,
        *("DejaVuSans-Bold.ttf", "DejaVuSerif-Bold.ttf", "LiberationSans-Regular.ttf"),
        *("Roboto-Black.ttf", "Roboto-BoldItalic.ttf", "OpenSans-Semibold.ttf", "C059-Bold.otf"),
        *("URWGothic-Demi.otf", "URWBookman-Demi.otf", "NimbusSans-Bold.otf", "Play-Bold.ttf"),
    ),
)
# "@" stands for a made-up name, and "#" for a digit.
_TEMPLATES = (
    "@ Road", "@ Street", "@ Lane", "@ Ave", "@ St", "@ Rd", "@ Way", "@ Close", "@ Blvd",
    "@ ROAD", "@ STREET", "@ AVE", "@ ST", "Rue @", "Via @", "Calle @", "Jalan @", "@strasse",
    "@weg", "@/Road", "N #th St", "W ##th Ave", "Exit ##", "EXIT ##/@", "Level #", "LEVEL #",
    "Gate #", "GATE #", "Zone #", "Bay ##", "@ ## km", "@ #/@ ##", "< @", "@ >", "MAX #.# m",
    "Max height/#.#m", "## km h", "## MPH", "SPEED/LIMIT/##", "P ##h", "#am - #pm", "Mon-Fri/#-##h",
    "$#.##", "#,## EUR", "SALE ##%", "Tel. ### ### ####", "@/0### ### ###", "www.@.com", "@.com",
    "@ Motors", "@ & Sons", "@ Ltd", "@ GmbH", "BABY/ON BOARD", "LONG VEHICLE", "For hire",
)  # fmt: skip


def draw_street_sign(rng: np.random.Generator) -> Pixels:
    """A street name, a direction, a notice, a price or an advertisement."""
    template = choose_item(rng, _TEMPLATES)
    name = generate_words(rng).replace("/", " ").split()[0][: rng.integers(3, 10)]
    name = name.upper() if template.isupper() else name.title()
    text = "".join(
        name
        if char == "@"
        else generate_characters(rng, LATIN.digits, 1, 1)
        if char == "#"
        else char
        for char in template
    )
    sign = draw_sign(rng, _SIGN_SCRIPT, text if rng.random() < 0.75 else None)
    if rng.random() < 0.35:
        round_corners(sign, rng.uniform(0.05, 0.3))
    return sign


def draw_lamp(rng: np.random.Generator) -> Pixels:
    """A fog lamp, a reflector or a row of LEDs."""
    lens, pattern = (int(each) for each in rng.integers(30, 256, 2))
    lamp = make_blank_sprite(rng.uniform(1.3, 4.5), (lens, lens, lens))
    height, width = lamp.shape[:2]
    cell_count, is_round = int(rng.integers(1, 9)), rng.random() < 0.6
    for x in ((np.arange(cell_count) + 0.5) * width / cell_count).astype(int).tolist():
        colour, thickness = (pattern, pattern, pattern, 255), int(choose_item(rng, (-1, -1, 3, 6)))
        half = int(min(height, width / cell_count) * rng.uniform(0.33, 0.42))
        if is_round:
            cv2.circle(lamp, (x, height // 2), half, colour, thickness, cv2.LINE_AA)
        else:
            corners = (x - half, height // 6), (x + half, 5 * height // 6)
            cv2.rectangle(lamp, *corners, colour, thickness)
    glints = cv2.resize(rng.normal(0, rng.uniform(5, 50), (5, 12)), (width, height))
    lamp[..., :3] = np.clip(lamp[..., :3] + glints[..., None], 0, 255)
    round_corners(lamp, rng.uniform(0.05, 0.45))
    return apply_weathering(lamp, rng)
