"""The method's seven steps, in order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import compute_bounds
from ..imaging.decoding import Picture
from ..imaging.pyramid import Pyramid
from ..imaging.tiles import Tile, split_into_tiles
from ..options import MIN_PLATE_SIZE
from .atlas import ATLAS_STEP, Atlas, build_atlas, stack_padded
from .bands import compute_dog_bands
from .fitness import build_heatmap_fitness
from .heatmap import BLOCK_SIDE, CELL, predict_heatmaps
from .mask_filter import reject_masks
from .networks import DetectorModels
from .ocr_rescoring import rescore_with_ocr
from .octaves import build_octaves
from .particles import Observer, SwarmSettings
from .planning import Plan, add_search_regions
from .rois import select_rois
from .seeding import get_particle_bounds, seed_particles
from .selection import deduplicate_candidates, is_in_tile_core, to_atlas_boxes
from .swarm import optimise_swarm
from .trace import Stopwatch, TileTrace, Trace
from .tuning import DetectorTuning
from .verifier import Detections, compute_min_fitness, verify_candidates

_TILE_SIDE = 1024
_TILE_MARGIN = 64  # more than half of the longest plate that an octave looks for


@dataclass(frozen=True, kw_only=True)
class SwarmMethod:
    """The steps, with the settings of one preset."""

    min_size_fraction: float
    """The search starts at plates of this fraction of the frame's long side..."""
    min_size_cap: float
    """...or at this size in pixels, if that is less."""
    any_angle: bool = False
    """Whether the image is also searched on its side."""
    roi_threshold_factor: float = 1
    """Multiplies the networks' `min_hint`."""
    swarm: SwarmSettings
    nms_iou: float = 0.5
    """Of candidates that overlap by more, only the fittest is verified."""
    second_pass: bool
    """Whether the large verifier rescores likely candidates."""
    ocr_rescoring: bool
    """Whether OCR rescores candidates just below the threshold."""

    def get_min_size(self, size_wh: tuple[int, int]) -> float:
        return max(MIN_PLATE_SIZE, min(self.min_size_fraction * max(size_wh), self.min_size_cap))

    def get_default_threshold(self, tuning: DetectorTuning, in_lanes: bool) -> float:
        return tuning.lane_min_score if in_lanes else tuning.min_score

    def detect_plates(
        self,
        picture: Picture,
        plan: Plan,
        models: DetectorModels,
        stopwatch: Stopwatch,
        trace: Trace | None,
    ) -> Detections:
        plan = add_search_regions(
            plan, picture.size_wh, self.get_min_size(picture.size_wh), self.any_angle
        )
        pyramid = Pyramid(*picture.grey(plan.max_reduction))
        stopwatch.record_lap("decode")
        atlas, heatmap = self._compute_heatmap(pyramid, plan, models, stopwatch)  # 1 to 3
        corners, fitness = self._propose_candidates(atlas, heatmap, plan, models, trace)  # 4 to 6
        stopwatch.record_lap("swarm")
        detections = self._verify_candidates(models, pyramid, corners, fitness)  # 7. the verifier
        if self.ocr_rescoring:
            detections = rescore_with_ocr(
                detections, fitness, pyramid, models, 0 if trace else plan.min_raw_score
            )
        detections = reject_masks(detections, pyramid, plan.min_raw_score)
        if trace:
            trace.atlas, trace.heatmap, trace.candidates = atlas, heatmap, compute_bounds(corners)
            trace.fitness, trace.scores, trace.corners = (
                fitness,
                detections.scores,
                detections.corners,
            )
        return detections

    def _compute_heatmap(
        self, pyramid: Pyramid, plan: Plan, models: DetectorModels, stopwatch: Stopwatch
    ) -> tuple[Atlas, Floats]:
        """The atlas of the coarse octaves and of the finest octave's ROIs, and its heatmap."""
        octaves = [each for region in plan.regions for each in build_octaves(pyramid, region)]  # 1.
        atlas = build_atlas(octaves)
        heatmap, roi_scores = _predict_tiled_heatmaps(atlas.pixels, models, stopwatch)
        min_value = self.roi_threshold_factor * models.detector.min_hint
        if not (rois := select_rois(pyramid, octaves, atlas, roi_scores, min_value)):
            return atlas, heatmap
        finest = build_atlas(rois)
        more, _ = _predict_tiled_heatmaps(finest.pixels, models, stopwatch)
        return atlas.stack_above(finest), stack_padded(heatmap, more, 0)

    def _propose_candidates(
        self,
        atlas: Atlas,
        heatmap: Floats,
        plan: Plan,
        models: DetectorModels,
        trace: Trace | None,
    ) -> tuple[Floats, Floats]:
        """Candidates as corners in the image, and their fitness."""
        # A trace also verifies candidates that cannot reach the threshold; the result is the same.
        min_value = 0 if trace else compute_min_fitness(plan.min_raw_score, models.detector)
        found = []
        for tile in _split_atlas(atlas.pixels):
            if trace:
                trace.tiles.append(TileTrace(tile))
            observe = trace.tiles[-1].record_iteration if trace else None
            cells, fitness = self._run_swarm(
                heatmap[tile.scale_down(CELL).window], plan.options.seed, observe
            )
            boxes, kept = to_atlas_boxes(cells, tile), fitness >= min_value
            if max(atlas.pixels.shape) > _TILE_SIDE:
                kept &= is_in_tile_core(boxes, tile)
            found.append((atlas.to_image_corners(boxes[kept]), fitness[kept]))
        corners, fitness = map(np.concatenate, zip(*found, strict=True))
        distinct = deduplicate_candidates(corners, fitness, self.nms_iou)
        return corners[distinct], fitness[distinct]

    def _run_swarm(
        self, heatmap: Floats, seed: int, observe: Observer | None
    ) -> tuple[Floats, Floats]:
        rng = np.random.default_rng(seed)
        fitness = build_heatmap_fitness(heatmap)  # 4. any rectangle's fitness, in constant time
        particles, bounds = seed_particles(heatmap, rng), get_particle_bounds(heatmap)
        # 5. crowding k-means splits the particles, and 6. each subswarm closes on its plate
        return optimise_swarm(fitness, particles, bounds, self.swarm, rng, observe)

    def _verify_candidates(
        self, models: DetectorModels, pyramid: Pyramid, corners: Floats, fitness: Floats
    ) -> Detections:
        second_network = models.large_verifier if self.second_pass else None
        return verify_candidates(
            models.verifier, second_network, models.detector, pyramid, corners, fitness
        )


def _split_atlas(pixels: Pixels) -> Iterator[Tile]:
    return split_into_tiles(pixels.shape, _TILE_SIDE, _TILE_MARGIN, ATLAS_STEP)


def _predict_tiled_heatmaps(
    pixels: Pixels, models: DetectorModels, stopwatch: Stopwatch
) -> tuple[Floats, Floats]:
    """An atlas's heatmap and small-object scores."""

    def predict_tile(part: Pixels) -> tuple[Floats, Floats]:
        bands = compute_dog_bands(part)  # 2. the DoG bank
        stopwatch.record_lap("bands")
        maps = predict_heatmaps(models.heatmap, bands)  # 3. the heatmap
        stopwatch.record_lap("evidence")
        return maps

    stopwatch.record_lap("pyramid")
    if max(pixels.shape) <= _TILE_SIDE:
        return predict_tile(pixels)
    sides = CELL, BLOCK_SIDE
    heatmap, roi_scores = (
        np.empty(np.floor_divide(pixels.shape, side), np.float32) for side in sides
    )
    for tile in _split_atlas(pixels):
        parts = predict_tile(pixels[tile.window])
        for whole, part, side in zip((heatmap, roi_scores), parts, sides, strict=True):
            tile.scale_down(side).copy_core(part, whole)
    return heatmap, roi_scores
