"""Accuracy beside HyperLPR3's detector and fast-alpr's, on each of some COCO directories."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from plate_locator import Locator, Picture, Result
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.evaluation import AP_MIN_SCORE, compute_metrics, group_runs
from plate_locator.datasets.labels import LabelledImage
from tests.measures.corner_metrics import compute_corner_metrics

from .peer import Peer, YoloPeer
from .tables import ACCURACY_HEADINGS, format_accuracy_cells, print_table

Contender = Locator | Peer | YoloPeer


def _run_contender(
    contender: Contender, images: Sequence[LabelledImage]
) -> list[tuple[LabelledImage, Result]]:
    return [(p, contender.locate(Picture(p.path).bgr(), min_score=AP_MIN_SCORE)) for p in images]


def _get_threshold(contender: Contender) -> float:
    return contender.threshold() if isinstance(contender, Locator) else contender.THRESHOLD


def _apply_threshold(result: Result, threshold: float) -> Result:
    return replace(result, plates=tuple(each for each in result.plates if each.score >= threshold))


def _report_dataset(directory: Path, contenders: dict[str, Contender]) -> None:
    images, rows, fits, groups = read_coco(directory), [], [], []
    for name, contender in contenders.items():
        runs, minimum = _run_contender(contender, images), _get_threshold(contender)
        rows.append([name, *format_accuracy_cells(compute_metrics(runs, minimum))])
        fit = compute_corner_metrics(
            [(image, _apply_threshold(result, minimum)) for image, result in runs]
        )
        fits.append([name, fit.outlines_right, fit.boxes_right, f"{fit.height_ratio:.2f}"])
        if name == "balanced":
            groups = [
                [g, *format_accuracy_cells(compute_metrics(r, minimum))]
                for g, r in group_runs(runs).items()
            ]
    print_table([directory.name, *ACCURACY_HEADINGS], rows)
    print_table(["balanced, by group", *ACCURACY_HEADINGS], groups)
    print_table([f"{fit.plates} plates with corners", "outlines, %", "boxes, %", "height"], fits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="holds the peers' three networks")
    parser.add_argument("folders", type=Path, nargs="+", help="photos that were not trained on")
    args = parser.parse_args()
    contenders: dict[str, Contender] = {
        "balanced": Locator(),
        "fast": Locator("fast"),
        "thorough": Locator("thorough"),
        "HyperLPR3 640": Peer(args.peers, 640),
        "HyperLPR3 320": Peer(args.peers, 320),
        "fast-alpr 416": YoloPeer(args.peers),
    }
    for directory in args.folders:
        _report_dataset(directory, contenders)


if __name__ == "__main__":
    main()
