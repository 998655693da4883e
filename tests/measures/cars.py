"""Real images of one car each, and frames that are put together from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plate_locator.datasets.coco import read_coco
from plate_locator.imaging.boxes import compute_sizes, to_cxcywh
from plate_locator.training.images import TrainingImage, load_image

_MIN_PLATE_SIZE = 40


def load_single_cars(directory: Path) -> list[TrainingImage]:
    """The images with one plate, and that one large, whether or not the locator finds it."""
    singles = [
        each for each in read_coco(directory) if len(each.boxes) == 1 and not len(each.ignored)
    ]
    images = [
        load_image(each) for each in singles if compute_sizes(each.boxes[0]) >= _MIN_PLATE_SIZE
    ]
    return [image for image in images if len(image.boxes)]


def build_mosaic(
    cars: Sequence[TrainingImage],
    grid: tuple[int, int],
    size_wh: tuple[int, int],
    plate_sizes: tuple[float, float],
    rng: np.random.Generator,
) -> TrainingImage:
    """A frame of that many columns and rows of cars, with plates of sizes in that range."""
    width, height = size_wh[0] // grid[0], size_wh[1] // grid[1]
    frame, boxes = np.zeros(size_wh[::-1], np.uint8), []
    for cell, index in enumerate(rng.permutation(len(cars))[: grid[0] * grid[1]].tolist()):
        car, x, y = cars[index], cell % grid[0] * width, cell // grid[0] * height
        step = float(compute_sizes(car.boxes[0])) / rng.uniform(*plate_sizes)
        origin = to_cxcywh(car.boxes[0])[:2] - step * np.array([width / 2, height * 11 / 18])
        matrix = np.column_stack([step * np.eye(2), origin])
        frame[y : y + height, x : x + width] = car.pyramid.sample_patch(
            matrix, (width, height), step
        )
        boxes.append((car.boxes[0] - np.tile(origin, 2)) / step + (x, y, x, y))
    labels = np.array(boxes)
    return TrainingImage(
        frame, "", labels, np.full((len(labels), 4, 2), np.nan), labels[:0], labels[:0]
    )
