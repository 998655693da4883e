"""Agreement between frames: one text from many readings, and whether two readings are one plate."""

from dataclasses import dataclass, field

from ..results import Alternative, Plate, Reading
from .alphabet import fold

CONFIDENT_SCORE = 0.9
"""The `text_score` from which a text may open a barrier or match a list."""
CERTAIN_SCORE = 0.97
"""The `text_score` from which one frame is enough, without confirmation by the next."""
MIN_DISTINCTIVE_LENGTH = 4
"""A shorter text is more often a word on a sign, or a plate fragment, than a complete plate."""
_MIN_SCORE = 0.5
_MAX_TEXTS = 5
# Older readings decay once the weights sum to this, about 40 confident readings. So a long-parked
# car's text can still be corrected.
_MAX_WEIGHT = 1000.0


@dataclass
class Candidate:
    """A text that some frame gave."""

    spelling: str
    """From the most confident frame, since O and 0, or I and 1, vote together."""
    best_score: float = 0.0
    support: float = 0.0
    """The sum over frames of weight times probability."""
    frames: int = 0
    weight: float = 0.0
    """The total weight of the `frames` that ranked it first."""

    def extends_text(self, text: str) -> bool:
        """Whether this is well attested, and `text` is what it reads as with an end hidden."""
        whole = fold(self.spelling)
        is_attested = self.best_score >= (CONFIDENT_SCORE if self.frames > 1 else CERTAIN_SCORE)
        return is_attested and text != whole and text in whole


@dataclass
class Votes:
    """A weighted mean of each frame's probabilities, in which confident frames weigh far more.

    It is a mean and not a product, since the frames' errors are correlated: a hundred
    low-confidence readings must not give a confident one.
    """

    candidates: list[Candidate] = field(default_factory=list)
    """Best first."""
    weight: float = 0.0

    @property
    def leader(self) -> str | None:
        """The best text, folded, whatever its score."""
        return fold(self.candidates[0].spelling) if self.candidates else None

    @property
    def score(self) -> float:
        """The probability that the leader is right."""
        return (
            round(min(1, self.candidates[0].support / self.weight), 3) if self.candidates else 0.0
        )

    @property
    def frames(self) -> int:
        """How many frames gave the leader."""
        return self.candidates[0].frames if self.candidates else 0

    @property
    def reading(self) -> Reading:
        """The voted reading. Its text is None if `score` is under `_MIN_SCORE`."""
        if self.score < _MIN_SCORE:
            return Reading(None, self.score)
        best, *others = self.candidates
        scored = (Alternative(c.spelling, round(c.support / self.weight, 3)) for c in others)
        return Reading(best.spelling, self.score, tuple(a for a in scored if a.score >= 0.005))

    def add_reading(self, plate: Plate) -> None:
        """Count a frame's reading. One with no text abstains."""
        if not (plate.text and plate.text_score):
            return
        text, weight = fold(plate.text), 1 / (1.03 - plate.text_score)
        if self.candidates and self.candidates[0].extends_text(text):
            return
        tally = {fold(each.spelling): each for each in self.candidates}
        for each in (Alternative(plate.text, plate.text_score), *plate.alternatives):
            candidate = tally.setdefault(fold(each.text), Candidate(each.text))
            candidate.support += weight * each.score
            if each.score > candidate.best_score:
                candidate.spelling, candidate.best_score = each.text, each.score
        chosen = tally[text]
        chosen.frames, chosen.weight = chosen.frames + 1, chosen.weight + weight
        self.weight += weight
        for other, part in list(tally.items()):
            # A plate that comes out from behind something reads as ever longer texts. But a bolt
            # that is now and then read as a 1 must not undo a hundred frames.
            if chosen.extends_text(other) and part.frames <= 3 * chosen.frames:
                self.weight -= tally.pop(other).weight
        self.candidates = sorted(tally.values(), key=lambda each: -each.support)[:_MAX_TEXTS]
        self._decay_weights(min(1, _MAX_WEIGHT / self.weight))

    def _decay_weights(self, factor: float) -> None:
        self.weight = round(self.weight * factor, 3)
        for each in self.candidates:
            each.support, each.weight = (round(n * factor, 3) for n in (each.support, each.weight))


def compute_edit_distance(first: str, second: str) -> int:
    """The edit distance from the shorter text to its best-matching substring of the longer.

    It is 0 for a subsequence, since a post in front of a two-row plate hides part of each row.

    >>> strays("AB123", "AB128"), strays("AB123", "B12"), strays("AB123", "A12")
    (1, 0, 0)
    """
    shorter, longer = sorted((first, second), key=len)
    rest = iter(longer)
    if all(char in rest for char in shorter):
        return 0
    edits = [0] * (len(longer) + 1)  # by the substring's end index; its start is free
    for count, char in enumerate(shorter, 1):
        before, edits = edits, [count]
        for position, other in enumerate(longer):
            edits.append(
                min(before[position] + (char != other), before[position + 1] + 1, edits[-1] + 1)
            )
    return min(edits)
