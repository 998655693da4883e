"""Paints masks on an image, a page, or one plane of a video frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from ..imaging import zones
from ..imaging.arrays import Floats, Mask, Pixels
from ..imaging.zones import Zone

Window = tuple[slice, slice]
# Fractions of a mask's short side.
_FEATHER = 0.25
_LETTER_GAP = 0.35
_BLUR_CELLS = 6  # across the short side; the blur is worked out at this resolution
_GREY_WEIGHT = 0.12  # against 1 for the surroundings, so a blur is greyer towards its middle


class Canvas(Protocol):
    """An array, or whatever gives and takes windows of pixels like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, window: Window, /) -> Pixels: ...
    def __setitem__(self, window: Window, pixels: Pixels, /) -> None: ...


@dataclass(frozen=True)
class Shapes:
    """What to paint, in pixels."""

    boxes: Floats
    """(masks, 4) `xyxy`."""
    add: Sequence[Zone] = ()
    protect: Sequence[Zone] = ()
    """No box is painted within these."""

    def scale_axes(self, x: float, y: float) -> Shapes:
        add, protect = (
            [tuple((u * x, v * y) for u, v in zone) for zone in each]
            for each in (self.add, self.protect)
        )
        return Shapes(self.boxes * (x, y, x, y), add, protect)


@dataclass(frozen=True)
class _Patch:
    window: Window
    covered: Mask
    protected: Mask
    side: float


def paint_shapes(
    canvas: Canvas, shapes: Shapes, grey: Sequence[int], blur: bool, has_alpha: bool = False
) -> None:
    """Fills the shapes with `grey`, which has a value for each channel but alpha.

    The blur is made afterwards, from the grey and its surroundings. So in neither style does any
    pixel depend on the colours that were covered.
    """
    for patch in _iterate_patches(shapes, canvas.shape, 0):
        pixels = canvas[patch.window]
        channels = np.atleast_3d(pixels)
        np.copyto(
            channels[..., : len(grey)], np.array(grey, pixels.dtype), where=patch.covered[..., None]
        )
        if has_alpha:
            _close_alpha_gaps(channels[..., -1], patch)
        canvas[patch.window] = pixels
    for patch in _iterate_patches(shapes, canvas.shape, 2 * _FEATHER) if blur else ():
        pixels = canvas[patch.window]
        _blur_patch(np.atleast_3d(pixels)[..., : len(grey)], patch)
        canvas[patch.window] = pixels


def _iterate_patches(shapes: Shapes, shape: tuple[int, ...], reach: float) -> Iterator[_Patch]:
    """Each box and added zone, in a window extended by `reach` times its short side."""
    quadrilaterals: list[tuple[Floats, Zone | None]] = [(box, None) for box in shapes.boxes]
    quadrilaterals += [
        (np.add(zones.compute_zone_bounds([zone]), (0, 0, 1, 1)), zone) for zone in shapes.add
    ]
    for xyxy, zone in quadrilaterals:
        low, high = (np.clip(each, 0, shape[1::-1]) for each in (xyxy[:2], xyxy[2:]))
        low, high = np.floor(low).astype(int), np.ceil(high).astype(int)
        if (side := int((high - low).min())) <= 0:
            continue
        origin = np.maximum(low - round(reach * side), 0)
        end = np.minimum(high + round(reach * side), shape[1::-1])
        if zone:
            masked = _rasterise_polygons([zone], origin, end)
            protected = _rasterise_polygons(shapes.protect, origin, end) & ~masked
        else:
            protected, masked = (
                _rasterise_polygons(shapes.protect, origin, end),
                _rasterise_polygons([], origin, end),
            )
            masked[_to_window(low - origin, high - origin)] = True
            masked &= ~protected
        if masked.any():
            yield _Patch(_to_window(origin, end), masked, protected, side)


def _to_window(low: Floats, high: Floats) -> Window:
    return slice(int(low[1]), int(high[1])), slice(int(low[0]), int(high[0]))


def _rasterise_polygons(polygons: Sequence[Zone], origin: Floats, end: Floats) -> Mask:
    mask = np.zeros((end - origin)[::-1], np.uint8)
    for polygon in polygons:  # one by one, or overlaps would cancel
        cv2.fillPoly(mask, [np.rint(np.array(polygon) - origin).astype(np.int32)], (1,))
    return mask.view(bool)


def _close_alpha_gaps(alpha: Pixels, patch: _Patch) -> None:
    """Transparency can spell a text too. Its narrow gaps are filled, and wide holes stay."""
    if alpha.min() < 255:
        kernel = np.ones((int(_LETTER_GAP * patch.side) | 1,) * 2, np.uint8)
        closed = cv2.morphologyEx(np.ascontiguousarray(alpha), cv2.MORPH_CLOSE, kernel)
        np.copyto(alpha, closed, where=patch.covered)


def _blur_patch(colours: Pixels, patch: _Patch) -> None:
    """Blurs by a weighted mean of the neighbourhood, feathered outside the mask."""
    size_wh = patch.covered.shape[::-1]
    cells_wh = [max(1, round(each * min(1, _BLUR_CELLS / patch.side))) for each in size_wh]

    def downscale_values(values: Pixels) -> Floats:
        small = cv2.resize(np.ascontiguousarray(values), cells_wh, interpolation=cv2.INTER_AREA)
        return np.atleast_3d(small.astype(np.float32))

    def blur_values(values: Floats, sigma: float) -> Floats:
        return np.atleast_3d(cv2.GaussianBlur(values, (0, 0), sigma))

    def upscale_values(values: Floats) -> Floats:
        return np.atleast_3d(cv2.resize(values, size_wh, interpolation=cv2.INTER_LINEAR))

    inside = downscale_values(patch.covered * np.uint8(255)) / 255
    weights = np.maximum((1 - inside) ** 2, _GREY_WEIGHT)
    mean = upscale_values(
        blur_values(downscale_values(colours) * weights, 1.2) / blur_values(weights, 1.2)
    )
    fraction = np.minimum(1, 2.5 * upscale_values(blur_values(inside, _FEATHER * _BLUR_CELLS / 2)))
    fraction[patch.covered], fraction[patch.protected] = 1, 0
    colours[...] = mean * fraction + colours * (1 - fraction) + 0.5
