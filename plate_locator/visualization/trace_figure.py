"""The steps of one run, as a single image of nine panels."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from ..detection.trace import Trace
from ..imaging.arrays import Pixels
from ..imaging.decoding import ImageSource, to_picture
from .drawing import draw
from .trace_data import Explanation, Subswarm, build_explanation

_WIDTH, _HEIGHT, _CAPTION, _GAP = 560, 490, 34, 12
_PAPER, _INK, _GRID, _RED = (250, 250, 250), (40, 35, 30), (215, 215, 215), (70, 70, 255)


def draw_figure(image: ImageSource, trace: Trace) -> Pixels:
    """`trace` is what `Locator.explain` gave for `image`."""
    view = build_explanation(trace)
    first, last = (view.iterations or [[]])[0], (view.iterations or [[]])[-1]
    sigmas = "0-1", "1-2", "2-4"
    panels = [
        ("1. Pyramid: octaves, and hinted pieces, on one sheet", _resize_to_panel(view.octaves)),
        *(
            (f"2. DoG band, sigma {s}", _resize_to_panel(band))
            for s, band in zip(sigmas, view.bands, strict=True)
        ),
        ("3. Heatmap", _resize_to_panel(view.evidence)),
        (f"4, 5. Crowding k-means: {len(first)} subswarms", _draw_swarm(view, first)),
        (f"6. After PSO: {len(last)}", _draw_swarm(view, last)),
        ("6. Each subswarm's best fitness, by iteration", _draw_fitness_curves(view.iterations)),
        (
            "7. Verifier: plates, and in red the candidates dropped",
            _draw_detections(image, trace, view),
        ),
    ]
    cells = [_add_caption(*panel) for panel in panels]
    return np.vstack([np.hstack(cells[start : start + 3]) for start in (0, 3, 6)])


def _get_colour(index: int) -> list[int]:
    """Hues a golden angle apart, so that neighbours differ."""
    hsv = np.array([[[index * 137.5 % 360 / 2, 210, 240]]], np.uint8)
    return [int(channel) for channel in cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0]]


def _resize_to_panel(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    scale = min(_WIDTH / width, _HEIGHT / height)
    size_wh = max(1, int(width * scale)), max(1, int(height * scale))
    fitted = cv2.resize(
        pixels, size_wh, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    return fitted if fitted.ndim == 3 else cv2.cvtColor(fitted, cv2.COLOR_GRAY2BGR)


def _draw_text(panel: Pixels, text: str, position: tuple[int, int], size: float = 0.45) -> None:
    cv2.putText(panel, text, position, cv2.FONT_HERSHEY_SIMPLEX, size, _INK, 1, cv2.LINE_AA)


def _add_caption(caption: str, panel: Pixels) -> Pixels:
    cell = np.full((_CAPTION + _HEIGHT + _GAP, _WIDTH + 2 * _GAP, 3), _PAPER, np.uint8)
    cell[_CAPTION : _CAPTION + panel.shape[0], _GAP : _GAP + panel.shape[1]] = panel
    _draw_text(cell, caption, (_GAP, _CAPTION - 10), 0.6)
    return cell


def _draw_box(
    panel: Pixels, xyxy: Sequence[float], scale: float, colour: Sequence[int], line: int
) -> None:
    left, top, right, bottom = (round(edge * scale) for edge in xyxy)
    cv2.rectangle(panel, (left, top), (right, bottom), colour, line)


def _draw_swarm(view: Explanation, subswarms: list[Subswarm]) -> Pixels:
    panel = _resize_to_panel(view.octaves) // 2
    for subswarm in reversed(subswarms):
        for box in subswarm.particles:
            _draw_box(panel, box, panel.shape[1] / view.size_wh[0], _get_colour(subswarm.id), 1)
    return panel


def _draw_fitness_curves(iterations: list[list[Subswarm]]) -> Pixels:
    panel = np.full((_HEIGHT, _WIDTH, 3), 255, np.uint8)
    left, right, top, bottom = 44, _WIDTH - 16, 14, _HEIGHT - 30
    for level in np.linspace(0, 1, 5):
        y = round(bottom + level * (top - bottom))
        cv2.line(panel, (left, y), (right, y), _GRID)
        _draw_text(panel, f"{level:.2f}", (4, y + 4))
    curves = defaultdict(list)
    for number, subswarms in enumerate(iterations):
        x = round(left + (right - left) * number / max(1, len(iterations) - 1))
        _draw_text(panel, str(number), (x - 5, _HEIGHT - 10))
        for subswarm in subswarms:
            curves[subswarm.id].append((x, round(bottom + subswarm.fitness * (top - bottom))))
    for index, points in curves.items():
        cv2.polylines(
            panel, [np.array(points, np.int32)], False, _get_colour(index), 2, cv2.LINE_AA
        )
    return panel


def _draw_detections(image: ImageSource, trace: Trace, view: Explanation) -> Pixels:
    pixels = to_picture(image).bgr()
    for candidate in view.candidates:
        if not candidate.kept:
            _draw_box(pixels, candidate.box, 1, _RED, max(1, round(max(pixels.shape) / 640)))
    return _resize_to_panel(draw(pixels, trace.result))
