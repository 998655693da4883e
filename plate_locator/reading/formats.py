"""Countries' formats, and how they weigh a text and settle whether it has an O or a 0."""

import difflib
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path

from ..errors import OptionError
from .alphabet import CONFUSABLES
from .patterns import Pattern, expand_layouts, parse_pattern

# The prior odds in favour of a text that matches a format. A text that does not match still wins if
# the network favours it by more than this.
_NAMED_FORMAT_ODDS = 50.0
_KNOWN_FORMAT_ODDS = 4.0
# Many typefaces draw O like 0, so the image is never trusted on that by more than 97 to 3.
_MIN_CONFUSABLE_PROBABILITY = 0.03
_LETTER_OF = {digit: letter for letter, digit in CONFUSABLES.items()}
_REGION_ALIASES = {"uk": "gb"}
_SUBDIVISION = re.compile(r"([a-z]{2})-[a-z0-9]{1,3}")


@cache
def load_shipped_formats() -> dict[str, tuple[Pattern, ...]]:
    """Each region's patterns, by its code."""
    regions = tomllib.loads(Path(__file__).with_name("formats.toml").read_text("utf-8"))
    return {code: tuple(map(parse_pattern, region["patterns"])) for code, region in regions.items()}


def is_known_region(code: str) -> bool:
    """Whether `regions` may name it. A state with no formats of its own has its country's."""
    return bool(_get_region_patterns(code))


def _get_region_patterns(code: str) -> list[Pattern]:
    code, formats = code.strip().lower().replace("_", "-"), load_shipped_formats()
    code = _REGION_ALIASES.get(code, code)
    if code not in formats and (state := _SUBDIVISION.fullmatch(code)):
        code = state[1]
    return [p for name, own in formats.items() if code in (name, name[:2]) for p in own]


def check_region(code: str) -> str:
    """The code in lower case. Raises `OptionError` if it is not known."""
    if not is_known_region(code):
        close = difflib.get_close_matches(code[:8].lower(), load_shipped_formats(), 3)
        such_as = ", ".join(close or ("de", "gb", "us-ca"))
        raise OptionError(
            f"unknown region '{code[:20]}': give a code such as {such_as}, or patterns of your own"
        )
    return code.strip().lower()


class Formats:
    """Patterns, indexed so that one pass over a text tests it against all of them."""

    def __init__(self, patterns: Iterable[Pattern], odds: float) -> None:
        self._odds = odds
        # By length, position and character: one bit for each layout that allows it.
        self._allowed: dict[tuple[int, int, str], int] = defaultdict(int)
        distinct = dict.fromkeys(
            layout for pattern in patterns for layout in expand_layouts(pattern)
        )
        for number, layout in enumerate(distinct):
            for position, choices in enumerate(layout):
                for char in choices:
                    self._allowed[len(layout), position, char] |= 1 << number

    def weigh_text(self, folded: str, letter_fractions: Mapping[int, float]) -> tuple[str, float]:
        """The likeliest spelling of a folded text, and the factor on its probability."""
        length, allowed = len(folded), self._allowed
        fitting, confusables = -1, []
        for position, char in enumerate(folded):
            bits = allowed.get((length, position, char), 0)
            if letter := _LETTER_OF.get(char):
                as_letter = allowed.get((length, position, letter), 0)
                fraction = min(
                    max(letter_fractions.get(position, 0.0), _MIN_CONFUSABLE_PROBABILITY),
                    1 - _MIN_CONFUSABLE_PROBABILITY,
                )
                seen, other = (letter, as_letter), (char, bits)
                confusables.append(
                    (position, *((seen, other) if fraction > 0.5 else (other, seen)), fraction)
                )
                bits |= as_letter
            fitting &= bits
        if not confusables:
            return folded, self._odds if fitting else 1.0
        as_seen = list(folded)
        for position, (char, _), _, _ in confusables:
            as_seen[position] = char
        best, weight = as_seen, 1.0
        for layout in _iterate_bits(fitting):
            changes = [each for each in confusables if not each[1][1] & layout]
            odds = self._odds * math.prod(min(s / (1 - s), (1 - s) / s) for *_, s in changes)
            if odds > weight:
                best, weight = as_seen.copy(), odds
                for position, _, (char, _), _ in changes:
                    best[position] = char
            if not changes:
                break
        return "".join(best), weight


def _iterate_bits(number: int) -> Iterator[int]:
    while number:
        yield (lowest := number & -number)
        number ^= lowest


@lru_cache(maxsize=32)
def get_formats(regions: tuple[str, ...], patterns: tuple[str, ...]) -> Formats:
    """The formats that were named; or, if none was, all that are shipped, with less weight."""
    if not (regions or patterns):
        return Formats(
            (p for own in load_shipped_formats().values() for p in own), _KNOWN_FORMAT_ODDS
        )
    named = [pattern for code in regions for pattern in _get_region_patterns(code)]
    return Formats([*named, *map(parse_pattern, patterns)], _NAMED_FORMAT_ODDS)
