import cv2
import numpy as np
import pytest

from plate_locator.detection.ocr_rescoring import rescore_with_ocr
from plate_locator.detection.verifier import Detections
from plate_locator.imaging.boxes import to_corners
from plate_locator.imaging.pyramid import Pyramid
from plate_locator.synthetic.sprites import make_blank_sprite
from plate_locator.synthetic.stamping import stamp_colour
from plate_locator.synthetic.text_masks import render_text_mask


def rescore_board(locator, text, score, fitness=0.7):
    """The score of a candidate on a board with that text, after the recognizer has had its say."""
    board = make_blank_sprite(4.2, (235, 235, 235))
    stamp_colour(board, render_text_mask(text, None), (0.07, 0.14, 0.93, 0.86), (20, 20, 20, 255))
    grey = np.pad(cv2.cvtColor(board, cv2.COLOR_BGRA2GRAY), 40, constant_values=70)
    corners = to_corners(np.array([[40, 40, 40 + board.shape[1], 40 + len(board)]], np.float32))
    detections = Detections(np.array([score]), corners)
    return rescore_with_ocr(
        detections, np.array([fitness]), Pyramid(grey), locator.models, 0
    ).scores.item()


def test_borderline_candidate_with_plate_text_is_accepted(locator):
    assert locator.threshold() < rescore_board(locator, "KR 4723A", 0.45) < 0.85


@pytest.mark.parametrize("text", ["PARKING", "GATE 4", "24", "2022-04-11", "~ = ~ = ~"])
def test_other_text_leaves_the_score_unchanged(locator, text):
    assert rescore_board(locator, text, 0.45) == pytest.approx(0.45, abs=0.02)


@pytest.mark.parametrize("score", [0.05, 0.9])
def test_very_low_and_high_scores_are_not_rescored(locator, score):
    assert rescore_board(locator, "KR 4723A", score) == score


def test_rescoring_is_capped_by_fitness(locator):
    assert rescore_board(locator, "KR 4723A", 0.4, fitness=0.1) < locator.threshold()
