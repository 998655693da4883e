"""A trace as plain images and lists, with its tiles put back together."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from ..detection.bands import compute_dog_bands, unpack_bands
from ..detection.selection import is_in_tile_core, to_atlas_boxes
from ..detection.trace import Iteration, Trace
from ..imaging.arrays import Pixels

_MAX_SIDE = 1600
_MAX_SUBSWARMS = 300


@dataclass(frozen=True)
class Subswarm:
    """One subswarm at one iteration. Boxes are `xyxy` on the atlas."""

    id: int
    """Stays the same through re-clustering, for the subswarm whose best particle leads on."""
    particles: list[list[float]]
    best: list[float]
    fitness: float


@dataclass(frozen=True)
class Candidate:
    box: list[float]
    """`xyxy` in the image."""
    fitness: float
    score: float
    kept: bool


@dataclass(frozen=True)
class Explanation:
    size_wh: tuple[int, int]
    """The atlas's size. Every image shows the entire atlas, downscaled."""
    octaves: Pixels
    bands: list[Pixels]
    evidence: Pixels
    iterations: list[list[Subswarm]]
    candidates: list[Candidate]


def build_explanation(trace: Trace) -> Explanation:
    height, width = trace.atlas.pixels.shape
    layers = np.zeros((3, height, width), np.uint8)
    for each in trace.tiles:
        parts = unpack_bands(compute_dog_bands(trace.atlas.pixels[each.tile.window]))
        for layer, part in zip(layers, parts, strict=True):
            each.tile.copy_core(part, layer)
    heatmap = cv2.resize((255 * trace.heatmap).astype(np.uint8), (width, height))
    octaves, *bands, heatmap = map(_downscale_image, (trace.atlas.pixels, *layers, heatmap))
    rows = zip(
        trace.candidates.tolist(), trace.fitness.tolist(), trace.scores.tolist(), strict=True
    )
    candidates = [
        Candidate(
            [round(edge, 1) for edge in box],
            round(fitness, 3),
            round(score, 3),
            index in trace.kept,
        )
        for index, (box, fitness, score) in enumerate(rows)
    ]
    heat = cv2.applyColorMap(heatmap, cv2.COLORMAP_INFERNO)
    heat = cv2.addWeighted(heat, 0.9, cv2.cvtColor(octaves, cv2.COLOR_GRAY2BGR), 0.3, 0)
    return Explanation((width, height), octaves, bands, heat, _merge_iterations(trace), candidates)


def _downscale_image(pixels: Pixels) -> Pixels:
    scale = min(1.0, _MAX_SIDE / max(pixels.shape))
    size_wh = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
    return cv2.resize(pixels, size_wh, interpolation=cv2.INTER_AREA)


def _merge_iterations(trace: Trace) -> list[list[Subswarm]]:
    merged: defaultdict[int, list[Subswarm]] = defaultdict(list)
    new_ids = count()
    for each in trace.tiles:
        ids: list[int] = []
        for number, step in enumerate(each.iterations):
            before = each.iterations[number - 1] if number else None
            if before is None or step.labels is not before.labels:  # clustered anew
                predecessors = {} if before is None else _match_subswarms(before, step)
                ids = [
                    ids[predecessors[k]] if k in predecessors else next(new_ids)
                    for k in range(len(step.bests))
                ]
            boxes, bests = (
                to_atlas_boxes(cells, each.tile).astype(float).round(1)
                for cells in (step.positions, step.bests)
            )
            merged[number] += [
                Subswarm(
                    ids[k],
                    boxes[step.labels == k].tolist(),
                    bests[k].tolist(),
                    round(float(step.fitness[k]), 3),
                )
                for k in np.flatnonzero(is_in_tile_core(bests, each.tile))
            ]
    return [
        sorted(subswarms, key=lambda each: -each.fitness)[:_MAX_SUBSWARMS]
        for subswarms in merged.values()
    ]


def _match_subswarms(before: Iteration, after: Iteration) -> dict[int, int]:
    """The old subswarm that each new one continues: where their bests are each other's nearest."""
    distances = np.linalg.norm(after.bests[:, None] - before.bests, axis=2)
    nearest_new = distances.argmin(axis=0)
    return {
        new: old
        for new, old in enumerate(distances.argmin(axis=1).tolist())
        if nearest_new[old] == new
    }
