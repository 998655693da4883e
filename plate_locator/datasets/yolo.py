"""Reads YOLO labels: a text file for each image, in fractions of its width and height."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from ..errors import DatasetError, ImageError, describe_problems
from ..imaging.arrays import Floats
from ..imaging.boxes import compute_bounds
from ..imaging.decoding import read_upright_size
from ..imaging.formats import SUFFIXES
from ..paths import is_directory, is_regular_file
from .labels import (
    LabelledImage,
    Notify,
    build_labelled_image,
    order_corners,
    read_text,
    select_plate_classes,
)

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_FILES = ("data.yaml", "dataset.yaml", "obj.names", "classes.txt", "labels/classes.txt")
_MAX_YAML_LENGTH = 100_000  # characters; PyYAML takes seconds for a megabyte
_OVERHANG = 0.1  # of the image; labelling tools let a polygon extend slightly past its edge


class _Description(BaseModel):
    """What matters here of Ultralytics' `data.yaml`."""

    names: dict[int, str] | list[str] = []
    kpt_shape: list[int] | str = ""
    """If a list, key points follow each box."""

    def get_class_name(self, number: int) -> str:
        names = self.names if isinstance(self.names, dict) else dict(enumerate(self.names))
        return names.get(number, str(number))


@dataclass(frozen=True)
class _Label:
    name: str
    outline: Floats
    """(points, 2): a polygon, or a box's top left and bottom right."""


def read_yolo(source: Path, notify: Notify = lambda _: None) -> list[LabelledImage]:
    """The images below a directory, or beside a YAML file, if there are any with YOLO labels.

    An image's labels lie beside it, or at its path with `images` changed to `labels`. One with no
    label file has no plate. Where there are several directories of images, each is a group.

    Raises:
        DatasetError: A label file or an image cannot be used.
    """
    directory = source.parent if is_regular_file(source) else source
    names_file = source if is_regular_file(source) else _find_names_file(directory)
    description = _read_description(names_file) if names_file else _Description()
    labels: dict[Path, list[_Label]] = {}
    unlabelled = []
    for location, image_paths in _walk_images(directory, notify):
        labels_directory = _get_labels_directory(location)
        files = {
            image_path: _find_label_file(image_path, labels_directory) for image_path in image_paths
        }
        if any(files.values()) or (labels_directory and is_directory(labels_directory)):
            labels |= {
                path: _parse_label_file(file, description) if file else []
                for path, file in files.items()
            }
        else:
            unlabelled.append(location)
    for location in unlabelled if labels else ():
        notify(f"left out {location}, where no image has labels")
    classes = select_plate_classes(
        {label.name for each in labels.values() for label in each}, notify
    )

    images = []
    for path, each in labels.items():
        try:
            size_wh = read_upright_size(path)
        except ImageError as error:
            raise DatasetError(f"{path}: {error}") from None
        polygons = [label.outline * size_wh for label in each if label.name in classes]
        plates = [(compute_bounds(points), order_corners(points), None) for points in polygons]
        group = "/".join(
            part for part in path.relative_to(directory).parts[:-1] if part != "images"
        )
        images.append(build_labelled_image(path, group or "all", size_wh, plates))
    return images


def _walk_images(directory: Path, notify: Notify) -> Iterator[tuple[Path, list[Path]]]:
    def report_error(error: OSError) -> None:
        notify(f"left out {error.filename}: {error.strerror}")

    seen = set()
    # `images` is often a link.
    for location, directories, names in directory.walk(on_error=report_error, follow_symlinks=True):
        if (real := location.resolve()) in seen:
            directories.clear()
            continue
        seen.add(real)
        directories[:] = sorted(name for name in directories if not name.startswith("."))
        paths = [location / name for name in sorted(names) if not name.startswith(".")]
        if image_paths := [path for path in paths if path.suffix.lower() in SUFFIXES]:
            yield location, image_paths


def _get_labels_directory(image_paths: Path) -> Path | None:
    parts = list(image_paths.absolute().parts)
    if "images" not in parts:
        return None
    parts[-1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _find_label_file(image_path: Path, labels_directory: Path | None) -> Path | None:
    directories = filter(None, (labels_directory, image_path.parent))
    return next(
        filter(is_regular_file, (each / f"{image_path.stem}.txt" for each in directories)), None
    )


def _find_names_file(directory: Path) -> Path | None:
    """In the directory, or at the data set's top, which is up to two above `valid/images`."""
    locations = [directory, *directory.absolute().parents[:2], *sorted(directory.glob("*/"))]
    usual = (location / name for location in locations for name in _NAME_FILES)
    return next(filter(os.path.isfile, usual), None)


def _read_description(path: Path) -> _Description:
    text = read_text(path)
    if path.suffix.lower() not in YAML_SUFFIXES:
        return _Description(names=[line.strip() for line in text.splitlines()])
    if len(text) > _MAX_YAML_LENGTH:
        raise DatasetError(f"{path} is over {_MAX_YAML_LENGTH // 1000} kB: not a YOLO data set's")
    import yaml  # type: ignore[import-untyped,unused-ignore]

    try:
        # This loader leaves every value as text, so a class may be named `no` or `1`.
        return _Description.model_validate(yaml.load(text, yaml.BaseLoader) or {})
    except ValidationError as error:
        raise DatasetError(
            f"{path} is not a YOLO data set's: {describe_problems(error.errors())}"
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise DatasetError(f"{path} is not YAML: {' '.join(str(error).split())}") from None


def _parse_label_file(path: Path, description: _Description) -> list[_Label]:
    labels = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if values := [float(word) for word in line.split()]:
                labels.append(_parse_label(values, description))
        except ValueError as error:
            raise DatasetError(f"{path}, line {number}, is not a YOLO label: {error}") from None
    return labels


def _parse_label(values: list[float], description: _Description) -> _Label:
    class_number, *numbers = values
    if class_number < 0 or not class_number.is_integer():
        raise ValueError("it must start with the number of a class")
    has_key_points = isinstance(description.kpt_shape, list)
    is_box = len(numbers) in (4, 5) or (len(numbers) > 5 and has_key_points)
    if is_box:  # a fifth number is a track's id or a score
        numbers = numbers[:4]
    elif len(numbers) < 6 or len(numbers) % 2:
        raise ValueError("expected a class, and then a box's centre and size, or a polygon")
    if not all(-_OVERHANG <= each <= 1 + _OVERHANG for each in numbers):
        raise ValueError("coordinates must be fractions of the image, from 0 to 1")
    points = np.reshape(numbers, (-1, 2))
    if is_box:
        centre, sides = points
        if sides.min() < 0:
            raise ValueError("a box's width and height cannot be negative")
        points = np.array([centre - sides / 2, centre + sides / 2])
    return _Label(description.get_class_name(int(class_number)), points)
