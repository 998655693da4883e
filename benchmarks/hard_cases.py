"""Crowded, tiny and cut plates, and the kinds of image that there are no real images of.

They are made from validation images, most with the tools that widen the training data. So they
show that a failure was mended, and are no measure of accuracy on real images of that kind.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from plate_locator import Locator
from plate_locator.datasets.evaluation import get_detected_boxes
from plate_locator.imaging.boxes import (
    compute_areas,
    compute_intersections,
    compute_iou,
    compute_sizes,
)
from plate_locator.synthetic.colour_plates import draw_colour_plate
from plate_locator.synthetic.random_choice import choose_item
from plate_locator.synthetic.scripts import LATIN
from plate_locator.training.detector import image_edits
from plate_locator.training.images import TrainingImage
from tests.measures.cars import build_mosaic, load_single_cars

from .tables import print_table

Maker = Callable[[TrainingImage, np.random.Generator], TrainingImage]


def _make_tall_plate(image: TrainingImage, rng: np.random.Generator) -> TrainingImage:
    return image_edits.replace_plate(
        image, 0, draw_colour_plate(rng, "tall", LATIN, LATIN).sprite, rng
    )


def _make_adjacent_plates(image: TrainingImage, rng: np.random.Generator) -> TrainingImage:
    layout = choose_item(rng, ("long", "short", "two-row"))
    first, second = (draw_colour_plate(rng, layout, LATIN, LATIN).sprite for _ in range(2))
    image = image_edits.replace_plate(image, 0, first, rng)
    for _ in range(20):
        if len((pair := image_edits.add_neighbour(image, second, rng)).boxes) == 2:
            break
    return pair


def _make_small_plate_in_4k(image: TrainingImage, rng: np.random.Generator) -> TrainingImage:
    scale = 30 / float(compute_sizes(image.boxes[0]))  # the area of 60 x 15
    small = cv2.resize(image.grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top, left = rng.integers(0, np.subtract((2160, 3840), small.shape))
    frame = np.full((2160, 3840), small.mean(), np.uint8)
    frame[top : top + len(small), left : left + small.shape[1]] = small
    box = image.boxes * scale + (left, top, left, top)
    return TrainingImage(frame, image.group, box, image.corners * np.nan, box[:0], box[:0])


PLATE_CASES: dict[str, Maker] = {
    "taller than wide": _make_tall_plate,
    "nearly fills the picture": lambda image, rng: image_edits.crop_close_up(image, 0, rng),
    "at or cut by the edge": lambda image, rng: image_edits.crop_at_plate(image, 0, rng),
    "60 px in 4K": _make_small_plate_in_4k,
    "two side by side": _make_adjacent_plates,
    "infrared-like, with headlights": image_edits.simulate_infrared,
}


def _add_clock(image: TrainingImage, rng: np.random.Generator) -> TrainingImage:
    return image_edits.add_hard_negative(image, "overlay", rng)


def check_plates(image: TrainingImage, locator: Locator) -> list[bool]:
    """For each plate: one box at IoU 0.5, no second box on it, and none on a hard negative."""
    found = get_detected_boxes(locator.locate(image.grey))
    on_plate = compute_intersections(image.boxes, found) > 0.3 * np.minimum(
        compute_areas(image.boxes)[:, None], compute_areas(found)
    )
    right = (compute_iou(image.boxes, found) >= 0.5).any(axis=1) & (on_plate.sum(axis=1) == 1)
    return list(right & ~(compute_iou(image.hard_negatives, found) > 0.1).any())


def check_hard_negatives(image: TrainingImage, locator: Locator) -> list[bool]:
    """For each hard negative: no box lies mostly on it, or covers it."""
    found = get_detected_boxes(locator.locate(image.grey))
    smaller = np.minimum(compute_areas(image.hard_negatives)[:, None], compute_areas(found))
    return [
        not row.any() for row in compute_intersections(image.hard_negatives, found) > 0.5 * smaller
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, help="a COCO folder that was not trained on")
    parser.add_argument("--models", type=Path, help="networks other than the shipped ones")
    parser.add_argument("--save", type=Path, help="keep the pictures that went wrong here")
    args = parser.parse_args()
    locator = Locator(models=args.models)
    hosts = load_single_cars(args.val)

    def measure_case(
        name: str,
        images: Iterator[TrainingImage],
        check: Callable[[TrainingImage, Locator], list[bool]],
    ) -> list[object]:
        outcomes: list[bool] = []
        for number, image in enumerate(images):
            outcomes += (right := check(image, locator))
            if args.save and not all(right):
                args.save.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(args.save / f"{name}-{number}.png"), image.grey)
        return [name, len(outcomes), f"{100 * np.mean(outcomes):.1f}"]

    def make_images(maker: Maker) -> Iterator[TrainingImage]:
        return (maker(image, np.random.default_rng([7, n])) for n, image in enumerate(hosts))

    rows = [
        measure_case(name, make_images(maker), check_plates) for name, maker in PLATE_CASES.items()
    ]
    rng = np.random.default_rng(7)
    crowds = (build_mosaic(hosts, (8, 6), (1920, 1080), (32, 48), rng) for _ in range(6))
    rows.append(measure_case("48 in a frame", crowds, check_plates))
    rows.append(
        measure_case(
            "no box on a clock or camera name", make_images(_add_clock), check_hard_negatives
        )
    )
    print_table(["group", "cases", "right, %"], rows)


if __name__ == "__main__":
    main()
