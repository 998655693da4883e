"""From boxes to lanes: a region and a range of sizes for each cluster."""

from dataclasses import dataclass

import numpy as np

from ..clustering import Choice, choose_k, flag_outliers
from ..detection.presets import BALANCED
from ..imaging.arrays import Floats, Mask
from ..imaging.boxes import clip_boxes, compute_bounds, compute_sizes, to_cxcywh
from ..options import MIN_PLATE_SIZE
from ..profile import Lane, Region

_MAX_LANES = 8
# In clustering, doubling a plate's size moves it as far as a seventh of the frame's long side.
_SIZE_WEIGHT = 0.2
_MIN_SPREAD = 0.04  # so that nothing within a fifth of the frame of its cluster is an outlier
_MIN_BOXES = 3  # a smaller cluster is treated as outliers
_SIZE_MARGIN = (0.7, 1.6)
_TINY_FRACTION = 0.2
_POSITION_MARGIN = 1.0  # plate sizes
_FEW_BOXES_MARGIN = 3.0  # the range of n points falls short of the true one by about 1 / n


@dataclass(frozen=True)
class Lanes:
    lanes: tuple[Lane, ...]
    boxes: Floats
    outliers: Mask
    choice: Choice
    """How the boxes that are not outliers were clustered."""


def learn_lanes(
    boxes: Floats,
    size_wh: tuple[int, int],
    name: str,
    drop_outliers: bool,
    max_count: int = _MAX_LANES,
) -> Lanes:
    points = np.column_stack(
        [to_cxcywh(boxes)[:, :2] / max(size_wh), _SIZE_WEIGHT * np.log(compute_sizes(boxes))]
    )
    outliers = np.zeros(len(boxes), bool)
    if drop_outliers:
        outliers = flag_outliers(points, min_share=_MIN_BOXES / len(boxes), min_spread=_MIN_SPREAD)
        # Plates too small for `balanced`, as on a distant road. Searching for them slows down
        # every frame, so they get a lane only if there are many.
        tiny = compute_sizes(boxes) < BALANCED.get_min_size(size_wh)
        if tiny.mean() < _TINY_FRACTION:
            outliers |= tiny
    choice = choose_k(points[~outliers], min(max_count, _MAX_LANES), by="silhouette")
    kept, left_to_right = boxes[~outliers], choice.clusters.centres[:, 0].argsort()
    lanes = tuple(
        _build_lane(kept[choice.clusters.labels == label], size_wh, f"{name} {number}")
        for number, label in enumerate(left_to_right, 1)
    )
    return Lanes(lanes, boxes, outliers, choice)


def _build_lane(boxes: Floats, size_wh: tuple[int, int], name: str) -> Lane:
    size = compute_sizes(boxes)
    grown = boxes + _POSITION_MARGIN * size[:, None] * (-1, -1, 1, 1)
    margin = np.ptp(to_cxcywh(boxes)[:, :2], axis=0) * min(0.5, _FEW_BOXES_MARGIN / len(boxes))
    region = clip_boxes(
        compute_bounds(grown.reshape(-1, 2)) + np.concatenate([-margin, margin]), size_wh
    )
    left, top, right, bottom = region.round().astype(int).tolist()
    min_size, max_size = (
        max(MIN_PLATE_SIZE, round(each))
        for each in (size.min(), size.max()) * np.array(_SIZE_MARGIN)
    )
    return Lane(
        name=name,
        region=Region(x=left, y=top, width=right - left, height=bottom - top),
        min_size=min_size,
        max_size=max_size,
    )
