"""Reads one plate, with further passes on realigned crops while confidence is low."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..imaging.arrays import Floats
from ..imaging.boxes import to_corners
from ..imaging.pyramid import Pyramid
from ..inference.network import Network
from ..results import Alternative, Reading
from .decoding import Decoder, Hypothesis
from .formats import Formats
from .rectification import (
    CORNER_OFFSETS,
    CROP_WH,
    PLATE_IN_CROP,
    POSITION_COUNT,
    REJECTION_LOGIT,
    WIDE_CROP_WH,
    compute_crop_matrix,
    rectify_crop,
    standardise_crop,
)
from .tuning import RecognizerTuning

# A plate gets a second pass if the first was misaligned, or its probability is between these.
_CONFIDENT_PROBABILITY, _MIN_PROBABILITY = 0.85, 0.1
_MAX_ALIGNMENT_ERROR = 0.07  # of the crop's width
_REALIGNMENT_COUNT = 2
_LARGE_WEIGHT = 10  # of a pass of the large network, against 1 for the small one
# Margins on the plate's width and height, for further passes on a crop. Each shifts the characters
# on the network's grid, which decorrelates the passes' errors.
_MARGINS = ((-0.06, 0.05), (-0.07, -0.18), (-0.03, -0.06), (0.05, 0.02))
_OUTWARDS = to_corners(np.array([-0.5, -0.5, 0.5, 0.5]))
_MAX_ALTERNATIVES = 4
_MIN_ALTERNATIVE = 0.005


@dataclass(frozen=True)
class PassResult:
    """The network's output for one rectified crop."""

    confidence: float
    """The probability that the crop is not rejected."""
    hypotheses: dict[str, Hypothesis]
    input_corners: Floats
    """The corners that the crop was rectified from."""
    offsets: Floats
    """(4, 2) from `input_corners` to the estimated corners, in crop widths and heights."""
    weight: float = 1
    """Its weight in the average over a plate's passes."""

    @property
    def alignment_error(self) -> float:
        """The largest horizontal corner offset, in crop widths."""
        return float(max(map(abs, self.offsets[:, 0].tolist())))

    def refine_corners(self, margin_xy: tuple[float, float] = (0, 0)) -> Floats:
        """The estimated corners in the image, with margins as fractions of the crop."""
        in_crop = PLATE_IN_CROP + (self.offsets + _OUTWARDS * margin_xy) * CROP_WH
        return cv2.perspectiveTransform(in_crop[None], compute_crop_matrix(self.input_corners))[0]

    @property
    def best_probability(self) -> float:
        return self.confidence * max(
            (hypothesis.probability for hypothesis in self.hypotheses.values()), default=0
        )


class Recognizer:
    def __init__(
        self, network: Network, tuning: RecognizerTuning, large_network: Network | None = None
    ) -> None:
        self._network, self._tuning, self._large_network = network, tuning, large_network
        self._decode = Decoder(tuning.alphabet)

    def read_plate(self, pyramid: Pyramid, corners: Floats, formats: Formats) -> Reading:
        """The plate whose corners a detector has put at `corners` (4, 2)."""
        return self.combine_passes(self.run_passes(pyramid, corners), formats)

    def run_passes(
        self, pyramid: Pyramid, corners: Floats, is_suspect: bool = False
    ) -> list[PassResult]:
        """The small network's pass and, if that is uncertain or `is_suspect`, the large one's."""
        passes = [first := self.run_pass(pyramid, corners)]
        if (
            is_suspect
            or first.alignment_error > _MAX_ALIGNMENT_ERROR
            or _MIN_PROBABILITY < first.best_probability < _CONFIDENT_PROBABILITY
        ):
            passes.append(second := self.run_pass(pyramid, first.refine_corners(), large=True))
            if (
                second.alignment_error > _MAX_ALIGNMENT_ERROR
                and second.confidence > _MIN_PROBABILITY
            ):
                passes.append(self.run_pass(pyramid, second.refine_corners(), large=True))
        return passes

    def run_alignment_passes(self, pyramid: Pyramid, corners: Floats) -> Iterator[PassResult]:
        """Yields passes on roughly known corners, each aligned by the previous pass."""
        yield (result := self.run_pass(pyramid, corners))
        for _ in range(_REALIGNMENT_COUNT):
            yield (result := self.run_pass(pyramid, result.refine_corners()))

    def read_with_margins(
        self, pyramid: Pyramid, passes: list[PassResult], formats: Formats
    ) -> Reading:
        """Combines `passes` with further ones at each of `_MARGINS` around the last."""
        margins = _MARGINS[2:] if self._large_network else _MARGINS
        further = [
            self.run_pass(pyramid, passes[-1].refine_corners(m), large=True) for m in margins
        ]
        return self.combine_passes(passes + further, formats)

    def run_pass(
        self, pyramid: Pyramid, corners: Floats, allow_partial: bool = False, large: bool = False
    ) -> PassResult:
        """With `allow_partial`, a rejected crop is decoded too: it may show part of a text."""
        network, size_wh, weight = self._network, CROP_WH, 1
        if large and self._large_network:
            network, size_wh, weight = self._large_network, WIDE_CROP_WH, _LARGE_WEIGHT
        output = network(standardise_crop(rectify_crop(pyramid, corners, size_wh))[None])[0]
        confidence = 0.5 - 0.5 * math.tanh(output.item(REJECTION_LOGIT) / 2)
        probabilities = output[CORNER_OFFSETS.stop :].reshape(POSITION_COUNT, -1)
        is_decoded = allow_partial or confidence > _MIN_PROBABILITY
        hypotheses = self._decode(probabilities) if is_decoded else {}
        offsets = output[CORNER_OFFSETS].reshape(4, 2)
        return PassResult(confidence, hypotheses, corners, offsets, weight)

    def read_partial_text(self, result: PassResult, formats: Formats) -> Reading:
        """The text of a pass that was run with `allow_partial`, ignoring its rejection logit."""
        return self.combine_passes([replace(result, confidence=1.0)], formats)

    def combine_passes(self, passes: Sequence[PassResult], formats: Formats) -> Reading:
        """Averages the passes by confidence, applies the formats' priors, and calibrates."""
        total = sum(result.weight * result.confidence for result in passes) + 1e-9
        confidence = sum(result.weight * result.confidence**2 for result in passes) / total
        probabilities: dict[str, float] = defaultdict(float)
        fractions: dict[str, dict[int, float]] = defaultdict(dict)
        for result in passes:
            for text, hypothesis in result.hypotheses.items():
                part = hypothesis.probability * result.weight * result.confidence / total
                probabilities[text] += part
                step = part / probabilities[text]  # of a running weighted mean
                for index, fraction in hypothesis.letter_probabilities.items():
                    before = fractions[text].get(index, fraction)
                    fractions[text][index] = before + (fraction - before) * step
        weighed = []
        for text, probability in probabilities.items():
            spelling, factor = formats.weigh_text(text, fractions[text])
            weighed.append((probability * factor, spelling))
        unseen = max(0.0, 1 - sum(probabilities.values()))  # the texts that the search dropped
        scale = confidence / (sum(weight for weight, _ in weighed) + unseen)
        return self._calibrate_reading(
            [(weight * scale, text) for weight, text in sorted(weighed)[::-1]]
        )

    def _calibrate_reading(self, ranked: list[tuple[float, str]]) -> Reading:
        if not ranked:
            return Reading(None, 0.0)
        (best, text), *others = ranked
        best = min(max(best, 1e-6), 1 - 1e-6)
        odds = (best / (1 - best)) ** self._tuning.score_power * self._tuning.score_odds
        score = round(odds / (1 + odds), 3)
        if score < self._tuning.min_text_score:
            return Reading(None, score)
        # The alternatives divide 1 - score between them, and none may exceed score.
        scored = (
            (other, min(score, probability * (1 - score) / (1 - best)))
            for probability, other in others
        )
        kept = [Alternative(t, round(s, 3)) for t, s in scored if s >= _MIN_ALTERNATIVE]
        return Reading(text, score, tuple(kept[:_MAX_ALTERNATIVES]))
