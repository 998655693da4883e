"""Typefaces drawn from centre lines, as the dies that emboss plates are.

No open font has the shapes of most countries' plates. Here each character has a few skeletons, and
a typeface is one choice among them, with a width, a weight and a radius for its corners.
"""

import math
from random import Random

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels

# A point is two digits, x and y from 0 to 8; "~" rounds its corner; ";" lifts the pen.
_LOOP = "40 80~ 88~ 08~ 00~ 40"
_SKELETONS = {
    "0": (_LOOP,) * 7 + (_LOOP + ";71 17", "83 88~ 08~ 00~ 60"),
    "1": ("40 48", "40 48", "12 50 58", "12 50 58", "21 40 48;18 78", "10 40 48;18 78", "20 50 58"),
    "2": (
        "02 00~ 80~ 83~ 06~ 08 88",
        "02 00~ 80~ 83~ 08 88",
        "01 00~ 80~ 84~ 04~ 08 88",
        "02 00~ 80~ 84~ 05~ 08 88 87",
    ),
    "3": (
        "01 00~ 80~ 84~ 34;34 84~ 88~ 08~ 07",
        "02 00~ 80~ 84~ 44;44 84~ 88~ 08~ 06",
        "00 80 33 83~ 88~ 08~ 07",
    ),
    "4": ("68 60 06 86", "68 60 50 05 06 86", "40 06 86;63 68", "00 05 85;60 68", "20 06 86;62 68"),
    "5": ("80 00 04 13~ 83~ 88~ 08~ 07", "80 00 03 83~ 88~ 08~ 06", "70 10 03 83~ 88~ 08"),
    "6": (
        "81 80~ 00~ 08~ 88~ 83~ 03",
        "50 04~ 08~ 88~ 83~ 23",
        "60 00~ 08~ 88~ 84~ 04",
        "60 11~ 05 08~ 88~ 83~ 03~ 05",
    ),
    "7": ("00 80 28", "01 00 80 38", "00 80 81 44~ 38", "02 00 80 81 48"),
    "8": (
        "44 04~ 00~ 80~ 84~ 44 04~ 08~ 88~ 84~ 44",
        "44 14~ 10~ 70~ 74~ 44 04~ 08~ 88~ 84~ 44",
        "40 80~ 83~ 05~ 08~ 88~ 85~ 03~ 00~ 40",
    ),
    "9": (
        "07 08~ 88~ 80~ 00~ 05~ 85",
        "38 84~ 80~ 00~ 05~ 65",
        "28 88~ 80~ 00~ 04~ 84",
        "28 77~ 83 80~ 00~ 05~ 85~ 83",
    ),
    "A": ("08 40 88;16 76", "08 30 50 88;16 76", "08 00~ 80~ 88;05 85", "08 03 40 83 88;05 85"),
    "B": (
        "00 08;00 80~ 84~ 04;04 84~ 88~ 08",
        "00 08;00 70~ 74~ 04;04 84~ 88~ 08",
        "20 28;00 80~ 84~ 24;24 84~ 88~ 08",
    ),
    "C": ("82 80~ 00~ 08~ 88~ 86", "81 80~ 00~ 08~ 88~ 87", "80 00~ 08~ 88"),
    "D": ("00 08;00 80~ 88~ 08", "00 08;00 50~ 82~ 86~ 58~ 08", "20 28;00 80~ 88~ 08"),
    "E": ("80 00 08 88;04 64", "80 00 08 88;04 74", "80 00 08 88;04 44"),
    "F": ("80 00 08;04 64", "80 00 08;04 74"),
    "G": (
        "82 80~ 00~ 08~ 88~ 84 44",
        "81 80~ 00~ 08~ 88 84 54",
        "70 00~ 08~ 88~ 85 55",
        "81 80~ 00~ 08~ 88~ 84 64",
    ),
    "H": ("00 08;80 88;04 84",),
    "I": ("40 48", "40 48;20 60;28 68", "40 48;10 70;18 78"),
    "J": ("80 88~ 08~ 06", "70 78~ 18", "30 80 88~ 08~ 06"),
    "K": ("00 08;80 05;33 88", "00 08;80 24 88;04 24", "00 08;70 04 88"),
    "L": ("00 08 88",),
    "M": ("08 00 45 80 88", "08 00 43 80 88", "08 00 47 80 88", "08 00 44 80 88"),
    "N": ("08 00 88 80", "08 00;01 87;88 80"),
    "O": (_LOOP,) * 11 + (_LOOP + ";71 17",),
    "P": ("08 00 80~ 84~ 04", "08 00 80~ 85~ 05"),
    "Q": (_LOOP + ";45 88", _LOOP + ";46 89", _LOOP + ";47 59 79", "40 70~ 78~ 08~ 00~ 40;46 88"),
    "R": ("08 00 80~ 84~ 04;44 88", "08 00 80~ 84~ 04;04 84~ 88", "08 00 80~ 84~ 04;24 88"),
    "S": (
        "81 80~ 00~ 04~ 84~ 88~ 08~ 07",
        "82 80~ 00~ 03~ 85~ 88~ 08~ 06",
        "70 00~ 04~ 84~ 88~ 08",
    ),
    "T": ("00 80;40 48",),
    "U": ("00 08~ 88~ 80",),
    "V": ("00 48 80", "00 48 80", "00 04 48 84 80", "00 15 48 75 80", "00 38 58 80"),
    "W": ("00 28 42 68 80", "00 18 44 78 80", "00 08 44 88 80", "00 28 40 68 80"),
    "X": ("00 88;80 08",),
    "Y": ("00 44 80;44 48", "00 45 80;45 48", "00 02 45 82 80;45 48"),
    "Z": ("00 80 08 88", "00 80 81 07 08 88"),
}
_BEND = np.linspace(0, 1, 7)[:, None]
_SUPERSAMPLING = 3  # drawn this much larger, and then reduced


def draw_stroke_font(rng: Random, height: int, pad: int) -> dict[str, Pixels]:
    """A random typeface: masks of capitals `height` high, with `pad` rows above and below."""
    tall = height * _SUPERSAMPLING
    weight = round(tall * rng.uniform(0.065, 0.18))
    wide = max(tall * rng.uniform(0.34, 0.62), 3.1 * weight)
    radius = wide * rng.choice((rng.uniform(0.15, 0.4), rng.uniform(0.35, 0.7)))
    bevelled, fixed_pitch = rng.random() < 0.1, rng.random() < 0.65
    glyphs = {}
    for char, skeletons in _SKELETONS.items():
        width = wide * (rng.uniform(1, 1.25) if char in "MW" else 1)
        mask = np.zeros((tall + 2 * pad * _SUPERSAMPLING, round(width)), np.uint8)
        scale = (width - weight) / 8, (tall - weight) / 8
        for stroke in rng.choice(skeletons).split(";"):
            line = _build_centre_line(stroke, scale, radius, bevelled) + (weight / 2, weight / 2)
            line[:, 1] += pad * _SUPERSAMPLING
            cv2.polylines(mask, [np.rint(line - 0.5).astype(np.int32)], False, (255,), weight)
        if not fixed_pitch:
            left, _, inked, _ = cv2.boundingRect(mask)
            mask = mask[:, left : left + inked]
        size_wh = max(2, round(mask.shape[1] / _SUPERSAMPLING)), height + 2 * pad
        glyphs[char] = cv2.resize(mask, size_wh, interpolation=cv2.INTER_AREA)
    return glyphs


def _build_centre_line(
    stroke: str, scale: tuple[float, float], radius: float, bevelled: bool
) -> Floats:
    names = stroke.split()
    points = np.array([(int(name[0]), int(name[1])) for name in names]) * scale

    def find_bend_start(index: int, other: int) -> Floats:
        """Where the bend begins. Two bends share the edge between them."""
        length = math.dist(points[index], points[other])
        fraction = min(radius / length, 0.5 if "~" in names[other] else 1.0)
        return points[index] + (points[other] - points[index]) * fraction

    parts = []
    for index, point in enumerate(points):
        if "~" in names[index]:
            start, end = find_bend_start(index, index - 1), find_bend_start(index, index + 1)
            bend = (1 - _BEND) ** 2 * start + 2 * _BEND * (1 - _BEND) * point + _BEND**2 * end
            parts.append((bend[[0, -1]] + point / 2) / 1.5 if bevelled else bend)
        else:
            parts.append(point[None])
    return np.vstack(parts)
