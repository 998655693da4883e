"""Finds the frames that show the camera's main view, and the camera shift of each."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from ..errors import CalibrationError
from ..imaging.arrays import Floats, Pixels

_EDGE_MAP_SIDE = 192
_SAMPLE_COUNT = 24
_MIN_CORRELATION = 0.14  # phase correlation; unrelated views stay under 0.1
_MAX_SHIFT = 0.04  # fraction of the long side; a larger shift means another view
_MIN_SHIFT = 0.3  # edge map pixels; a smaller shift is measurement noise
_MAIN_FRACTION = 0.4
_BACKGROUND_FRACTION = 0.25  # before a bare wall, frames agree only where cars stop
_UNHIDDEN_FRACTION = 0.1  # frames of another view match in up to about 0.03 by chance
_NEIGHBOURHOOD = (15, 15)
_EDGE_THRESHOLD = 12  # edge magnitude of a step of about 5 grey levels
_DETAILED_FRACTION = 0.1  # of an edge map's pixels; at night only lamps and plates have edges


@dataclass(frozen=True)
class Alignment:
    shifts: dict[int, Floats]
    """The camera shift in pixels of each usable frame, by frame index."""
    others: dict[int, str]
    """Why each of the rest is not."""
    has_background: bool
    """Whether the frames have enough in common to tell one view from another."""


def compute_edge_map(pixels: Pixels) -> Pixels:
    """A frame's edges, small. They stay where they are when the light changes."""
    scale = _EDGE_MAP_SIDE / max(pixels.shape[:2])
    size_wh = [max(16, round(side * scale)) for side in pixels.shape[1::-1]]
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), size_wh, None, 0, 0, cv2.INTER_AREA)
    across, down = (cv2.Sobel(grey, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    return cv2.convertScaleAbs(cv2.magnitude(across, down), alpha=0.6)


def shift_image(image: Pixels, shift_xy: Floats) -> Pixels:
    matrix = np.column_stack([np.eye(2), shift_xy])
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def align_frames(
    sizes_wh: Mapping[int, tuple[int, int]], edge_maps: Mapping[int, Pixels]
) -> Alignment:
    """A frame too dark or bare to tell by is taken to show it.

    Raises:
        CalibrationError: No size, or no view, is that of enough of the frames.
    """
    size_wh = _find_majority_size(Counter(sizes_wh.values()))
    others = {
        index: "it is {}x{}, and most are {}x{}".format(*size, *size_wh)
        for index, size in sizes_wh.items()
        if size != size_wh
    }
    shifts = {index: np.zeros(2) for index in edge_maps if index not in others}
    detailed = [
        index
        for index in shifts
        if (edge_maps[index] > _EDGE_THRESHOLD).mean() >= _DETAILED_FRACTION
    ]
    reference = _build_reference_edge_map([edge_maps[index] for index in detailed])
    if reference is None:
        return Alignment(shifts, others, has_background=False)
    for index, offset in _estimate_offsets(
        reference, {index: edge_maps[index] for index in detailed}
    ).items():
        if offset is None or not _is_small(offset):
            del shifts[index]
            others[index] = "it shows another view, or too little of the main one"
        elif np.hypot(*offset) >= _MIN_SHIFT:
            shifts[index] = offset * max(size_wh) / _EDGE_MAP_SIDE
    return Alignment(shifts, others, has_background=True)


def _estimate_offsets(
    reference: Pixels, edge_maps: Mapping[int, Pixels]
) -> dict[int, Floats | None]:
    """Each frame's shift. A mostly occluded frame is tested with the nearest known shift."""
    offsets = {index: _estimate_offset(reference, each) for index, each in edge_maps.items()}
    known = {n: each for n, each in offsets.items() if each is not None and _is_small(each)}
    indices = np.array(list(known))
    for index in [n for n, each in offsets.items() if each is None and known]:
        offset = known[int(indices[np.abs(indices - index).argmin()])]
        if (
            _compute_matching_fraction(reference, shift_image(edge_maps[index], -offset))
            >= _UNHIDDEN_FRACTION
        ):
            offsets[index] = offset
    return offsets


def _compute_matching_fraction(first: Pixels, second: Pixels) -> float:
    """The fraction of the view in which their edges have a local correlation of over 0.5."""
    a, b = _normalise_edges(first), _normalise_edges(second)
    ab, aa, bb = (cv2.blur(each, _NEIGHBOURHOOD) for each in (a * b, a * a, b * b))
    return float((ab > 0.5 * np.sqrt(np.abs(aa * bb) + 1e-6)).mean())


def _find_majority_size(counts: Counter[tuple[int, int]]) -> tuple[int, int]:
    size_wh, count = counts.most_common(1)[0]
    if 2 * count <= counts.total():
        listed = ", ".join(f"{n} of {w}x{h}" for (w, h), n in counts.most_common(4))
        raise CalibrationError(f"the frames differ in size ({listed}). Give those of one camera")
    return size_wh


def _build_reference_edge_map(edge_maps: list[Pixels]) -> Pixels | None:
    """The median edge map of the main view, or None if the frames have no common background."""
    samples = edge_maps[:: 1 + len(edge_maps) // (_SAMPLE_COUNT + 1)]
    if len(samples) < 3:
        return None
    offsets = [[_estimate_offset(first, second) for second in samples] for first in samples]
    near = [
        {n: each for n, each in enumerate(row) if each is not None and _is_small(each)}
        for row in offsets
    ]
    main = max(near, key=len)
    if len(main) >= max(2, _MAIN_FRACTION * len(samples)):
        middle = np.median(list(main.values()), axis=0)
        aligned = [shift_image(samples[n], middle - offset) for n, offset in main.items()]
        is_background = _compute_common_fraction(aligned) >= _BACKGROUND_FRACTION
        return np.asarray(np.median(aligned, axis=0), np.uint8) if is_background else None
    if np.mean([sum(each is not None for each in row) > 1 for row in offsets]) > 0.5:
        raise CalibrationError(
            "no view is in enough of the frames: the camera moves, or they are from several. "
            "Give the frames of one camera, from a time when it stood still"
        )
    return None


def _compute_common_fraction(edge_maps: list[Pixels]) -> float:
    """The fraction of the view in which they mostly have the same edges."""
    normalised = np.array([_normalise_edges(each) for each in edge_maps])
    common, total = (
        cv2.blur(each, _NEIGHBOURHOOD)
        for each in (normalised.mean(0) ** 2, (normalised**2).mean(0))
    )
    return float((common > 0.4 * total + 1e-6).mean())


def _estimate_offset(first: Pixels, second: Pixels) -> Floats | None:
    """The shift from `first` to `second` by phase correlation, or None for different scenes."""
    offset, correlation = cv2.phaseCorrelate(_normalise_edges(first), _normalise_edges(second))
    return np.array(offset) if correlation >= _MIN_CORRELATION else None


def _is_small(offset: Floats) -> bool:
    return bool(np.hypot(*offset) <= _MAX_SHIFT * _EDGE_MAP_SIDE)


def _normalise_edges(edges: Pixels) -> Floats:
    """Normalises local contrast, so that a car's strong edges do not outweigh a wall's."""
    values = edges.astype(np.float32)
    around = cv2.blur(values, (9, 9))
    return (values - around) / (around + 4) * _build_border_window(edges.shape)


@cache
def _build_border_window(shape: tuple[int, int]) -> Floats:
    """Cameras print their clocks along the rim, alike whatever they see."""
    down, across = (
        np.interp(np.linspace(0, 1, side), (0.04, 0.12, 0.88, 0.96), (0, 1, 1, 0)) for side in shape
    )
    return np.outer(down, across).astype(np.float32)
