"""Reads a data set in whichever layout it has."""

from pathlib import Path

from ..errors import DatasetError
from ..paths import is_regular_file, path_exists
from .coco import find_coco_files, read_coco
from .labels import LabelledImage, Notify
from .yolo import YAML_SUFFIXES, read_yolo


def read_labels(source: Path, notify: Notify = lambda _: None) -> list[LabelledImage]:
    """The labelled images of a COCO or YOLO data set.

    Args:
        source: Its directory, a COCO label file, or YOLO's `data.yaml`.
        notify: Is told of classes and directories that are left out.

    Raises:
        DatasetError: There are no labels, or they cannot be used.
    """
    try:
        if not path_exists(source):
            raise DatasetError(f"no such directory or label file: {source}")
        is_file = is_regular_file(source)
        is_coco = source.suffix.lower() not in YAML_SUFFIXES if is_file else find_coco_files(source)
        if is_coco:
            return read_coco(source, notify)
        if images := read_yolo(source, notify):
            return images
    except OSError as error:
        raise DatasetError(f"cannot read {error.filename}: {error.strerror}") from None
    raise DatasetError(
        f"{source} holds no labelled images: expected COCO's annotations.json, "
        "_annotations.coco.json or annotations/instances_*.json, or YOLO's images and labels"
    )
