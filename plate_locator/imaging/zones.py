"""Polygons that say where plates count."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np
from pydantic import AfterValidator, Field

from ..errors import OptionError

MAX_ZONES = 100
MAX_ZONE_POINTS = 200
Coordinate = Annotated[float, Field(ge=-1e6, le=1e6, allow_inf_nan=False)]
_Points = tuple[tuple[float, float], ...]


def _validate_polygon(points: _Points) -> _Points:
    if len(points) < 3:
        raise ValueError(f"a zone needs at least 3 points, not {len(points)}")
    starts = np.array(points)
    edges = np.roll(starts, -1, axis=0) - starts
    # side[i, j]: on which side of edge i point j lies. Edges cross if each parts the other's ends.
    offsets = starts - starts[:, None]
    side = np.sign(edges[:, :1] * offsets[..., 1] - edges[:, 1:] * offsets[..., 0])
    parts = side * np.roll(side, -1, axis=1) < 0
    if (parts & parts.T).any():
        raise ValueError("a zone's outline crosses itself")
    if cv2.contourArea(starts.astype(np.float32)) <= 1:
        raise ValueError("a zone has no area; its points are pixels, not fractions of the frame")
    return points


Zone = Annotated[
    tuple[tuple[Coordinate, Coordinate], ...],
    Field(max_length=MAX_ZONE_POINTS),
    AfterValidator(_validate_polygon),
]
Zones = Annotated[tuple[Zone, ...], Field(max_length=MAX_ZONES)]


def contains_point(zones: Sequence[Zone], point: tuple[float, float]) -> bool:
    return any(
        cv2.pointPolygonTest(np.array(zone, np.float32), point, False) >= 0 for zone in zones
    )


def compute_zone_bounds(zones: Sequence[Zone]) -> tuple[float, float, float, float]:
    xs, ys = zip(*(point for zone in zones for point in zone), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def check_in_frame(zones: Sequence[Zone], size_wh: tuple[int, int]) -> None:
    """A zone wholly outside the frame was drawn for another image."""
    for zone in zones:
        left, top, right, bottom = compute_zone_bounds([zone])
        if right <= 0 or bottom <= 0 or left >= size_wh[0] or top >= size_wh[1]:
            raise OptionError(
                f"the zone from ({left:g}, {top:g}) to ({right:g}, {bottom:g}) lies outside "
                f"the {size_wh[0]}x{size_wh[1]} frame"
            )
