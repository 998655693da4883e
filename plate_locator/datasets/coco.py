"""Reads COCO labels: in our own layout, in Roboflow's, and in CVAT's."""

import math
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from ..errors import DatasetError, describe_problems
from ..imaging.arrays import Floats
from ..imaging.boxes import compute_bounds, to_corners
from ..imaging.zones import Coordinate
from ..paths import is_regular_file
from .labels import (
    NO_CORNERS,
    LabelledImage,
    Notify,
    build_labelled_image,
    order_corners,
    read_text,
    select_plate_classes,
)

ANNOTATIONS_FILE_NAME = "annotations.json"
_LAYOUTS = (
    ANNOTATIONS_FILE_NAME,
    "_annotations.coco.json",  # one of Roboflow's splits
    "*/_annotations.coco.json",  # all of them
    "annotations/instances_*.json",  # CVAT's subsets, and COCO's own
)
_Length = Annotated[Coordinate, Field(ge=0)]


class _Model(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Image(_Model):
    id: str
    file_name: str
    group: str | None = None
    width: int | None = None
    height: int | None = None


class _Category(_Model):
    id: str
    name: str = ""


class _Attributes(_Model):
    """CVAT's addition to the format."""

    text: str | None = None
    rotation: FiniteFloat = 0
    """Degrees clockwise about the centre of `bbox`."""


class _Annotation(_Model):
    image_id: str
    category_id: str | None = None
    bbox: tuple[Coordinate, Coordinate, _Length, _Length]
    iscrowd: bool = False
    segmentation: list[list[Coordinate]] | dict[str, Any] | None = None
    text: str | None = None
    labelled_by: str | None = None
    text_labelled_by: str | None = None
    """The value `model`, here or above, marks a label that nobody has checked."""
    attributes: _Attributes | list[Any] | None = None

    def to_plate(self, keep_order: bool) -> tuple[Floats, Floats, str | None]:
        """The annotation's `xyxy`, corners and text."""
        x, y, width, height = self.bbox
        box, corners = np.array([x, y, x + width, y + height]), NO_CORNERS
        extra = self.attributes if isinstance(self.attributes, _Attributes) else _Attributes()
        polygon = next(iter(self.segmentation), []) if isinstance(self.segmentation, list) else []
        if len(polygon) in (8, 10):
            points = np.reshape(polygon, (-1, 2))
            corners = points if keep_order and len(points) == 4 else order_corners(points)
        elif extra.rotation:
            corners = order_corners(_rotate_points(to_corners(box), extra.rotation))
            box = compute_bounds(corners)
        return box, corners, (self.text or extra.text or "").strip() or None


class _File(_Model):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def find_coco_files(directory: Path) -> list[Path]:
    """The label files of the first layout that `directory` has, if any."""
    return next(filter(None, (sorted(directory.glob(layout)) for layout in _LAYOUTS)), [])


def read_coco(source: Path, notify: Notify = lambda _: None) -> list[LabelledImage]:
    """The images that COCO labels list.

    Args:
        source: A label file, or a directory in a layout that `find_coco_files` knows. Where there
            are several splits, each is a group.

    Raises:
        DatasetError: The labels are missing or cannot be used.
    """
    paths = (
        [source]
        if is_regular_file(source)
        else find_coco_files(source) or [source / ANNOTATIONS_FILE_NAME]
    )
    if paths[0].parent.parent == source:  # `glob` passes over a split that it may not enter
        for split in sorted(source.glob("[!.]*/")):
            if not os.access(split, os.X_OK):
                notify(f"left out {split}: Permission denied")
    contents = {path: _parse_file(path) for path in paths}
    used = {name for content in contents.values() for name in _list_class_names(content)}
    classes = select_plate_classes(used, notify)
    images = [
        image
        for path, content in contents.items()
        for image in _build_images(
            path, content, classes, _get_split_name(path) if len(paths) > 1 else "all"
        )
    ]
    if not images:
        raise DatasetError(f"{paths[0]} lists no images")
    return images


def _parse_file(path: Path) -> _File:
    try:
        content = _File.model_validate_json(read_text(path))
    except ValidationError as error:
        raise DatasetError(
            f"{path} is not a COCO label file: {describe_problems(error.errors())}"
        ) from None
    ids = {image.id for image in content.images}
    if len(ids) < len(content.images):
        raise DatasetError(f"{path} gives two images the same id")
    if unknown := {label.image_id for label in content.annotations} - ids:
        raise DatasetError(f"{path} labels image {min(unknown)}, which it does not list")
    if content.annotations and all(max(label.bbox) <= 1 for label in content.annotations):
        raise DatasetError(f"{path} gives boxes as fractions of the image; COCO's are in pixels")
    return content


def _list_class_names(content: _File) -> list[str]:
    """The class name of each annotation."""
    names: dict[str | None, str] = {each.id: each.name for each in content.categories}
    return [names.get(each.category_id) or str(each.category_id) for each in content.annotations]


def _get_split_name(path: Path) -> str:
    is_cvat = path.stem.startswith("instances_")
    return path.stem.removeprefix("instances_") if is_cvat else path.parent.name


def _build_images(path: Path, content: _File, classes: set[str], group: str) -> list[LabelledImage]:
    by_image = defaultdict(list)
    for label, name in zip(content.annotations, _list_class_names(content), strict=True):
        if name in classes or label.iscrowd:
            by_image[label.image_id].append(label)
    directories = [path.parent, path.parent / "images"]
    if path.absolute().parent.name == "annotations":
        top, split = Path(os.path.normpath(path.parent / "..")), _get_split_name(path)
        directories = [top / "images" / split, top / "images", top / split, top, *directories]
    images = []
    for image in content.images:
        locations = [directory / image.file_name.replace("\\", "/") for directory in directories]
        # Our own layout defines the corners' order; labelling tools keep the order of the clicks.
        labels = [
            (each, each.to_plate(path.name == ANNOTATIONS_FILE_NAME)) for each in by_image[image.id]
        ]
        sample = build_labelled_image(
            next(filter(is_regular_file, locations), locations[0]),
            image.group or group,
            (image.width, image.height) if image.width and image.height else None,
            [plate for label, plate in labels if not label.iscrowd],
            [plate[0] for label, plate in labels if label.iscrowd],
        )
        own = [label for label, _ in labels if not label.iscrowd]
        model_boxes = any(label.labelled_by == "model" for label in own)
        model_texts = any(label.text_labelled_by == "model" for label in own)
        images.append(replace(sample, model_boxes=model_boxes, model_texts=model_texts))
    return images


def _rotate_points(points: Floats, degrees: float) -> Floats:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    centre = points.mean(axis=0)
    return (points - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre
