"""Writes the labelled sample scenes into a directory."""

import argparse
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..datasets.coco_writer import write_coco
from ..datasets.labels import build_labelled_image
from .scenes import draw_scene

SCENES: dict[str, dict[str, Any]] = {
    "no-car": {"cars": 0},
    "no-car-sign": {"cars": 0, "signs": True},
    "one-car": {"cars": 1},
    "one-car-far": {"cars": 1, "car_width": 280, "signs": True},
    "one-car-portrait": {"cars": 1, "size_wh": (720, 1160)},
    "two-cars": {"cars": 2, "signs": True},
    "two-cars-small": {"cars": 2, "size_wh": (640, 300)},
    "three-cars": {"cars": 3, "signs": True},
    "many-cars": {"cars": 18, "size_wh": (1920, 1080)},
    "night-one-car": {"cars": 1, "night": True},
    "night-two-cars": {"cars": 2, "night": True},
    "two-rows": {"cars": 3, "layouts": ("two-row", "square")},
}
# The samples demonstrate the product, so a scene whose default seed gives a low-confidence plate
# has another seed.
_SEEDS = {"three-cars": 108, "many-cars": 1209}


def write_samples(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    images = []
    for number, (name, recipe) in enumerate(SCENES.items(), 1):
        scene = draw_scene(np.random.default_rng(_SEEDS.get(name, number)), **recipe)
        height, width = scene.image.shape[:2]
        cv2.imwrite(
            str(path := directory / f"{name}.jpg"), scene.image, [cv2.IMWRITE_JPEG_QUALITY, 85]
        )
        plates = list(zip(scene.boxes, scene.corners, scene.texts, strict=True))
        images.append(build_labelled_image(path, "all", (width, height), plates))
    write_coco(images, directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    write_samples(parser.parse_args().directory)
