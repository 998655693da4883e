import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plate_locator.reading.decoding import Decoder

ALPHABET = "01AIO"


def make_probabilities(*positions):
    """Each position is a character, "-" for a blank, or a dict of them with their probabilities."""
    rows = [position if isinstance(position, dict) else {position: 1} for position in positions]
    return np.array([[row.get(char, 0) for char in "-" + ALPHABET] for row in rows], np.float32)


@pytest.mark.parametrize(
    ("places", "texts"),
    [
        ("---", []),
        ("-AA-1-", ["A1"]),
        ("A-AA-", ["AA"]),
        ("O-I-0", ["010"]),
        ("A-" * 12, ["A" * 12]),
        ("A-" * 13, []),
    ],
)
def test_repeats_merge_blanks_drop_and_confusables_fold(places, texts):
    assert list(Decoder(ALPHABET)(make_probabilities(*places))) == texts


def test_hypothesis_keeps_letter_probabilities():
    guesses = Decoder(ALPHABET)(make_probabilities({"O": 0.75, "0": 0.25}, "-", "A", "-", "1", "-"))
    assert guesses["0A1"].probability == pytest.approx(1)
    assert guesses["0A1"].letter_probabilities == pytest.approx({0: 0.75, 2: 0})


@given(st.integers(2, 3), st.lists(st.tuples(*[st.integers(1, 4)] * 3), min_size=1, max_size=3))
def test_text_probability_is_the_sum_over_its_paths(classes, weights):
    """Few enough paths that the beam drops none."""
    rows = np.array(weights, float)[: 7 - 2 * classes, :classes]
    rows /= rows.sum(axis=1, keepdims=True)
    exact = Counter()
    for path in itertools.product(range(classes), repeat=len(rows)):
        text = "".join(("", "A", "B")[number] for number, _ in itertools.groupby(path))
        exact[text] += rows[range(len(rows)), path].prod()
    del exact[""]
    guesses = Decoder("AB"[: classes - 1])(rows)
    assert {text: guess.probability for text, guess in guesses.items()} == pytest.approx(
        dict(exact)
    )
