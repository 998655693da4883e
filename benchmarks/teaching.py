"""What `plate-locator train` gains on a site's plates, what it forgets, and how long it takes."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np

from plate_locator import Locator
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.coco_writer import write_coco
from plate_locator.datasets.evaluation import AP_MIN_SCORE, DetectionMetrics, compute_metrics
from plate_locator.datasets.labels import LabelledImage, build_labelled_image
from plate_locator.imaging.boxes import compute_sizes
from plate_locator.models.model_set import Models
from plate_locator.synthetic.colour_plates import draw_colour_plate
from plate_locator.synthetic.random_choice import choose_item
from plate_locator.synthetic.scripts import LATIN, Script
from plate_locator.training.detector.image_edits import replace_plate
from plate_locator.training.images import load_image
from plate_locator.training.validation import validate_recognizer
from tests.measures.reading import compute_accuracy, read_labelled_crops
from tests.processes import COMMAND, ROOT

from .tables import ACCURACY_HEADINGS, format_accuracy_cells, print_table

_GROUP = "bangla"
_SHORT_RUN = 0.05
_GEORGIAN = Script(
    ("NotoSansGeorgian-Bold.ttf", "NotoSerifGeorgian-Bold.ttf"), "აბგდევზთკლმნპრსტუქშხ"
)
"""A script that is not in the shipped recognizer's training data, even as a rejection."""


def _time_training(images: Sequence[LabelledImage], out: Path, *options: object) -> float:
    """Its minutes."""
    (labels := out.with_name(f"{out.name}-labels")).mkdir(parents=True, exist_ok=True)
    write_coco(images, labels)
    started, words = time.monotonic(), ("train", labels, "--out", out, "--overwrite", *options)
    if subprocess.run([*COMMAND, *map(str, words)], cwd=ROOT).returncode:
        sys.exit("train wrote no networks, so there is nothing to measure")
    return (time.monotonic() - started) / 60


def _evaluate_models(models: Path, images: Sequence[LabelledImage]) -> DetectionMetrics:
    locator = Locator(models=models)
    runs = [(image, locator.locate(image.path, min_score=AP_MIN_SCORE)) for image in images]
    return compute_metrics(runs, locator.threshold())


def _report_detector(shared: Path, work: Path) -> None:
    train, val, hard = (read_coco(shared / "plates" / name) for name in ("train", "val", "hard"))
    base, labelled_count = work / "base", work / "detector"
    if not base.exists():
        others = [image for image in train if image.group != _GROUP]
        _time_training(others, base, "--from-scratch", "--length", _SHORT_RUN)
    group = [image for image in train if image.group == _GROUP]
    own = Random(0).sample(group, 50)
    unseen = {
        "hard": [image for image in hard if image.group == _GROUP],
        "the rest of train": [image for image in group if all(image is not each for each in own)],
    }
    minutes, rows = _time_training(own, labelled_count, "--models", base), []
    for name, models in (("before", base), ("after", labelled_count)):
        groups = [_evaluate_models(models, images) for images in unseen.values()]
        misses = [f"{round(g.plates * (1 - (g.recall or 0) / 100))} of {g.plates}" for g in groups]
        rows.append([name, *misses, *format_accuracy_cells(_evaluate_models(models, val))])
    headings = [f"{_GROUP} missed in {name}" for name in unseen]
    print_table([f"{minutes:.1f} minutes", *headings, *ACCURACY_HEADINGS], rows)


def _render_georgian_plates(
    images: Sequence[LabelledImage], count: int, directory: Path
) -> list[LabelledImage]:
    """Images of one car, each with a rendered plate in place of its own."""
    directory.mkdir(parents=True, exist_ok=True)
    hosts = [each for each in images if len(each.boxes) == 1 and compute_sizes(each.boxes[0]) >= 45]
    rng, generated = np.random.default_rng(len(images)), []
    for number in range(count):
        sprite = draw_colour_plate(
            rng, choose_item(rng, ("long", "long", "two-row")), _GEORGIAN, LATIN
        )
        image = replace_plate(load_image(choose_item(rng, hosts)), 0, sprite.sprite, rng)
        cv2.imwrite(str(path := directory / f"{number}.jpg"), image.grey)
        plate = image.boxes[-1], image.corners[-1], sprite.text
        generated.append(build_labelled_image(path, "georgian", image.size_wh, [plate]))
    return generated


def _report_recognizer(shared: Path, work: Path) -> None:
    own = _render_georgian_plates(read_coco(shared / "plates/train"), 200, work / "own")
    unseen = _render_georgian_plates(read_coco(shared / "plates/val"), 300, work / "unseen")
    crops = read_labelled_crops(shared / "readings/val")
    minutes, rows = _time_training(own, work / "reader", "--only", "reader"), []
    for name, directory in (("before", None), ("after", work / "reader")):
        marks, locator = (
            validate_recognizer(Models.load(directory), unseen),
            Locator(models=directory),
        )
        known = compute_accuracy(crops, [locator.read(crop.pixels).text for crop in crops])
        rows.append([name, f"{marks.correct} of {marks.total}", marks.incorrect, known["mean"]])
    print_table([f"{minutes:.1f} minutes", "Georgian right", "wrong", "val, % right"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("detector", "reader"))
    parser.add_argument("shared", type=Path, help="holds the folders plates and readings")
    parser.add_argument("--work", type=Path, default=Path("runs/teaching"))
    args = parser.parse_args()
    (_report_detector if args.part == "detector" else _report_recognizer)(
        args.shared, args.work.resolve()
    )


if __name__ == "__main__":
    main()
