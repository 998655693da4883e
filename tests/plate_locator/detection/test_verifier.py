import numpy as np

from plate_locator import Picture
from plate_locator.datasets.evaluation import get_detected_boxes
from plate_locator.detection.verifier import verify_candidates
from plate_locator.imaging.boxes import to_corners
from plate_locator.imaging.pyramid import Pyramid


def test_second_network_runs_once_per_plate_and_not_on_background(locator, bgr, expected):
    models, batch_sizes = locator.models, []

    def run_second_network(batch):
        batch_sizes.append(len(batch))
        return models.large_verifier(batch)

    plates = get_detected_boxes(expected)
    boxes = np.vstack([plates, plates + 3, [[500, 660, 620, 690]]], dtype=np.float32)
    pyramid, fitness = Pyramid(*Picture(bgr).grey()), np.ones(len(boxes))
    detections = verify_candidates(
        models.verifier, run_second_network, models.detector, pyramid, to_corners(boxes), fitness
    )
    assert batch_sizes == [2]
    assert (detections.corners[:2] == detections.corners[2:4]).all()
    assert detections.scores[:4].min() > locator.threshold() > detections.scores[4]
