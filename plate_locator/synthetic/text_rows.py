"""One row of a plate's characters as a mask, with the marks that stand between them."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from ..imaging.arrays import Pixels
from ..reading.patterns import SEPARATORS
from .scripts import KANA
from .typefaces import CAPITAL_HEIGHT, PAD, Typeface

_HEIGHT = CAPITAL_HEIGHT + 2 * PAD
_MIDDLE = _HEIGHT // 2
STACKS = {"^": 2, "&": 3}
"""In a text, each sets that many following characters one above the other."""


@dataclass(frozen=True)
class Row:
    mask: Pixels
    spans: list[tuple[float, float]]
    """Each character's left and right, as fractions of the mask's width."""


def draw_plain_row(text: str, typeface: Typeface, gap: int = 4) -> Pixels:
    """Small print: characters side by side, and a space for whatever the typeface lacks."""
    space = np.zeros((_HEIGHT, 14), np.uint8)
    return np.hstack(
        [part for char in text for part in (typeface.get(char, space), space[:, :gap])]
    )


def draw_row(text: str, typeface: Typeface, rng: Random, wide_gaps: bool = False) -> Row:
    """`text` in a random weight and spacing. It holds separators as patterns do."""
    text = text.strip(SEPARATORS)
    gap = rng.choice((1, 2, 3, 3, 4, 4, 5, 6, 8))
    space = rng.randint(12, 50) if wide_gaps else rng.choice((0, 5, 8, 10, 13, 16, 22))
    pitch = typeface["8"].shape[1] if rng.random() < 0.5 else 0
    letter_scale = rng.uniform(0.72, 0.9) if rng.random() < 0.05 else 1
    # The shorter side of a dividing line is a region's number, often in smaller type.
    line = text.find("|")
    aside = range(line) if line < len(text) / 2 else range(line, len(text))
    aside_scale, aside_raised = rng.uniform(0.58, 0.9), line > len(text) / 2
    parts, spans, x, index = [], [], 0, -1
    while (index := index + 1) < len(text):
        char = text[index]
        if char == "/" and text[index - 1] in SEPARATORS:
            continue
        if char in SEPARATORS:
            part = _draw_separator(char, space, rng)
        else:
            count = STACKS.get(char, 0)
            part = typeface[text[index + count]]
            if count:
                part = _stack_glyphs([typeface[each] for each in text[index + 1 :][:count]], rng)
                index += count
            elif char in KANA:
                part = _shrink_glyph(part, rng.uniform(0.45, 0.7), 0.5)
            elif index in aside:
                part = _shrink_glyph(part, aside_scale, 0 if aside_raised else 0.6)
            elif char.isalpha() and letter_scale < 1:
                part = _shrink_glyph(part, letter_scale, 1)
            elif char in "AOU" and rng.random() < 0.02:
                part = _add_umlaut(part)
            if (spare := (pitch - part.shape[1]) // 2) > 0:
                x += spare
                spans.append((x, x + part.shape[1]))
                part, x = cv2.copyMakeBorder(part, 0, 0, spare, spare, 0), x - spare
            else:
                spans.append((x, x + part.shape[1]))
        parts += [part, np.zeros((_HEIGHT, gap), np.uint8)]
        x += part.shape[1] + gap
    mask = np.hstack(parts[:-1])
    width = mask.shape[1]
    return Row(
        _vary_stroke_weight(mask, rng), [(left / width, right / width) for left, right in spans]
    )


def draw_emblem(rng: Random, width: int) -> Pixels:
    """A seal, a coat of arms, a sticker or a state's outline."""
    mask = np.zeros((_HEIGHT, width), np.uint8)
    middle, style, ink = width // 2, rng.random(), rng.randint(70, 255)
    for y in (_MIDDLE - 10, _MIDDLE + 10) if style < 0.35 else (_MIDDLE + rng.randint(-4, 4),):
        radius = rng.randint(min(4, middle), min(middle, 9 if style < 0.35 else 13))
        if style < 0.6:
            cv2.circle(mask, (middle, y), radius, (rng.randint(30, ink),), -1)
            cv2.circle(mask, (middle, y), radius, (ink,), 1)
        elif style < 0.75:
            tall = round(radius * rng.uniform(0.8, 1.5))
            cv2.rectangle(
                mask, (middle - radius, y - tall), (middle + radius, y + tall), (ink,), -1
            )
        else:
            points = [(rng.randrange(width), y + rng.randint(-13, 13)) for _ in range(7)]
            cv2.fillPoly(mask, [np.array(points)], (ink,))
        for _ in range(rng.randint(0, 4)):
            dot = middle + rng.randint(-radius, radius) // 2, y + rng.randint(-radius, radius)
            cv2.circle(mask, dot, rng.randint(1, 3), (rng.randint(0, 255),), -1)
    return mask


def _draw_seal(rng: Random) -> Pixels:
    """A filled, patterned seal or image, up to the size of a character."""
    width, height = rng.randint(16, 38), rng.randint(20, 40)
    shape = np.zeros((_HEIGHT, width), np.uint8)
    centre, axes = (width // 2, _MIDDLE), (width // 2 - 1, height // 2)
    if rng.random() < 0.6:
        cv2.ellipse(shape, centre, axes, 0, 0, 360, (255,), -1)
    else:
        points = [
            (rng.randrange(width), _MIDDLE + rng.randint(-axes[1], axes[1])) for _ in range(9)
        ]
        cv2.fillConvexPoly(shape, cv2.convexHull(np.array(points)), (255,))
    side = rng.randint(4, 12)
    noise = np.frombuffer(rng.randbytes(side * side), np.uint8).reshape(side, side)
    pattern = cv2.convertScaleAbs(noise, alpha=rng.uniform(0.3, 0.9), beta=rng.uniform(20, 120))
    seal = cv2.min(shape, cv2.resize(pattern, shape.shape[::-1]))
    return cv2.max(seal, cv2.Canny(shape, 50, 50)) if rng.random() < 0.5 else seal


def _draw_separator(char: str, space: int, rng: Random) -> Pixels:
    if rng.random() < 0.15 and char != "|":  # the same format is printed in many ways
        char = rng.choice(" -.**")
    if char == "*" and rng.random() < 0.75:
        return _draw_seal(rng) if rng.random() < 0.35 else draw_emblem(rng, rng.randint(10, 30))
    if char in " /*":
        return np.zeros((_HEIGHT, space + 1), np.uint8)
    width = rng.randint(7, 16) if char == "-" else rng.randint(5, 11)
    mask, half = np.zeros((_HEIGHT, width), np.uint8), rng.randint(2, 3)
    left, right = width // 2 - half, width // 2 + half
    if char == "|":
        mask[:, left + 1 : left + 1 + half] = 255
    elif char == "-":
        mask[_MIDDLE - half : _MIDDLE + half, rng.randint(0, 1) : width - rng.randint(0, 1)] = 255
    else:
        y = rng.choice((_MIDDLE, _HEIGHT - PAD - half))
        mask[y - half : y + half, left:right] = 255
    return mask


def _shrink_glyph(glyph: Pixels, scale: float, drop: float) -> Pixels:
    """A smaller glyph, from the top of the row (`drop` 0) to its baseline (1)."""
    small = cv2.resize(glyph, (max(2, round(glyph.shape[1] * scale)), round(_HEIGHT * scale)))
    above = round((_HEIGHT - len(small)) * (0.1 + 0.8 * drop))
    return cv2.copyMakeBorder(small, above, _HEIGHT - len(small) - above, 0, 0, 0)


def _stack_glyphs(glyphs: list[Pixels], rng: Random) -> Pixels:
    """One above the other, in a column that is about as tall as a capital."""
    height, gap = rng.randint(40, 48) // len(glyphs), rng.choice((0, 0, 0, 1, 2, 3))
    width, scale = rng.randint(10, 18), rng.uniform(0.4, 0.7)
    widths = [min(width, max(3, round(scale * each.shape[1]) + 2)) for each in glyphs]
    column = np.zeros((_HEIGHT, max(widths) + 2 * rng.randint(0, 3)), np.uint8)
    for index, (glyph, own_width) in enumerate(zip(glyphs, widths, strict=True)):
        top = (_HEIGHT - height * len(glyphs) + gap) // 2 + index * height
        left = (column.shape[1] - own_width) // 2
        small = cv2.resize(glyph, (own_width, height - gap), interpolation=cv2.INTER_AREA)
        column[top : top + height - gap, left : left + own_width] = small
    return cv2.convertScaleAbs(column, alpha=rng.uniform(1, 1.8))  # small letters are cut bolder


def _add_umlaut(glyph: Pixels) -> Pixels:
    glyph = _shrink_glyph(glyph, 0.9, 1)
    for fraction in (0.27, 0.73):
        cv2.circle(glyph, (round(glyph.shape[1] * fraction), 3), 2, (255,), -1)
    return glyph


def _vary_stroke_weight(mask: Pixels, rng: Random) -> Pixels:
    """Bolder or lighter, with the rounded corners that embossing gives."""
    if rng.random() < 0.4:
        return mask
    gain, level = rng.uniform(2, 3.5), rng.uniform(60, 175)
    soft = cv2.GaussianBlur(mask, (5, 5), 1.2)
    return cv2.addWeighted(soft, gain, soft, 0, 128 - gain * level)
