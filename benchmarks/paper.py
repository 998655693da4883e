"""Repeats the experiment of Liao, Li and Zhang on rendered 640x300 scenes, and on real images.

A run succeeds when every plate has a box at IoU 0.5. It has converged once no subswarm's best
fitness will gain more than 1%.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from plate_locator import Locator, Options, Picture, Result
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.evaluation import (
    AP_MIN_SCORE,
    compute_metrics,
    get_detected_boxes,
    select_scored_plates,
)
from plate_locator.datasets.labels import LabelledImage
from plate_locator.detection.paper import detect_as_published
from plate_locator.imaging.arrays import Floats, Pixels
from plate_locator.imaging.boxes import compute_bounds, compute_iou, compute_sizes, to_cxcywh
from plate_locator.options import MIN_PLATE_SIZE
from plate_locator.parallel import map_parallel
from plate_locator.synthetic.scenes import Scene, draw_scene
from tests.measures.cars import build_mosaic, load_single_cars

from .tables import ACCURACY_HEADINGS, format_accuracy_cells, print_table

_BINS = (0, 11, 21, 31, 41, 51)
_single_cars = cache(load_single_cars)


@dataclass(frozen=True)
class Run:
    overlaps: Floats
    """(plates, boxes) IoU."""
    converged_at: int = 0


def _draw_scene(cars: int, number: int) -> Scene:
    rng = np.random.default_rng([cars, number])
    return draw_scene(rng, (640, 300), cars, layouts=("long",), car_width=290 if cars == 2 else 205)


def _compute_plate_size(boxes: Floats) -> tuple[float, float]:
    width, height = np.maximum(np.median(to_cxcywh(boxes)[:, 2:], axis=0), MIN_PLATE_SIZE).tolist()
    return width, height


def _run_paper_preset(cars: int, count: int, combine: str, seeds: int, number: int) -> list[Run]:
    scene, runs = _draw_scene(cars, number), []
    grey = cv2.cvtColor(scene.image, cv2.COLOR_BGR2GRAY)
    given = Options().apply_changes(
        preset="paper",
        plate_count=count,
        plate_size=_compute_plate_size(scene.boxes),
        combine=combine,
    )
    for seed in range(seeds):
        history: list[Floats] = []
        detections = detect_as_published(
            grey,
            given.apply_changes(seed=seed),
            lambda swarm, add=history.append: add(swarm.best_fitness[swarm.find_leaders()]),  # type: ignore[misc]
        )
        final = np.sort(history[-1])
        settled = [
            len(each) == len(final) and all(np.sort(each) >= 0.99 * final) for each in history
        ]
        runs.append(
            Run(compute_iou(scene.boxes, compute_bounds(detections.corners)), settled.index(True))
        )
    return runs


def _run_seeds(image: Pixels, boxes: Floats, seeds: int) -> list[Run]:
    locator = Locator()
    return [
        Run(compute_iou(boxes, get_detected_boxes(locator.locate(image, seed=seed))))
        for seed in range(seeds)
    ]


def _run_balanced_preset(cars: int, seeds: int, number: int) -> list[Run]:
    scene = _draw_scene(cars, number)
    return _run_seeds(scene.image, scene.boxes, seeds)


def _run_real_cars(val: Path, cars: int, seeds: int, number: int) -> list[Run]:
    """Real cars side by side, their plates as large as those of the rendered scene."""
    size = compute_sizes(_draw_scene(cars, number).boxes)
    rng = np.random.default_rng([cars, number])
    frame = build_mosaic(_single_cars(val), (cars, 1), (640, 300), (size.min(), size.max()), rng)
    return _run_seeds(frame.grey, frame.boxes, seeds)


def _summarise_runs(runs: Sequence[Run]) -> list[object]:
    found = np.array([run.overlaps.max(axis=1, initial=0) for run in runs])
    spare = np.mean([(run.overlaps.max(axis=0) < 0.5).sum() for run in runs])
    return [
        100 * (found >= 0.5).all(axis=1).mean(),
        100 * (found >= 0.5).mean(),
        100 * (found >= 0.2).mean(),
        f"{spare:.2f}",
    ]


def _evaluate_image(image: LabelledImage) -> tuple[Result, Result]:
    """`paper` is told each image's count and median size, and is not asked about empty images."""
    picture = Picture(image.path)
    boxes = image.boxes[select_scored_plates(image, picture.size_wh)]
    own = Locator().locate(picture, min_score=AP_MIN_SCORE)
    if not len(boxes):
        return Result(*picture.size_wh, ()), own
    size = np.minimum(_compute_plate_size(boxes), picture.size_wh).tolist()
    return Locator("paper", plate_count=len(boxes), plate_size=size).locate(picture), own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, nargs="?", help="a COCO folder of real photographs")
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=50)
    args = parser.parse_args()

    def collect_runs(task: partial[list[Run]]) -> list[Run]:
        return [run for runs in map_parallel(task, range(args.scenes), None) for run in runs]

    rows, histograms = [], []
    trials = (
        (2, 2, "sum"),
        (3, 3, "sum"),
        (2, 2, "norm"),
        (3, 3, "norm"),
        (2, 3, "sum"),
        (3, 2, "sum"),
    )
    for cars, count, combine in trials:
        runs = collect_runs(partial(_run_paper_preset, cars, count, combine, args.seeds))
        rows.append([f"paper, {combine}", cars, count, *_summarise_runs(runs)])
        if cars == count and combine == "sum":
            counts = np.histogram([run.converged_at for run in runs], _BINS)[0]
            histograms.append([cars, *(100 * counts / len(runs))])
    for cars in (2, 3):
        runs = collect_runs(partial(_run_balanced_preset, cars, args.seeds))
        rows.append(["balanced", cars, "automatic", *_summarise_runs(runs)])
    for cars in (2, 3) if args.val else ():
        runs = collect_runs(partial(_run_real_cars, args.val, cars, args.seeds))
        rows.append(["balanced, real cars", cars, "automatic", *_summarise_runs(runs)])
    print_table(
        [
            "method",
            "cars",
            "K",
            "success, %",
            "plates found, %",
            "at IoU 0.2, %",
            "wrong boxes a run",
        ],
        rows,
    )
    print_table(["cars", "converged in 0-10, %", "11-20", "21-30", "31-40", "41-50"], histograms)

    if args.val:
        images = read_coco(args.val)
        other, own = zip(*map_parallel(_evaluate_image, images, None), strict=True)
        scored = ("paper", other, 0.0), ("balanced", own, Locator().threshold())
        print_table(
            ["real photos", *ACCURACY_HEADINGS],
            (
                [
                    name,
                    *format_accuracy_cells(
                        compute_metrics(list(zip(images, results, strict=True)), minimum)
                    ),
                ]
                for name, results, minimum in scored
            ),
        )


if __name__ == "__main__":
    main()
