"""What each part of the method is worth: the default locator with one part changed at a time."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from plate_locator import Locator, Options, Picture
from plate_locator.clustering.lloyd import select_crowding_centres
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.evaluation import AP_MIN_SCORE, compute_metrics
from plate_locator.detection.atlas import Atlas
from plate_locator.detection.fitness import build_heatmap_fitness, build_texture_fitness
from plate_locator.detection.method import SwarmMethod
from plate_locator.detection.networks import DetectorModels
from plate_locator.detection.particles import Observer
from plate_locator.detection.planning import Plan
from plate_locator.detection.presets import BALANCED
from plate_locator.detection.selection import deduplicate_candidates
from plate_locator.detection.swarm import optimise_swarm
from plate_locator.detection.trace import Trace
from plate_locator.detection.verifier import Detections
from plate_locator.imaging.arrays import Floats, Indices
from plate_locator.imaging.boxes import to_xyxy
from plate_locator.imaging.pyramid import Pyramid

from .tables import ACCURACY_HEADINGS, format_accuracy_cells, print_table

_SWARM = BALANCED.swarm


class _Variant(Locator):
    def __init__(self, kind: type[SwarmMethod] = SwarmMethod, **changes: Any) -> None:
        super().__init__()
        self._changed = kind(**vars(replace(BALANCED, **changes)))

    def _get_method(self, options: Options) -> SwarmMethod:
        return self._changed


def _choose_random_centres(points: Floats, fitness: Floats, radius: float, maximum: int) -> Indices:
    """As many as crowding would take, but anywhere."""
    count = len(select_crowding_centres(points, fitness, radius, maximum))
    return np.random.default_rng(0).choice(len(points), count, replace=False)


class _TextureFitness(SwarmMethod):
    """The paper's fitness on the same atlas: 2,000 particles, and 20 candidates to verify."""

    def _propose_candidates(
        self, atlas: Atlas, heatmap: Floats, plan: Plan, models: DetectorModels, trace: Trace | None
    ) -> tuple[Floats, Floats]:
        rng, (height, width) = np.random.default_rng(0), atlas.pixels.shape
        bounds = np.array([0, 0, 16, 6]), np.array([width, height, 76, 30])
        particles = rng.uniform(*bounds, (2000, 4)).astype(np.float32)
        settings = replace(_SWARM, max_subswarms=20, crowding_xy=(18, 10), max_speed=(6, 3, 10, 5))
        cxcywh, values = optimise_swarm(
            build_texture_fitness(atlas.pixels, "sum"), particles, bounds, settings, rng
        )
        corners = atlas.to_image_corners(to_xyxy(cxcywh))
        distinct = deduplicate_candidates(corners, values, 0.5)
        return corners[distinct], values[distinct] / values.max(initial=1e-9)


class _NoVerifier(SwarmMethod):
    def _verify_candidates(
        self, models: DetectorModels, pyramid: Pyramid, corners: Floats, fitness: Floats
    ) -> Detections:
        return Detections(fitness, corners)


class _Components(SwarmMethod):
    def _run_swarm(
        self, heatmap: Floats, seed: int, observe: Observer | None
    ) -> tuple[Floats, Floats]:
        stats = cv2.connectedComponentsWithStats((heatmap > 0.25).astype(np.uint8))[2][1:, :4]
        cxcywh = np.hstack([stats[:, :2] + stats[:, 2:] / 2, stats[:, 2:]]).astype(np.float32)
        values = build_heatmap_fitness(heatmap)(cxcywh) if len(cxcywh) else np.empty(0, np.float32)
        return cxcywh[values >= _SWARM.min_fitness], values[values >= _SWARM.min_fitness]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, help="a COCO folder that was not trained on")
    images = read_coco(parser.parse_args().val)
    greys = [Picture(image.path).grey()[0] for image in images]
    variants = {
        "the whole method": Locator(),
        "no hints: all of the finest octave": _Variant(roi_threshold_factor=0),
        "no learned fitness": _Variant(_TextureFitness, roi_threshold_factor=0),
        "no PSO iterations": _Variant(swarm=replace(_SWARM, iterations=0)),
        "random centres for crowding": _Variant(
            swarm=replace(_SWARM, choose_centres=_choose_random_centres)
        ),
        "no second look": _Variant(second_pass=False),
        "no witness": _Variant(ocr_rescoring=False),
        "no verifier": _Variant(_NoVerifier, ocr_rescoring=False),
        "connected components for the swarm": _Variant(_Components),
    }
    rows = []
    for name, locator in variants.items():
        results = [locator.locate(grey, min_score=AP_MIN_SCORE) for grey in greys]
        scored = compute_metrics(list(zip(images, results, strict=True)), locator.threshold())
        rows.append(
            [
                name,
                *format_accuracy_cells(scored),
                np.mean([result.elapsed_ms for result in results]),
            ]
        )
    print_table(["variant", *ACCURACY_HEADINGS, "ms a photo"], rows)


if __name__ == "__main__":
    main()
