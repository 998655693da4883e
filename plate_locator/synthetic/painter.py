"""Paints a grey plate: its text, captions and decorations.

Every plate has the size `PLATE_WH`, whatever its aspect ratio, as after rectification.
"""

from collections.abc import Callable
from random import Random

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..reading.alphabet import DIGITS, LETTERS
from .stamping import RelativeBox, stamp_grey
from .text_rows import draw_emblem, draw_plain_row, draw_row
from .texts import generate_word
from .typefaces import CAPITAL_HEIGHT, PAD, Typeface, Typefaces

PLATE_WH = (176, 72)
Texture = Callable[[tuple[int, int]], Pixels]
"""Returns a random crop of a training image, of that width and height."""


class Painter:
    """Paints one plate. `text_box` is the area left for the text, and shrinks as print is added."""

    def __init__(self, rng: Random, typefaces: Typefaces, light_on_dark: bool) -> None:
        self.rng, self.typefaces = rng, typefaces
        self.paper, self.ink = rng.uniform(150, 250), rng.uniform(5, 60)
        if rng.random() < 0.2:  # coloured or faded ink
            self.ink = self.paper - rng.uniform(70, 130)
        if light_on_dark:
            self.paper, self.ink = 255 - self.paper, 255 - self.ink
        self.canvas: Floats = np.full(PLATE_WH[::-1], self.paper, np.float32)
        side, above = rng.uniform(0.02, 0.08), rng.uniform(0.08, 0.2)
        self.text_box = [side, above, 1 - side, 1 - above]

    def fill_box(self, relative_box: RelativeBox, grey: float) -> None:
        left, top, right, bottom = (
            round(a * b) for a, b in zip(relative_box, PLATE_WH * 2, strict=True)
        )
        self.canvas[top:bottom, left:right] = grey

    def print_text(self, text: str, relative_box: RelativeBox, grey: float) -> None:
        stamp_grey(
            self.canvas,
            draw_plain_row(text, self.typefaces.choose_latin(self.rng)),
            relative_box,
            grey,
        )

    def draw_background(self, texture: Texture) -> None:
        """A landscape or a flag behind the text."""
        background = texture(PLATE_WH).astype(np.float32)
        background -= background.mean()
        strength = self.rng.uniform(0.1, 0.5) * abs(self.paper - self.ink)
        self.canvas += background * (strength / (np.abs(background).max() + 10))

    def draw_side_band(self, right: bool) -> None:
        """A country's band or flag, with its code or a district's number."""
        rng = self.rng
        width = rng.uniform(0.06, 0.115)
        x = 1 - width if right else 0.0
        grey = rng.uniform(30, 130) if rng.random() < 0.75 else self.paper
        self.fill_box((x, 0, x + width, 1), grey)
        ink, near, far = self.ink if grey == self.paper else 230, x + 0.2 * width, x + 0.9 * width
        code = "".join(rng.choices(rng.choice((DIGITS, LETTERS)) if right else LETTERS, k=3))
        self.print_text(code[: rng.randint(1, 3)], (near, rng.uniform(0.52, 0.65), far, 0.9), ink)
        stamp_grey(self.canvas, draw_emblem(rng, 18), (near, 0, far, 0.6), rng.uniform(0, 255))
        if right:
            self.text_box[2] = x - rng.uniform(0.005, 0.04)
        else:
            self.text_box[0] = width + rng.uniform(0.005, 0.05)

    def draw_caption(self, below: bool, depth: float, banded: bool, dated: bool = False) -> None:
        """A state's name, a slogan or an expiry date, above or below the text."""
        rng = self.rng
        top = 1 - depth if below else 0.0
        grey = rng.uniform(20, 140) if banded else self.paper
        if banded:
            self.fill_box((0, top, 1, top + depth), grey)
        if dated:
            text = f"{rng.randint(1, 12):02} {rng.randint(0, 40):02}"
        else:
            text = " ".join(generate_word(rng, 3, 10) for _ in range(rng.choice((1, 1, 2, 3))))
        half = min(0.45, len(text) * rng.uniform(0.018, 0.04))
        middle = rng.uniform(0.5, 0.8) if dated and rng.random() < 0.4 else 0.5
        ink = rng.choice((225, 225, 15)) if banded else self.ink + rng.uniform(-30, 50)
        inset = depth * rng.uniform(0.02, 0.22)
        box = middle - half, top + inset, middle + half, top + depth - inset
        if not dated and self.typefaces.unread and rng.random() < 0.06:  # as on Gulf plates
            script, typeface = rng.choice(self.typefaces.unread)
            stamp_grey(
                self.canvas,
                draw_plain_row("".join(rng.choices(script.letters, k=len(text))), typeface),
                box,
                ink,
            )
        else:
            self.print_text(text, box, ink)
        for x in (0.04, 0.83) if not dated else ():
            if half < 0.33 and rng.random() < 0.45:  # a sticker with a month or a year
                self.fill_box(
                    (x, top + 0.03, x + 0.13, top + depth - 0.02), grey := rng.uniform(0, 255)
                )
                code = "".join(rng.choices(rng.choice((DIGITS, LETTERS)), k=rng.randint(2, 3)))
                self.print_text(
                    code, (x + 0.01, top + 0.04, x + 0.13, top + depth - 0.03), (grey + 128) % 256
                )
        if below:
            self.text_box[3] = top - rng.uniform(0, 0.06)
        else:
            self.text_box[1] = depth + rng.uniform(0.01, 0.08)

    def draw_side_badge(self, texture: Texture) -> None:
        """A charity's or a team's badge, beside the text."""
        width, right = self.rng.uniform(0.12, 0.26), self.rng.random() < 0.25
        x = 0.97 - width if right else 0.03
        shape = draw_emblem(self.rng, 26)[8:-8] if self.rng.random() < 0.5 else texture((32, 32))
        stamp_grey(self.canvas, shape, (x, 0.25, x + width, 0.8), self.ink)
        self.text_box[2 if right else 0] = x if right else x + width

    def draw_coat_of_arms(self, texture: Texture, right: bool) -> None:
        """A shield or a maker's badge at one end, as tall as a character."""
        width = self.rng.uniform(0.07, 0.17)
        x = self.text_box[2] - width if right else self.text_box[0]
        shield = np.zeros((32, 24), np.uint8)
        cv2.ellipse(shield, (12, self.rng.choice((2, 16))), (11, 15), 0, 0, 360, (255,), -1)
        pattern = cv2.equalizeHist(cv2.resize(texture((12, 12)), (24, 32)))
        arms = cv2.min(shield, cv2.max(pattern, cv2.Canny(shield, 50, 50)))
        top = self.rng.uniform(0.12, 0.3)
        stamp_grey(self.canvas, arms, (x, top, x + width, self.rng.uniform(0.8, 1.1)), self.ink)
        self.text_box[2 if right else 0] = x - 0.02 if right else x + width + 0.02

    def draw_border(self) -> None:
        inset, (width, height) = self.rng.randint(0, 3), PLATE_WH
        corner = width - 1 - inset, height - 1 - inset
        cv2.rectangle(self.canvas, (inset, inset), corner, (self.ink,), self.rng.randint(1, 2))

    def draw_panel(self) -> None:
        """Draws an inverted panel behind the text."""
        left, top, right, bottom = self.text_box
        self.paper, self.ink = self.ink, self.paper
        self.fill_box((left, top, right, bottom), self.paper)
        self.text_box = [left + 0.02, top + 0.05, right - 0.02, bottom - 0.05]

    def draw_text(
        self, rows: list[str], typeface: Typeface, aspect: float, wide_gaps: bool
    ) -> Floats:
        """Draws `rows` in `text_box`, and returns their characters' boxes."""
        rng, (left, top, right, bottom) = self.rng, self.text_box
        split, leading = (
            top + (bottom - top) * rng.triangular(0.22, 0.6, 0.5),
            rng.uniform(0.02, 0.06),
        )
        bands = [(top, split - leading), (split + leading, bottom)] if rows[1:] else [(top, bottom)]
        stretch, raised, boxes = rng.uniform(0.95, 1.6), rng.random() < 0.4, []
        for text, (upper, lower) in zip(rows, bands, strict=True):
            row = draw_row(text, typeface, rng, wide_gaps)
            if rows[1:] and rng.random() < 0.3:  # a short row may be spread to fill the plate
                stretch = rng.uniform(0.7, 3.2)
            natural = row.mask.shape[1] / CAPITAL_HEIGHT * (lower - upper) / aspect
            width = min(
                (right - left) * rng.uniform(0.93, 1), natural * stretch * (1.3 if wide_gaps else 1)
            )
            x = left + (right - left - width) * rng.triangular(0, 1)
            pad = (lower - upper) * PAD / CAPITAL_HEIGHT
            if raised:  # embossing has a lit edge and a shaded one
                dx, dy = rng.uniform(-0.008, 0.008), rng.uniform(-0.03, 0.03)
                edge = x + dx, upper - pad + dy, x + width + dx, lower + pad + dy
                stamp_grey(self.canvas, row.mask, edge, self.paper + rng.uniform(-60, 50))
            stamp_grey(
                self.canvas,
                self._apply_wear(row.mask),
                (x, upper - pad, x + width, lower + pad),
                self.ink,
            )
            boxes += [(x + a * width, upper, x + b * width, lower) for a, b in row.spans]
        return np.array(boxes)

    def _apply_wear(self, mask: Pixels) -> Pixels:
        if self.rng.random() > 0.15:
            return mask
        wear = np.frombuffer(self.rng.randbytes(5 * 24), np.uint8).reshape(5, 24)
        wear = np.maximum(wear, self.rng.randint(60, 170)) | np.uint8(64)
        return cv2.multiply(mask, cv2.resize(wear, mask.shape[::-1]), scale=1 / 230)

    def draw_bolts_and_dirt(self, texture: Texture) -> None:
        rng, (width, height) = self.rng, PLATE_WH
        if rng.random() < 0.55:
            x, grey = rng.choice((0.04, 0.2, rng.uniform(0.05, 0.45))), rng.uniform(0, 255)
            for y in rng.choice(((0.1,), (0.12, 0.88), (0.5,), (rng.uniform(0.1, 0.4),))):
                for across in (x, 1 - x):
                    centre = round(across * width), round(y * height)
                    cv2.ellipse(self.canvas, centre, (rng.randint(1, 3), 3), 0, 0, 360, (grey,), -1)
        if rng.random() < 0.3:
            dirt = texture(PLATE_WH).astype(np.float32)
            self.canvas += (dirt - dirt.mean()) * rng.uniform(0.08, 0.35)
        for _ in range(rng.choice((0, 0, 0, 0, 0, 0, 1, 3))):  # scratches and splashes
            x, y = rng.randrange(width), rng.randrange(height)
            end = x + rng.randint(-25, 25), y + rng.randint(-8, 8)
            cv2.line(self.canvas, (x, y), end, (rng.uniform(40, 220),), 1)
