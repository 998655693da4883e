"""Grey plates with known texts: chooses the typeface, the layout and the decorations."""

from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..reading.alphabet import DIGITS, LETTERS, normalise
from ..reading.patterns import SEPARATORS
from .painter import Painter, Texture
from .scripts import KANA
from .text_rows import STACKS
from .texts import generate_plate_text, generate_word
from .typefaces import Typeface, Typefaces

_PICTURED = ("us", "ca", "mx", "au", "ph", "cr", "ng", "za", "ve")
_HEADED = ("br", "ar", "uy", "py", "cl", "co", "pe", "ec", "bo", "tw", "pk")
_STACKED_FRACTION = 0.06


@dataclass(frozen=True)
class GreyPlate:
    pixels: Pixels
    text: str | None
    """None if it is in a script that is not read."""
    aspect: float
    """The real plate's width over its height."""
    characters: Floats
    """(characters, 4) `xyxy`, as fractions of the plate's sides."""
    has_fine_detail: bool
    """Whether it has characters that are legible only at a higher resolution than the rest."""


def draw_grey_plate(
    rng: Random,
    typefaces: Typefaces,
    texture: Texture,
    readable: bool = True,
    text: str | None = None,
) -> GreyPlate:
    """A plate with `text` or a random one; unless `readable`, in a script that must be rejected."""
    typeface, region, layout = typefaces.choose_latin(rng), "", None
    if not readable:
        text, typeface, layout = _generate_unread_text(rng, typefaces, typeface)
    elif not text and typefaces.chinese and rng.random() < 0.12:
        region, text = generate_plate_text(rng, "cn")
        is_two_row = rng.random() < 0.27  # lorries and trailers
        typeface = _add_glyphs(
            typeface, rng.choice(typefaces.chinese), text, 1.5 if is_two_row else 1.2, rng
        )
        if is_two_row:
            serial, layout = normalise(text), "two-row"
            text = f"{serial[0]}{rng.choice('.. ')}{serial[1]}/{serial[2:]}"
        elif (
            text[-1] == "警" and rng.random() < 0.6
        ):  # police plates have the dot one place earlier
            text = f"{text[0]}{rng.choice('.-')}{normalise(text[1:])}"
    elif not text:
        region, text = generate_plate_text(rng)
        if rng.random() < _STACKED_FRACTION and len(normalise(text)) <= 8:
            text, layout = (
                _stack_characters(text, rng),
                rng.choice(("pictured",) * 4 + ("headed", "long")),
            )
    layout = layout or _choose_layout(region, text, rng, readable)
    if layout == "sign-written" or (layout == "two-row" and readable and rng.random() < 0.25):
        typeface = typeface | rng.choice(typefaces.printed) if rng.random() < 0.75 else typeface
        text = text.replace(" ", mark := rng.choice(("", " ", " ", ".", "-"))).replace(
            "/", mark + "/"
        )
    if layout == "pictured" and rng.random() < 0.25:  # a seal between the groups
        text = text.replace("/", "*", 1)
    is_usually_dark = region == "id" or (region == "cn" and layout != "two-row")
    painter = Painter(rng, typefaces, rng.random() < (0.6 if is_usually_dark else 0.15))
    aspect = _draw_decorations(painter, layout, texture, band_left="|" not in text[:4])
    rows = text.split("/") if layout == "two-row" else [text]
    characters = painter.draw_text(rows, typeface, aspect, wide_gaps=layout == "dated")
    painter.draw_bolts_and_dirt(texture)
    pixels = np.clip(painter.canvas, 0, 255).astype(np.uint8)
    has_fine_detail = region == "cn" or not STACKS.keys().isdisjoint(text)
    return GreyPlate(
        pixels, normalise(text) if readable else None, aspect, characters, has_fine_detail
    )


def _add_glyphs(
    latin: Typeface, other: Typeface, text: str, max_width: float, rng: Random
) -> Typeface:
    """`latin` with the characters of `text` that it lacks, up to `max_width` digits wide."""
    size_wh = round(rng.uniform(1, max_width) * latin["8"].shape[1]), len(latin["8"])
    chars = [char for char in text if char in other and char not in latin]
    return latin | {c: cv2.resize(other[c], size_wh, interpolation=cv2.INTER_AREA) for c in chars}


def _stack_characters(text: str, rng: Random) -> str:
    """Puts two or three characters, mostly letters, in a column at an end or between the groups."""
    count = 3 if rng.random() < 0.15 else 2
    mark = next(mark for mark, own_count in STACKS.items() if own_count == count)
    stack = mark + "".join(rng.choices(LETTERS if rng.random() < 0.88 else DIGITS, k=count))
    serial = normalise(text)[:6]
    if rng.random() < 0.5:
        serial = "".join(rng.choices(DIGITS, k=rng.randint(3, 5)))
    index = rng.choice((0, 0, len(serial), len(serial), len(serial) // 2))
    return rng.choice(("", "", " ")).join(filter(None, (serial[:index], stack, serial[index:])))


def _generate_unread_text(
    rng: Random, typefaces: Typefaces, latin: Typeface
) -> tuple[str, Typeface, str | None]:
    """A text in another script, its typeface, and its layout if the script has its own."""
    # Plates with Latin digits are the ones that would get a partial text.
    weights = [2 if script.digits == DIGITS else 1 for script, _ in typefaces.unread]
    script, typeface = rng.choices(typefaces.unread, weights)[0]
    letters = "".join(rng.choices(script.letters, k=rng.randint(2, 5)))
    first, second = (
        "".join(rng.choices(script.digits, k=rng.randint(*n))) for n in ((1, 3), (3, 4))
    )
    if script.digits != DIGITS:
        forms = [
            f"{letters}/{first}-{second}",
            f"{first}{letters[0]}/{second}",
            f"{first}/{second}",
        ]
        return rng.choice(forms), latin | typeface, None
    forms, layout = [f"{letters} {first}/{second}", f"{first}{letters[:2]}/{second}"], None
    if script.letters[-1] in KANA and rng.random() < 0.75:
        district = "".join(rng.choices(script.letters.removesuffix(KANA), k=rng.randint(2, 3)))
        serial = f"{second[:-2]}{rng.choice('-- ')}{second[-2:]}"
        forms, layout = [f"{district}{first}/{rng.choice(KANA)} {serial}"], "two-row"
    elif rng.random() < 0.6:  # one letter among the digits, as in Korea
        forms = [f"{first}{letters[0]} /{second}", f"{letters[:2]} {first}/{letters[-1]} {second}"]
    text = rng.choice(forms)
    return text, _add_glyphs(latin, typeface, text, 1.7, rng), layout


def _choose_layout(region: str, text: str, rng: Random, readable: bool) -> str:
    """Usually the region's layout, and sometimes any, so that layout does not predict format."""
    upper, _, lower = text.partition("/")
    length = len(normalise(text))
    two_rows = 0.45 if not readable else 0.33 if length >= 9 else 0.2
    if upper.strip(SEPARATORS) and lower.strip(SEPARATORS) and rng.random() < two_rows:
        return "two-row"
    if readable and rng.random() < (0.4 if length >= 9 else 0.07):
        return "sign-written"
    if region and rng.random() < 0.85:
        if region[:2] in _PICTURED:
            return "pictured"
        return "headed" if region in _HEADED else "dated" if region == "id" else "long"
    return rng.choice(("long", "long", "headed", "dated", "pictured" if length <= 8 else "long"))


def _draw_decorations(painter: Painter, layout: str, texture: Texture, band_left: bool) -> float:
    """Everything but the text. Returns the plate's aspect."""
    rng = painter.rng
    if rng.random() < (0.6 if layout == "pictured" else 0.05):
        painter.draw_background(texture)
    if layout == "pictured":
        painter.draw_caption(False, rng.uniform(0.18, 0.32), rng.random() < 0.25)
        painter.draw_caption(True, rng.uniform(0.12, 0.24), rng.random() < 0.25)
        if rng.random() < 0.22:
            painter.draw_side_badge(texture)
    elif layout == "headed":
        above = rng.random() < 0.7
        painter.draw_caption(not above, rng.uniform(0.15, 0.28), above and rng.random() < 0.55)
        if rng.random() < 0.3:
            painter.text_box[0] = rng.uniform(0.09, 0.13)
            painter.print_text(
                generate_word(rng, 2, 2),
                (0.02, 0.72, painter.text_box[0] - 0.01, 0.92),
                painter.ink,
            )
        if rng.random() < 0.18:
            painter.text_box[3] = min(painter.text_box[3], rng.uniform(0.78, 0.9))
            painter.draw_panel()
    elif layout == "dated":
        painter.draw_caption(True, rng.uniform(0.24, 0.38), False, dated=True)
    elif layout == "sign-written":
        painter.text_box[1], painter.text_box[3] = rng.uniform(0.15, 0.38), rng.uniform(0.62, 0.85)
        if rng.random() < 0.35:
            painter.draw_caption(True, rng.uniform(0.14, 0.25), rng.random() < 0.25)
        if rng.random() < 0.3:
            painter.draw_caption(False, rng.uniform(0.2, 0.38), False)
    elif layout == "two-row":
        painter.text_box[1], painter.text_box[3] = rng.uniform(0.05, 0.13), rng.uniform(0.87, 0.95)
        if (extra := rng.random()) < 0.27:
            painter.draw_caption(False, rng.uniform(0.1, 0.3), rng.random() < 0.6)
        if 0.11 < extra < 0.33:
            painter.draw_caption(True, rng.uniform(0.1, 0.18), rng.random() < 0.3)
        elif extra > 0.8:
            painter.draw_side_band(right=False)
    else:
        if rng.random() < 0.5:
            painter.draw_side_band(right=not band_left)
        if (extra := rng.random()) < 0.18:
            painter.draw_side_band(right=True)
        elif extra < 0.28:
            painter.draw_coat_of_arms(texture, right=extra < 0.25)
        if rng.random() < 0.12:
            painter.draw_caption(rng.random() < 0.75, rng.uniform(0.1, 0.22), rng.random() < 0.3)
    if rng.random() < 0.6:
        painter.draw_border()
    aspects = {
        "pictured": (1.9, 2.4),
        "two-row": (1.0, 2.1),
        "long": (3.1, 5.0),
        "sign-written": (3.0, 4.6),
    }
    return rng.uniform(*aspects.get(layout, (2.3, 3.4)))
