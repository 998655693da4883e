"""The notation for a plate's format, such as `@{1,3}-@{1,2} #{1,4}`.

`@` is a letter, `#` a digit and `?` either. `[A-HK]` is one of those characters, and any other
letter or digit is itself. `{2}` or `{1,3}` repeats what it follows. Separators are for the eye:
reading ignores them, and the renderer of training plates draws them.
"""

import itertools
import math
import re
from dataclasses import dataclass

from ..errors import OptionError
from .alphabet import DIGITS, LETTERS, MAX_LENGTH

SEPARATORS = " -.*|/"
"""A gap, a dash, a dot, an emblem, a dividing line, and the gap at which a second row may start."""
MAX_PATTERN_LENGTH = 100
_MAX_LAYOUTS = 200
_CLASSES = {"@": LETTERS, "#": DIGITS, "?": LETTERS + DIGITS}
_TOKEN = re.compile(
    rf"([{re.escape(SEPARATORS)}])|([@#?]|[^\W_]|\[[^\W_](?:-?[^\W_])*\])(?:\{{(\d+)(?:,(\d+))?\}})?"
)


@dataclass(frozen=True)
class Run:
    """From `min_count` to `max_count` characters, each one of `choices`."""

    choices: str
    min_count: int
    max_count: int


Pattern = tuple[Run | str, ...]
"""Runs, and the separators between them."""


def parse_pattern(pattern: str) -> Pattern:
    """Raises `OptionError` if it is malformed or no plate could match it."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise OptionError(f"a pattern is up to {MAX_PATTERN_LENGTH} characters long")
    parts: list[Run | str] = []
    capitals, position = pattern.upper(), 0
    while position < len(capitals):
        if not (token := _TOKEN.match(capitals, position)):
            raise OptionError(
                f"a pattern is not understood from its character {position + 1}: use @ for a "
                "letter, # for a digit, ? for either, [A-C] for one of several and {1,3} to repeat"
            )
        separator, kind, min_count, max_count = token.groups()
        parts.append(
            separator
            or Run(
                _expand_character_class(kind), int(min_count or 1), int(max_count or min_count or 1)
            )
        )
        position = token.end()
    runs = _get_runs(tuple(parts))
    if any(run.min_count > run.max_count for run in runs):
        raise OptionError("a pattern has a range that runs backwards")
    if sum(run.min_count for run in runs) > MAX_LENGTH or not any(run.max_count for run in runs):
        raise OptionError(f"a pattern must match a text of 1 to {MAX_LENGTH} characters")
    if math.prod(run.max_count - run.min_count + 1 for run in runs) > _MAX_LAYOUTS:
        raise OptionError(f"a pattern's repeats may combine in up to {_MAX_LAYOUTS} ways")
    return tuple(parts)


def expand_layouts(pattern: Pattern) -> list[tuple[str, ...]]:
    """For each combination of run lengths: the characters allowed at each position."""
    runs = _get_runs(pattern)
    return [
        tuple(run.choices for run, n in zip(runs, lengths, strict=True) for _ in range(n))
        for lengths in itertools.product(*(range(run.min_count, run.max_count + 1) for run in runs))
        if 0 < sum(lengths) <= MAX_LENGTH
    ]


def _get_runs(pattern: Pattern) -> list[Run]:
    return [part for part in pattern if isinstance(part, Run)]


def _expand_character_class(kind: str) -> str:
    def expand_range(ends: re.Match[str]) -> str:
        if not set(ends.groups()) <= set(DIGITS + LETTERS):
            raise OptionError("a pattern's ranges are within 0-9 and A-Z: list other characters")
        if ends[1] > ends[2]:
            raise OptionError("a pattern has a range that runs backwards")
        return "".join(char for char in DIGITS + LETTERS if ends[1] <= char <= ends[2])

    return _CLASSES.get(kind) or re.sub("(.)-(.)", expand_range, kind.strip("[]"))
