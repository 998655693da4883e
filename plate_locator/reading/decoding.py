"""CTC decoding: from per-position probabilities to text hypotheses."""

from dataclasses import dataclass
from operator import itemgetter

from ..imaging.arrays import Floats
from .alphabet import CONFUSABLES, MAX_LENGTH, fold

_PRUNE_RATIO = 0.003
"""A path is dropped once it is this much less likely than the best."""
_BEAM_WIDTH = 6
_MIN_PATH_PROBABILITY = 0.01  # if the best path falls below this, no text is worth having


@dataclass(frozen=True)
class Hypothesis:
    """One folded text: O stands as 0, and I as 1."""

    probability: float
    letter_probabilities: dict[int, float]
    """By the index of each 0 and 1 in the text: the probability that it is the letter."""


class Decoder:
    """A beam search over CTC paths.

    A path picks one class at each position. Its text results from merging repeats and dropping
    blanks, and a text's probability is the sum over its paths. O/0 and I/1 are searched as one
    class, since their combinations would fill the beam.
    """

    def __init__(self, alphabet: str) -> None:
        self._folded = ["", *fold(alphabet)]
        classes = {char: number for number, char in enumerate(alphabet, 1)}
        self._confusables = {
            digit: (classes[letter], classes[digit])
            for letter, digit in CONFUSABLES.items()
            if letter in classes and digit in classes
        }

    def __call__(self, probabilities: Floats) -> dict[str, Hypothesis]:
        """The likeliest texts, from (positions, 1 + characters) probabilities."""
        texts, positions = self._search_beam(self._list_choices(probabilities))
        return {
            text: Hypothesis(
                probability,
                self._compute_letter_probabilities(probabilities, text, positions[text]),
            )
            for text, probability in texts.items()
            if 0 < len(text) <= MAX_LENGTH
        }

    def _list_choices(self, probabilities: Floats) -> list[dict[str, float]]:
        """For each position, the folded characters above `_PRUNE_RATIO`. A blank is ""."""
        flat = probabilities.ravel()
        likely = (flat > _PRUNE_RATIO).nonzero()[0]
        choices: list[dict[str, float]] = [{} for _ in range(len(probabilities))]
        for index, probability in zip(likely.tolist(), flat[likely].tolist(), strict=True):
            here, char = (
                choices[index // len(self._folded)],
                self._folded[index % len(self._folded)],
            )
            here[char] = here.get(char, 0.0) + probability
        return choices

    @staticmethod
    def _search_beam(
        choices: list[dict[str, float]],
    ) -> tuple[dict[str, float], dict[str, tuple[int, ...]]]:
        """Each text's probability, and the position of each of its characters."""
        paths = {("", ""): 1.0}  # keyed by the text so far and the last position's character
        positions: dict[str, tuple[int, ...]] = {"": ()}
        after_blank, best = True, 1.0
        for position, here in enumerate(choices):
            is_blank = len(here) == 1 and "" in here
            if is_blank and after_blank:  # the common case, which changes no path
                continue
            after_blank, min_probability = is_blank, best * _PRUNE_RATIO
            longer: dict[tuple[str, str], float] = {}
            for char, probability in here.items():
                for (text, last), before in paths.items():
                    if (after := before * probability) >= min_probability:
                        key = (text if char == last else text + char), char
                        longer[key] = longer.get(key, 0.0) + after
                        if key[0] not in positions:
                            positions[key[0]] = (*positions[text], position)
            if (best := max(longer.values(), default=0)) < _MIN_PATH_PROBABILITY:
                return {}, {}
            paths = longer
            if len(paths) > _BEAM_WIDTH:
                paths = dict(sorted(paths.items(), key=itemgetter(1))[-_BEAM_WIDTH:])
        texts: dict[str, float] = {}
        for (text, _), probability in paths.items():
            texts[text] = texts.get(text, 0.0) + probability
        return texts, positions

    def _compute_letter_probabilities(
        self, probabilities: Floats, text: str, positions: tuple[int, ...]
    ) -> dict[int, float]:
        """Sums each confusable's first position and the next, since its peak may be at either."""
        fractions = {}
        for index, char in enumerate(text):
            if confusables := self._confusables.get(char):
                first, second = positions[index], min(positions[index] + 1, len(probabilities) - 1)
                letter = probabilities.item(first, confusables[0]) + probabilities.item(
                    second, confusables[0]
                )
                digit = probabilities.item(first, confusables[1]) + probabilities.item(
                    second, confusables[1]
                )
                fractions[index] = letter / (letter + digit)
        return fractions
