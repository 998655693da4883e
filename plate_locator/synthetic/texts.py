"""Texts for rendered plates, with their separators."""

from functools import cache
from random import Random

import numpy as np

from ..reading.alphabet import DIGITS, LETTERS, MAX_LENGTH, normalise
from ..reading.formats import load_shipped_formats
from ..reading.patterns import Pattern, Run
from .random_choice import choose_item

ASYMMETRIC = "4679BCDFGKLNPR"
"""Characters whose mirror image is no character, in any typeface."""
_FREE_FRACTION = 0.35  # so that the network relies on the pixels, and generalises to unseen formats
_FREE_LENGTHS = (1, 2, 3, 3, *[4] * 3, *[5] * 5, *[6] * 8, *[7] * 8, *[8] * 6, *[9] * 5, *[10] * 6)
_FREE_LENGTHS += (11, 11, 11, MAX_LENGTH, MAX_LENGTH)


@cache
def _get_region_weights() -> tuple[list[str], list[float]]:
    """Regions whose plates are long or ornate are harder to learn, and are shown more often."""

    def get_max_length(patterns: tuple[Pattern, ...]) -> int:
        return max(
            sum(part.max_count for part in each if isinstance(part, Run)) for each in patterns
        )

    formats = {code: each for code, each in load_shipped_formats().items() if code != "cn"}
    return list(formats), [
        (6 if code == "us" else 2 if len(each) >= 5 else 0.5 if "-" in code else 1)
        * (2.5 if get_max_length(each) >= 9 or "|" in each[0] else 1)
        for code, each in formats.items()
    ]


def generate_plate_text(rng: Random, region: str | None = None) -> tuple[str, str]:
    """A region's code, or "" for a text in no format, and a text such as "AB*/12-34"."""
    if region is None and rng.random() < _FREE_FRACTION:
        return "", _generate_free_text(rng)
    region = region or rng.choices(*_get_region_weights())[0]
    patterns = load_shipped_formats()[region]
    pattern = patterns[0] if rng.random() < 0.3 else rng.choice(patterns)
    text = "".join(_generate_run(part, rng) if isinstance(part, Run) else part for part in pattern)
    return (
        (region, text) if len(normalise(text)) <= MAX_LENGTH else generate_plate_text(rng, region)
    )


def generate_symmetric_text(rng: Random) -> str:
    """A text whose mirror image differs from a valid one in a single character."""
    chars = rng.choices("AHIMOTUVWXY", k=rng.randint(2, 4)) + rng.choices("08", k=rng.randint(2, 4))
    chars[rng.randrange(len(chars))] = rng.choice("111" + ASYMMETRIC)
    chars.sort(key=str.isdigit, reverse=rng.random() < 0.5)
    return "".join(chars[:3]) + " /" + "".join(chars[3:])


def generate_word(rng: Random, min_count: int, max_count: int) -> str:
    """Letters that could be spoken, as in a state's name or on a vanity plate."""
    pairs = (rng.choice("BCDFGHKLMNNPRRSSTTVWYZ") + rng.choice("AEIOU") for _ in range(max_count))
    return "".join(pairs)[rng.randint(0, 1) :][: rng.randint(min_count, max_count)]


def _generate_run(run: Run, rng: Random) -> str:
    count = max(
        rng.randint(run.min_count, run.max_count), rng.randint(run.min_count, run.max_count)
    )
    return _generate_with_repeats(run.choices, count, rng)


def _generate_with_repeats(choices: str, count: int, rng: Random) -> str:
    """A doubled character is the easiest to read as one, so it comes more often than by chance."""
    text = ""
    for char in rng.choices(choices, k=count):
        text += text[-1] if text and rng.random() < 0.08 else char
    return text


def _generate_free_text(rng: Random) -> str:
    if rng.random() < 0.08:
        return generate_word(rng, 3, 8) + rng.choice(("", "", " ", "/")) + rng.choice(("", *DIGITS))
    left, groups = rng.choice(_FREE_LENGTHS), []
    while left:
        count = min(left, rng.randint(1, 5))
        choices = rng.choice((LETTERS, LETTERS, DIGITS, DIGITS, LETTERS + DIGITS))
        groups.append(
            _generate_with_repeats(choices, count, rng) + rng.choice(("", " ", " ", "-", ".", "*"))
        )
        left -= count
    groups[(len(groups) - 1) // 2] += "/"
    if len(groups) > 1 and sum(map(len, groups)) <= MAX_LENGTH - 1 and rng.random() < 0.16:
        district = _generate_with_repeats(
            DIGITS, 2, rng
        )  # in a compartment of its own, at either end
        text = "".join(groups).rstrip(" -.*/")
        return f"{district}|{text}" if rng.random() < 0.7 else f"{text}|{district}"
    return "".join(groups).rstrip(" -.*/")


def generate_characters(
    rng: np.random.Generator, alphabet: str, min_count: int, max_count: int
) -> str:
    return "".join(
        choose_item(rng, alphabet) for _ in range(rng.integers(min_count, max_count + 1))
    )


def generate_words(rng: np.random.Generator) -> str:
    """Pronounceable random words, so that training generalises beyond a fixed list of signs."""
    words = [
        "".join(
            choose_item(rng, "bcdfghklmnprstvw") + choose_item(rng, "aeiou")
            for _ in range(rng.integers(2, 5))
        )
        + generate_characters(rng, "nrstl", 0, 1)
        for _ in range(rng.integers(1, 4))
    ]
    return choose_item(rng, (str.upper, str.title))(choose_item(rng, " /").join(words))
