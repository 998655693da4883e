"""The clustering texts' experiments: gross errors in a series, and two-level clustering."""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

from plate_locator.clustering import describe_cells, kmeans, segment
from plate_locator.clustering.lloyd import assign_labels, compute_centroids
from plate_locator.detection.particles import SwarmSettings
from plate_locator.detection.swarm import optimise_swarm
from plate_locator.imaging.arrays import Floats
from plate_locator.synthetic.scenes import draw_scene
from tests.measures.outliers import find_gross_errors, simulate_series

from .tables import print_table


def _measure_outliers(minimum: float, maximum: float) -> list[object]:
    fractions = []
    for seed in range(5):
        series, wrong = simulate_series(np.random.default_rng(seed), minimum, maximum)
        flagged = find_gross_errors(series)
        fractions.append((flagged[wrong].mean(), (flagged & ~wrong).mean()))
    found, false = 100 * np.mean(fractions, axis=0)
    return [f"{minimum}σ to {maximum}σ", found, f"{false:.3f}"]


def _compute_sse(points: Floats, centres: Floats) -> float:
    return float(((points - centres[assign_labels(points, centres)]) ** 2).sum())


def _refine_with_pso(points: Floats, k: int, seed: int) -> float:
    """k-means, and then a swarm whose particles are whole sets of centres."""
    rng = np.random.default_rng(seed)
    start = kmeans(points, k, restarts=1, rng=rng).centres.ravel()
    particles = np.vstack([start, start + rng.normal(0, 0.05, (19, start.size))]).astype(np.float32)
    settings = SwarmSettings(
        iterations=30,
        attraction=1.5,
        inertia=(0.9, 0.1),
        max_speed=(0.1,) * start.size,
        crowding_xy=(1, 1),
        max_subswarms=1,
    )
    _, best = optimise_swarm(
        lambda rows: np.array([-_compute_sse(points, row.reshape(k, -1)) for row in rows]),
        particles, (np.zeros(start.size), np.full(start.size, 2)), settings, rng,
    )  # fmt: skip
    return -float(best[0])


def _compare_methods() -> None:
    image = draw_scene(np.random.default_rng(0), (3072, 2048), 18, signs=True).image
    segment(image[:128, :128])  # imports
    started = time.perf_counter()
    points = describe_cells(image, 16).reshape(-1, 8)
    describing = time.perf_counter() - started
    started = time.perf_counter()
    labels = segment(image).labels.ravel()
    seconds, k = time.perf_counter() - started - describing, int(labels.max()) + 1
    two_level = float(
        ((points - compute_centroids(points, labels, np.bincount(labels))[labels]) ** 2).sum()
    )
    rows = [["two-level, choosing K too", two_level, f"{seconds:.2f}"]]
    methods: dict[str, Callable[[int], float]] = {
        "k-means, one random start": lambda seed: kmeans(points, k, restarts=1, rng=seed).sse,
        "k-means refined by PSO": lambda seed: _refine_with_pso(points, k, seed),
        "k-means, Ward start": lambda seed: kmeans(points, k, start="ward", rng=seed).sse,
    }
    for name, method in methods.items():
        started = time.perf_counter()
        rows.append(
            [
                name,
                np.mean([method(seed) for seed in range(10)]),
                f"{(time.perf_counter() - started) / 10:.2f}",
            ]
        )
    print_table([f"{len(points)} cells, K = {k}", "SSE", "seconds, features aside"], rows)


def _measure_large_image(side: int) -> list[object]:
    pattern = draw_scene(np.random.default_rng(0), (2000, 2000), 18).image
    with tempfile.TemporaryDirectory() as directory:
        image = np.memmap(Path(directory, "image"), np.uint8, "w+", shape=(side, side, 3))
        for row, column in np.ndindex(side // 2000, side // 2000):
            image[row * 2000 : (row + 1) * 2000, column * 2000 : (column + 1) * 2000] = pattern
        started = time.perf_counter()
        tracemalloc.start()
        segment(image, cell=64, tile_cells=16)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return [side**2 // 10**6, peak / 1e6, time.perf_counter() - started]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    ranges = (0.03, 0.1), (0.05, 0.5), (0.1, 1), (1, 5)
    print_table(
        ["errors' size", "found, %", "wrongly flagged, %"],
        [_measure_outliers(*each) for each in ranges],
    )
    _compare_methods()
    print_table(
        ["megapixels, memory-mapped", "peak MB allocated", "seconds"],
        map(_measure_large_image, (2000, 6000, 20_000)),
    )


if __name__ == "__main__":
    main()
