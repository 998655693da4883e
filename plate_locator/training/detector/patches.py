"""Training examples for the heatmap network."""

import math

import cv2
import numpy as np

from ...detection.bands import compute_dog_bands
from ...detection.heatmap import BLOCK, BLOCK_SIDE, CELL, CORE_FRACTION
from ...detection.octaves import OCTAVE_MAX_SIZE, OCTAVE_MIN_SIZE, ROI_OCTAVE_RATIO
from ...imaging.arrays import Floats, Pixels
from ...imaging.boxes import compute_bounds, compute_sizes, to_corners, to_cxcywh
from ...imaging.pyramid import PADDING_GREY
from ..images import TrainingImage
from .augmentation import MAX_TILT, Camera, compute_tilt, draw_view_matrix
from .sampling import Corpus

_PATCH_WH = (128, 96)
# Plates slightly outside the octave's size range are ignored; much larger ones are negatives.
_POSITIVE_SIZES = (0.88 * OCTAVE_MIN_SIZE, 1.05 * OCTAVE_MAX_SIZE)
_BACKGROUND_FROM = 1.5 * OCTAVE_MAX_SIZE
# The small-object target is 1 for plates that the finest octave detects better.
_ROI_SIZES = (0.98 * OCTAVE_MIN_SIZE / ROI_OCTAVE_RATIO, 1.5 * OCTAVE_MIN_SIZE)
_ROI_NEGATIVE_FROM = 1.9 * OCTAVE_MIN_SIZE
_COLUMNS, _ROWS = (np.arange(side // CELL, dtype=np.float32) for side in _PATCH_WH)
_BLOCKS = (len(_ROWS) // BLOCK, len(_COLUMNS) // BLOCK)


def draw_patch(corpus: Corpus, camera: Camera, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """DoG bands, and (2, rows, columns, outputs) of the targets and their weights."""
    choice, view = rng.random(), draw_view_matrix(rng, 0.35)
    size_range = OCTAVE_MIN_SIZE, OCTAVE_MAX_SIZE
    if choice < 0.62:
        image, index = corpus.plates.draw_item(rng)
        subject = image.quadrilaterals[index]
        size_range = (
            _POSITIVE_SIZES[0],
            2.5 * OCTAVE_MAX_SIZE if choice < 0.03 else _POSITIVE_SIZES[1],
        )
        if choice > 0.47:
            size_range = _ROI_SIZES[0], _POSITIVE_SIZES[0]
            image, index = min(
                (image, index), corpus.plates.draw_item(rng), key=_compute_relative_size
            )
            subject = image.quadrilaterals[index]
    elif choice < 0.82 and corpus.false_positives:
        image, subject = corpus.false_positives.draw_item(rng)
    else:
        image = corpus.images.draw_item(rng)
        frame = np.array(image.size_wh)
        step = max(0.6, frame.max() / 700 * 2 ** (4.5 * rng.random() ** 1.8))
        subject = to_corners(np.array([-20, -5, 20, 5]) * step) + rng.uniform(0.1, 0.9, 2) * frame
        size_range = 20, 20

    box = compute_bounds(subject @ view.T)
    step = _draw_step(float(compute_sizes(box)), *size_range, rng)
    position = np.concatenate([rng.uniform(0.08, 0.92, 2) * _PATCH_WH, (box[2:] - box[:2]) / step])
    linear, shift = view / step, position[:2] - to_cxcywh(box)[:2] / step
    inverse = np.linalg.inv(linear)
    matrix = np.column_stack([inverse, -inverse @ shift])
    patch = image.pyramid.sample_patch(matrix, _PATCH_WH, step * rng.uniform(1, 1.4))
    if corpus.plateless and rng.random() < 0.75:
        _fill_background(
            patch, to_corners(np.array([0, 0, *image.size_wh])) @ linear.T + shift, corpus, rng
        )
    tiny = size_range[1] < OCTAVE_MIN_SIZE
    patch = camera(
        patch, position, 0.5 if tiny else 0.9, not tiny and float(compute_sizes(box)) > 24
    )
    cells, blocks = _build_targets(image, linear, shift)
    if rng.random() < 0.15:
        _crop_to_roi(patch, cells, blocks, position, rng)
    cells = cells.reshape(2, _BLOCKS[0], BLOCK, _BLOCKS[1], BLOCK).swapaxes(2, 3)
    return compute_dog_bands(patch), np.concatenate(
        [cells.reshape(2, *_BLOCKS, -1), blocks[..., None]], 3
    )


def _compute_relative_size(plate: tuple[TrainingImage, int]) -> float:
    image, index = plate
    return float(compute_sizes(image.boxes[index])) / max(image.size_wh)


def _fill_background(
    patch: Pixels, corners: Floats, corpus: Corpus, rng: np.random.Generator
) -> None:
    """Fills the area outside the source image, so that its edge does not predict a plate."""
    inside = cv2.fillConvexPoly(np.zeros_like(patch), corners.astype(np.int32), (1,))
    if cv2.countNonZero(inside) < 0.7 * inside.size:
        other = corpus.plateless.draw_item(rng)
        level, _ = other.pyramid.get_level(rng.uniform(0.2, 1) * min(other.size_wh) / _PATCH_WH[0])
        top, left = (
            int(rng.random() * max(0, room)) for room in np.subtract(level.shape, patch.shape)
        )
        behind = cv2.resize(level[top : top + _PATCH_WH[1], left : left + _PATCH_WH[0]], _PATCH_WH)
        cv2.copyTo(behind, 1 - inside, patch)


def _draw_step(size: float, min_size: float, max_size: float, rng: np.random.Generator) -> float:
    """A step that shows something of that size at a size in that range."""
    max_size = min(max_size, max(1.6 * size, 1.2 * min_size))
    return float(size / (min_size * (max_size / min_size) ** (rng.random() ** 1.3)))


def _crop_to_roi(
    patch: Pixels, cells: Floats, blocks: Floats, cxcywh: Floats, rng: np.random.Generator
) -> None:
    """Keeps only the subject's surroundings, as in an ROI of the finest octave."""
    reach = cxcywh[2:] / 2 + rng.uniform(8, 36, (2, 2))
    window = np.concatenate([cxcywh[:2] - reach[0], cxcywh[:2] + reach[1]]).tolist()
    for layer, side, outside in (
        (patch, 1, PADDING_GREY),
        (cells[0], CELL, 0),
        (blocks[0], BLOCK_SIDE, 0),
    ):
        kept = _slice_grid(window, layer, side).copy()
        layer[:] = outside
        _slice_grid(window, layer, side)[:] = kept


def _build_targets(image: TrainingImage, linear: Floats, shift: Floats) -> tuple[Floats, Floats]:
    """The targets and weights of each cell's heatmap value and each block's small-object score."""
    cells = np.zeros((2, len(_ROWS), len(_COLUMNS)), np.float32)
    blocks = np.zeros((2, *_BLOCKS), np.float32)
    cells[1] = blocks[1] = 1
    if len(image.ignored):
        for box in compute_bounds(to_corners(image.ignored) @ linear.T + shift).tolist():
            _slice_grid(box, cells[1], CELL)[:] = _slice_grid(box, blocks[1], BLOCK_SIDE)[:] = 0
    quadrilaterals = image.quadrilaterals @ linear.T + shift
    for corners, box in zip(quadrilaterals, compute_bounds(quadrilaterals).tolist(), strict=True):
        left, top, right, bottom = box
        size = math.sqrt((right - left) * (bottom - top))
        if size >= _BACKGROUND_FROM or not _slice_grid(box, cells[1], CELL).size:
            continue
        across, down = corners[1] - corners[0], corners[3] - corners[0]
        # A tilted plate is smaller than its box, and harder to see than the box's size suggests.
        seen = math.sqrt(size * math.sqrt(abs(across[0] * down[1] - across[1] * down[0])))
        level = compute_tilt(across) < MAX_TILT + 0.1
        x, y = (right - left) * (1 - CORE_FRACTION) / 2, (bottom - top) * (1 - CORE_FRACTION) / 2
        core = [left + x, top + y, right - x, bottom - y]
        target = level and seen >= _POSITIVE_SIZES[0] and size <= _POSITIVE_SIZES[1]
        # A small plate has few cells, and matters as much.
        _slice_grid(box, cells[1], CELL)[:] = 90 / size if target else 0
        if target:
            np.maximum(cells[0], _compute_coverage(core), out=cells[0])
        if seen < _ROI_NEGATIVE_FROM:
            _slice_grid(box, blocks[1], BLOCK_SIDE)[:] = 0
        if level and _ROI_SIZES[0] <= seen <= _ROI_SIZES[1]:
            _slice_grid(core, blocks[0], BLOCK_SIDE)[:] = 1
            _slice_grid(core, blocks[1], BLOCK_SIDE)[:] = 6
    return cells, blocks


def _compute_coverage(xyxy: list[float]) -> Floats:
    """The fraction of each cell that lies in the box."""
    left, top, right, bottom = (edge / CELL for edge in xyxy)
    across = (np.minimum(_COLUMNS + 1, right) - np.maximum(_COLUMNS, left)).clip(0)
    down = (np.minimum(_ROWS + 1, bottom) - np.maximum(_ROWS, top)).clip(0)
    return down[:, None] * across


def _slice_grid(xyxy: list[float], grid: Floats, side: int) -> Floats:
    """The squares of that side which the box touches."""
    left, top, right, bottom = (max(0.0, edge / side) for edge in xyxy)
    return grid[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
