"""Writes labels as COCO, in our own layout."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..imaging.arrays import Floats
from .coco import ANNOTATIONS_FILE_NAME
from .labels import LabelledImage


def write_coco(samples: Sequence[LabelledImage], directory: Path) -> None:
    """The inverse of `read_coco(directory)`. Image paths are relative to it; no image is copied."""
    images: list[dict[str, Any]] = []
    labels: list[dict[str, Any]] = []
    for number, image in enumerate(samples, 1):
        name = Path(os.path.relpath(image.path.resolve(), directory.resolve())).as_posix()
        size = dict(zip(("width", "height"), image.size_wh or (), strict=False))
        images.append({"id": number, "file_name": name, **size, "group": image.group})
        for label in _build_annotations(image):
            labels.append({"id": len(labels) + 1, "image_id": number, "category_id": 1, **label})
    content = {"images": images, "annotations": labels, "categories": [{"id": 1, "name": "plate"}]}
    (directory / ANNOTATIONS_FILE_NAME).write_text(json.dumps(content) + "\n")


def _build_annotations(image: LabelledImage) -> Iterator[dict[str, Any]]:
    for box, corners, text in zip(image.boxes, image.corners, image.texts, strict=True):
        label = _build_region(box) | {"iscrowd": 0} | ({"text": text} if text else {})
        if not np.isnan(corners).any():
            label["segmentation"] = [_round_values(corners.ravel().tolist())]
        if image.model_boxes:
            label["labelled_by"] = "model"
        if image.model_texts and text:
            label["text_labelled_by"] = "model"
        yield label
    yield from (_build_region(box) | {"iscrowd": 1} for box in image.ignored)


def _build_region(xyxy: Floats) -> dict[str, Any]:
    left, top, right, bottom = xyxy.tolist()
    width, height = right - left, bottom - top
    return {"bbox": _round_values([left, top, width, height]), "area": round(width * height, 1)}


def _round_values(numbers: Sequence[float]) -> list[float]:
    return [round(each, 1) for each in numbers]
