"""The accuracy of corners and boxes, on plates whose corners are labelled."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from plate_locator import Result
from plate_locator.datasets.evaluation import get_detected_boxes
from plate_locator.datasets.labels import LabelledImage
from plate_locator.imaging.arrays import Floats
from plate_locator.imaging.boxes import compute_bounds, compute_iou


@dataclass(frozen=True)
class CornerMetrics:
    plates: int
    outlines_right: float
    """Percent of those plates whose quadrilateral overlaps the labelled one by IoU 0.75."""
    boxes_right: float
    """The same for boxes, against the bounds of the labelled corners."""
    height_ratio: float
    """The median of a found box's height over that of those bounds."""


def _compute_polygon_iou(first: Floats, second: Floats) -> float:
    hulls = [cv2.convexHull(each.astype(np.float32)) for each in (first, second)]
    shared, _ = cv2.intersectConvexConvex(hulls[0], hulls[1])
    return shared / (sum(map(cv2.contourArea, hulls)) - shared)


def compute_corner_metrics(runs: Sequence[tuple[LabelledImage, Result]]) -> CornerMetrics:
    """A plate that is missed counts as wrong."""
    rows = []
    for image, result in runs:
        for corners in image.corners[~np.isnan(image.corners).any(axis=(1, 2))]:
            box = compute_bounds(corners)
            overlaps = compute_iou(box[None], get_detected_boxes(result))[0]
            if not overlaps.any():
                rows.append((0.0, 0.0, np.nan))
                continue
            plate = result.plates[overlaps.argmax()]
            quadrilateral = _compute_polygon_iou(corners, np.array(plate.corners))
            rows.append((quadrilateral, overlaps.max(), plate.box.height / (box[3] - box[1])))
    quadrilaterals, boxes, heights = np.reshape(rows, (-1, 3)).T
    outlines_right, boxes_right = (
        100 * float(np.mean(each >= 0.75)) for each in (quadrilaterals, boxes)
    )
    ratio = float(np.median(heights[boxes > 0])) if boxes.any() else np.nan
    return CornerMetrics(len(rows), outlines_right, boxes_right, ratio)
