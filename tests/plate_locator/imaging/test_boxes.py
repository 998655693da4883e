import numpy as np
import pytest

from plate_locator.imaging.boxes import compute_iou, suppress_overlaps, to_cxcywh, to_xyxy


@pytest.mark.parametrize(
    ("boxes", "scores", "kept"),
    [
        ([], [], []),
        ([[0, 0, 10, 10], [1, 0, 11, 10]], [0.5, 0.9], [1]),
        ([[0, 0, 10, 10], [10, 0, 20, 10]], [0.5, 0.9], [1, 0]),
        ([[0, 0, 100, 30], [5, 5, 25, 25]], [0.9, 0.5], [0]),  # a part of the plate
        ([[0, 0, 10, 10], [4, 0, 14, 10], [8, 0, 18, 10]], [0.9, 0.8, 0.7], [0, 2]),
    ],
)
def test_suppress(boxes, scores, kept):
    assert (
        suppress_overlaps(np.reshape(boxes, (-1, 4)), np.array(scores), 0.3, 0.6).tolist() == kept
    )


def test_suppress_across_blocks():
    boxes = np.array([[20 * n, 0, 20 * n + 10, 10] for n in range(400)] * 2)
    assert suppress_overlaps(boxes, -np.arange(800), 0.5).tolist() == list(range(400))


def test_conversions_and_iou():
    xyxy = np.array([[2.0, 4, 12, 8]])
    assert to_cxcywh(xyxy).tolist() == [[7, 6, 10, 4]]
    assert to_xyxy(to_cxcywh(xyxy)).tolist() == xyxy.tolist()
    assert compute_iou(xyxy, np.array([[7, 4, 17, 8], [50, 50, 60, 60]])).tolist() == [[1 / 3, 0]]
