"""The typefaces that plates are rendered in, each held as one mask for each character."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import ImageFont

from ..errors import OptionError
from ..imaging.arrays import Pixels
from ..reading.alphabet import ALPHABET, DIGITS, LETTERS
from .scripts import OTHER_SCRIPTS, Script
from .stroke_fonts import draw_stroke_font
from .text_masks import rasterise_text

Typeface = dict[str, Pixels]
CAPITAL_HEIGHT = 40
PAD = 5
"""A mask has this many rows above and below a capital, for tails and accents."""

_ROAD_FONTS = (
    "OSP-DIN.ttf", "OSP-DIN.ttf", "RG2014B.ttf", "RG2014B.ttf", "RG2014C.ttf", "RG2014D.ttf",
    "RG2014E.ttf", "routed-gothic.ttf", "routed-gothic-narrow.ttf", "osifont.ttf",
    "NationalPark-Regular.otf", "BebasNeue-Regular.otf", "BebasNeue-Book.otf",
)  # fmt: skip
_PRINT_FONTS = (
    "LiberationSans-Bold.ttf", "LiberationSans-Regular.ttf", "LiberationSansNarrow-Bold.ttf",
    "NimbusSans-Bold.otf", "NimbusSansNarrow-Bold.otf", "NimbusSansNarrow-Regular.otf",
    "RobotoCondensed-Bold.ttf", "RobotoCondensed-Regular.ttf", "Roboto-Black.ttf",
    "LiberationMono-Bold.ttf", "DejaVuSansMono-Bold.ttf", "DejaVuSans-Bold.ttf", "OCRB.otf",
    "OpenSans-CondBold.ttf", "OpenSans-Semibold.ttf", "Play-Bold.ttf", "URWGothic-Demi.otf",
    "LiberationSerif-Bold.ttf", "URWBookman-Demi.otf", "C059-Bold.otf",
    "LiberationSans-BoldItalic.ttf", "LeagueMono-CondensedMedium.otf",
    "LiberationSerif-Regular.ttf", "LiberationSerif-BoldItalic.ttf", "P052-Bold.otf",
    "DejaVuSerif-Bold.ttf", "NimbusSans-Regular.otf", "URWGothic-Book.otf", "Play-Regular.ttf",
    "Roboto-Light.ttf", "Roboto-BoldItalic.ttf", "OpenSans-ExtraBold.ttf", "DejaVuSans.ttf",
)  # fmt: skip
_HEAVY_FONTS = "LiberationSans-Bold.ttf", "NimbusSans-Bold.otf", "NimbusSansNarrow-Bold.otf"
"""Thickened, as paint that has spread is, their 3, 5, 6 and 9 nearly close."""
# A collection's third face is the one for simplified Chinese.
_CHINESE_FONTS = (
    ("wqy-zenhei.ttc", 0),
    ("NotoSansCJK-Regular.ttc", 2),
    *((f"NotoSansCJK-{weight}.ttc", 2) for weight in ("Light", "Medium", "Bold", "Black")),
    ("NotoSerifCJK-Black.ttc", 2),
)
_DRAWN_TYPEFACES = 400
_FONT_SIZE = 96


class Typefaces:
    """Drawn typefaces, those of the installed fonts above, and the fonts in `directories`.

    Each directory is used about as often as the road-sign fonts together, however few it holds.
    """

    def __init__(self, directories: Sequence[Path], rng: Random, alphabet: str = ALPHABET) -> None:
        self.missing: set[str] = set()
        """Fonts that are not installed. Training goes on without them."""
        latin = DIGITS + LETTERS
        built_in = ImageFont.load_default(_FONT_SIZE)  # the one that is always there
        printed = [_render_glyphs(built_in, latin, stroke) for stroke in (0, 1, 2, 2, 3, 3, 4)]
        printed += self._load_typefaces(_PRINT_FONTS, latin) + self._load_typefaces(
            _HEAVY_FONTS, latin, stroke=2
        )
        families = [
            ([draw_stroke_font(rng, CAPITAL_HEIGHT, PAD) for _ in range(_DRAWN_TYPEFACES)], 2.0),
            (self._load_typefaces(_ROAD_FONTS, latin), 1.2),
            (printed, 0.8),
        ]
        self.printed = list(printed)
        """Printed fonts, for hand-painted plates."""
        for directory in directories:
            try:
                paths = sorted(directory.iterdir())  # `glob` would hide an error
            except OSError as error:
                raise OptionError(f"cannot read fonts from {directory}: {error.strerror}") from None
            files = [str(path) for path in paths if path.match("*.[oOtTwW][tToO][fF]*")]
            if not (family := self._load_typefaces(files, latin)):
                raise OptionError(f"{directory} holds no font that can be read")
            families.append((family, 1.0))
            self.printed += family
        self._families, self._weights = zip(*(each for each in families if each[0]), strict=True)
        own = ALPHABET.removeprefix(latin)
        self.chinese = [
            typeface
            for name, index in _CHINESE_FONTS
            for typeface in self._load_typefaces([name], own, index)
        ]
        labelled_count = set(alphabet) - set(ALPHABET)
        self.unread = [
            (script, typeface)
            for script in map(_to_unread_script, OTHER_SCRIPTS)
            if labelled_count.isdisjoint(script.letters + script.digits)
            for typeface in self._load_typefaces(
                list(map(str, script.fonts)), script.letters + script.digits
            )
        ]
        """Scripts that the recognizer must reject."""

    def choose_latin(self, rng: Random) -> Typeface:
        typeface: Typeface = rng.choice(rng.choices(self._families, self._weights)[0])
        return typeface

    def _load_typefaces(
        self, names: Sequence[str], chars: str, index: int = 0, stroke: int = 0
    ) -> list[Typeface]:
        typefaces = []
        for name in names:
            try:
                typefaces.append(
                    _render_glyphs(ImageFont.truetype(name, _FONT_SIZE, index), chars, stroke)
                )
            except OSError:
                self.missing.add(name)
        return typefaces


def _to_unread_script(script: Script) -> Script:
    """The script less the characters that we read, in every font that we know for it."""
    letters = "".join(char for char in script.letters if char not in ALPHABET)
    east_asian = tuple(name for name, _ in _CHINESE_FONTS)
    return Script(
        east_asian if script.fonts[0] in east_asian else script.fonts, letters, script.digits
    )


def _render_glyphs(
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont, chars: str, stroke: int = 0
) -> Typeface:
    glyphs = {}
    for char in chars:
        page = rasterise_text(char, font, (220, 220), (50, 150), stroke, anchor="ls")
        left, top, right, bottom = page.getbbox() or (50, 80, 60, 150)
        if char in "QJ":  # their tails hang below the line
            bottom = min(bottom, 151 + stroke)
        pad = (bottom - top) * PAD / CAPITAL_HEIGHT
        width = max(2, round((right - left) * CAPITAL_HEIGHT / (bottom - top)))
        part = np.asarray(page.crop((left, top - pad, right, bottom + pad)))
        glyphs[char] = cv2.resize(
            part, (width, CAPITAL_HEIGHT + 2 * PAD), interpolation=cv2.INTER_AREA
        )
    return glyphs
