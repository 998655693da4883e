"""Kinds of plate that there are no labelled images of, rendered onto real cars, located and read.

The layouts are drawn here, in fonts that training does not use. Being rendered, the plates show
whether a failure is fixed, and are no measure of accuracy on real ones.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from plate_locator import Locator, Plate
from plate_locator.datasets.evaluation import get_detected_boxes
from plate_locator.imaging.arrays import Floats, Pixels
from plate_locator.imaging.boxes import compute_bounds, compute_iou, compute_sizes, to_cxcywh
from plate_locator.reading.alphabet import DIGITS, PROVINCES, fold
from plate_locator.reading.voting import CONFIDENT_SCORE
from plate_locator.synthetic.compositing import draw_pose, erase_box, match_lighting, paste_sprite
from plate_locator.training.images import TrainingImage
from tests.measures.cars import load_single_cars

from .tables import print_table

_LETTERS = "ABCDEFGHJKLMNPRSTUVWXYZ"
_CHINESE_FONT, _JAPANESE_FONT, _KOREAN_FONT = "wqy-microhei.ttc", "ipag.ttf", "NanumGothicBold.ttf"
_MIN_PLATE_SIZE, _MAX_PLATE_SIZE = 50, 110
_Fractions = tuple[float, float, float, float]


@dataclass
class Design:
    """A plate's design. `expected_text` is None if it must get no text."""

    aspect: float
    expected_text: str | None
    prints: list[tuple[str, str, _Fractions]] = field(default_factory=list)
    """Each one's text, font, and `xyxy` as fractions of the plate's sides."""
    paper: int = 225
    is_mirrored: bool = False

    def render(self) -> Pixels:
        width, height, ink = round(200 * self.aspect), 200, 20 if self.paper > 128 else 235
        sprite = Image.new("L", (width, height), self.paper)
        ImageDraw.Draw(sprite).rounded_rectangle((4, 4, width - 5, height - 5), 12, None, ink, 3)
        for text, font, fractions in self.prints:
            page = Image.new("L", (2000, 300))
            pen = ImageDraw.Draw(page)
            pen.text((20, 40), text, 255, ImageFont.truetype(font, 150), stroke_width=2)
            left, top, right, bottom = np.multiply(fractions, (width, height) * 2).astype(int)
            mask = page.crop(page.getbbox()).resize((right - left, bottom - top))
            sprite.paste(ink, (left, top), mask)
        pixels = np.asarray(sprite)
        return cv2.cvtColor(pixels[:, ::-1] if self.is_mirrored else pixels, cv2.COLOR_GRAY2BGRA)


def _draw_text(rng: Random, characters: str, count: int) -> str:
    return "".join(rng.choices(characters, k=count))


def _design_stacked(rng: Random, font: str) -> Design:
    (upper, lower), number = rng.choices(_LETTERS, k=2), _draw_text(rng, DIGITS, 5)
    is_leading = rng.random() < 0.5
    x, number_x = (0.07, 0.19) if is_leading else (0.85, 0.07)
    prints = [
        (rng.choice(("Maryland", "VIRGINIA", "Oregon", "ILLINOIS")), font, (0.3, 0.08, 0.7, 0.22)),
        (number, font, (number_x, 0.31, number_x + 0.74, 0.8)),
        (upper, font, (x, 0.31, x + 0.08, 0.535)),
        (lower, font, (x, 0.575, x + 0.08, 0.8)),
    ]
    return Design(2, upper + lower + number if is_leading else number + upper + lower, prints)


def _draw_chinese_serial(rng: Random) -> tuple[str, str, str]:
    serial = _draw_text(rng, _LETTERS + 3 * DIGITS, 2) + _draw_text(rng, DIGITS, 3)
    return rng.choice(PROVINCES), rng.choice(_LETTERS), serial


def _design_chinese_two_row(rng: Random, font: str) -> Design:
    province, city, serial = _draw_chinese_serial(rng)
    prints = [
        (province, _CHINESE_FONT, (0.25, 0.08, 0.43, 0.35)),
        ("•", font, (0.489, 0.19, 0.511, 0.235)),
        (city, font, (0.57, 0.08, 0.75, 0.35)),
        (serial, font, (0.06, 0.42, 0.94, 0.92)),
    ]
    return Design(2, province + city + serial, prints, paper=185)


def _design_chinese_one_row(rng: Random, font: str) -> Design:
    province, city, serial = _draw_chinese_serial(rng)
    prints = [
        (province, _CHINESE_FONT, (0.035, 0.18, 0.137, 0.82)),
        (city, font, (0.165, 0.18, 0.267, 0.82)),
        ("•", font, (0.294, 0.465, 0.317, 0.535)),
        (serial, font, (0.345, 0.18, 0.965, 0.82)),
    ]
    return Design(3.14, province + city + serial, prints, paper=70)


def _design_chinese_police(rng: Random, font: str) -> Design:
    province, city, serial = _draw_chinese_serial(rng)
    prints = [
        (province, _CHINESE_FONT, (0.035, 0.18, 0.137, 0.82)),
        ("•", font, (0.165, 0.465, 0.188, 0.535)),
        (city + serial[1:], font, (0.215, 0.18, 0.835, 0.82)),
        ("警", _CHINESE_FONT, (0.863, 0.18, 0.965, 0.82)),
    ]
    return Design(3.14, f"{province}{city}{serial[1:]}警", prints)


def _design_two_characters(rng: Random, font: str) -> Design:
    text = rng.choice(_LETTERS) + rng.choice("23456789")
    return Design(rng.choice((2, 4.7)), text, [(text, font, (0.38, 0.2, 0.62, 0.8))])


def _design_japanese(rng: Random, font: str) -> Design:
    district = rng.choice(("品川", "横浜", "練馬", "湘南", "京都", "奈良", "熊本", "金沢", "姫路"))
    number = f"{_draw_text(rng, DIGITS, 2)}-{_draw_text(rng, DIGITS, 2)}"
    prints = [
        (district, _JAPANESE_FONT, (0.25, 0.09, 0.49, 0.33)),
        (_draw_text(rng, DIGITS, 3), font, (0.52, 0.09, 0.76, 0.33)),
        (rng.choice("あかさたなはまやらわぬねの"), _JAPANESE_FONT, (0.06, 0.54, 0.18, 0.78)),
        (number, font, (0.24, 0.42, 0.94, 0.9)),
    ]
    return Design(2, None, prints)


def _design_korean(rng: Random, font: str) -> Design:
    prints = [
        (_draw_text(rng, DIGITS, rng.randint(2, 3)), font, (0.07, 0.15, 0.33, 0.85)),
        (
            rng.choice("가나다라마거너더러머고노도로모구누두루무"),
            _KOREAN_FONT,
            (0.35, 0.17, 0.46, 0.83),
        ),
        (_draw_text(rng, DIGITS, 4), font, (0.53, 0.15, 0.94, 0.85)),
    ]
    return Design(4.7, None, prints)


def _design_mirrored(rng: Random, font: str) -> Design:
    text = f"{_draw_text(rng, _LETTERS, 3)} {_draw_text(rng, DIGITS, rng.randint(3, 4))}"
    prints = [(text, font, (0.08, 0.18, 0.92, 0.82))]
    return Design(rng.choice((3, 4.7)), None, prints, is_mirrored=True)


DESIGNERS: dict[str, Callable[[Random, str], Design]] = {
    "stacked letters": _design_stacked,
    "Chinese, two rows": _design_chinese_two_row,
    "Chinese, any province": _design_chinese_one_row,
    "Chinese police": _design_chinese_police,
    "two characters": _design_two_characters,
    "Japanese": _design_japanese,
    "Korean": _design_korean,
    "mirrored": _design_mirrored,
}


def _mount_on_car(car: TrainingImage, design: Design, seed: int) -> tuple[Pixels, Floats]:
    """The image as a JPEG would show it, with the design in place of its plate; and the box."""
    rng, size = np.random.default_rng(seed), float(compute_sizes(car.boxes[0]))
    scale = float(np.clip(size, _MIN_PLATE_SIZE, _MAX_PLATE_SIZE)) / size
    grey = cv2.resize(car.grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    box, sprite = car.boxes[0] * scale, design.render()
    corners = draw_pose(rng, sprite, to_cxcywh(box)[:2], size * scale, tilt=0.6)
    sprite = match_lighting(grey, box, sprite, rng)
    erase_box(grey, box)
    paste_sprite(grey, sprite, corners, 0.6)
    data = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)), compute_bounds(corners)


def read_designs(
    locator: Locator, kind: str, cars: Sequence[TrainingImage], fonts: Sequence[Path]
) -> list[tuple[Design, Plate | None]]:
    """One design on each car, and the plate that was found there."""
    outcomes = []
    for index, car in enumerate(cars):
        design = DESIGNERS[kind](Random(f"{kind} {index}"), str(fonts[index % len(fonts)]))
        grey, box = _mount_on_car(car, design, index)
        result = locator.locate(grey, read=True)
        overlaps = compute_iou(box[None], get_detected_boxes(result))[0]
        is_found = overlaps.max(initial=0) >= 0.5
        outcomes.append((design, result.plates[overlaps.argmax()] if is_found else None))
    return outcomes


def _compute_percentages(outcomes: Sequence[tuple[Design, Plate | None]]) -> list[float]:
    rows = []
    for design, plate in outcomes:
        text = fold(plate.text) if plate and plate.text else None
        is_right = text == (design.expected_text and fold(design.expected_text))
        is_confident = bool(plate and (plate.text_score or 0) >= CONFIDENT_SCORE)
        is_wrong = bool(text) and not is_right
        rows.append((plate is not None, is_right, is_wrong, is_wrong and is_confident))
    return [100 * float(each) for each in np.mean(rows, axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, help="a COCO directory that was not trained on")
    parser.add_argument("fonts", type=Path, help="a directory of fonts that training did not use")
    parser.add_argument("--models", type=Path, help="networks other than the shipped ones")
    args = parser.parse_args()
    locator, fonts = Locator(models=args.models), sorted(args.fonts.iterdir())
    cars = load_single_cars(args.val)[::2]
    print_table(
        [f"% of {len(cars)} plates", "found", "right", "wrong text", "confident wrong text"],
        ([k, *_compute_percentages(read_designs(locator, k, cars, fonts))] for k in DESIGNERS),
    )


if __name__ == "__main__":
    main()
