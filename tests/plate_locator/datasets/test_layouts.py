"""One image's labels, as each labelling tool saves them."""

import json

import numpy as np
import pytest
from PIL import Image

from plate_locator import DatasetError, encode
from plate_locator.datasets.layouts import read_labels

PICTURE = encode(np.zeros((200, 400), np.uint8))
BOX, CORNERS = [100, 50, 200, 90], [[100, 50], [200, 60], [200, 90], [100, 80]]
YOLO_BOX = "0.375 0.35 0.25 0.2"


def make_coco(*others, size=(400, 200), **plate):
    plate = {"image_id": 0, "category_id": 1, "bbox": [100, 50, 100, 40]} | plate
    names = ["license-plates", "License_Plate", "car"]
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
            "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
            "annotations": [plate, *others],
        }
    )


def read_dataset(directory, files, given="", notify=print):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if content else PICTURE)
    return read_labels(directory / given, notify)


@pytest.mark.parametrize(
    ("labels", "picture", "given"),
    [
        ("annotations.json", "a.jpg", ""),
        ("valid/_annotations.coco.json", "valid/a.jpg", ""),
        ("valid/_annotations.coco.json", "valid/a.jpg", "valid"),
        ("annotations/instances_default.json", "images/a.jpg", ""),
        ("annotations/instances_Test.json", "images/Test/a.jpg", ""),
        ("annotations/instances_val.json", "val/a.jpg", "annotations/instances_val.json"),
        ("labels/val/a.txt", "images/val/a.jpg", ""),
        ("labels/val/a.txt", "images/val/a.jpg", "images/val"),
        ("valid/labels/a.txt", "valid/images/a.jpg", "valid"),
        ("obj_train_data/a.txt", "obj_train_data/a.jpg", ""),
    ],
)
def test_layouts(tmp_path, labels, picture, given):
    content = make_coco() if labels.endswith("json") else f"\ufeff0 {YOLO_BOX}\r\n\r\n"
    (image,) = read_dataset(tmp_path, {labels: content, picture: None}, given)
    assert image.path == tmp_path / picture
    assert image.boxes.tolist() == [BOX]
    assert (image.texts, image.size_wh) == ((None,), (400, 200))


def test_splits_are_groups(tmp_path):
    files = {f"{split}/_annotations.coco.json": make_coco() for split in ("test", "valid")}
    assert [image.group for image in read_dataset(tmp_path, files)] == ["test", "valid"]


def test_yolo_image_without_labels_is_empty_unless_its_directory_has_none(tmp_path):
    files = dict.fromkeys(["images/val/a.jpg", "images/val/b.jpg", "runs/curve.jpg"])
    images = read_dataset(
        tmp_path, files | {"labels/val/a.txt": f"0 {YOLO_BOX}"}, "", (notes := []).append
    )
    assert [(image.group, len(image.boxes)) for image in images] == [("val", 1), ("val", 0)]
    assert "runs" in notes[0]


@pytest.mark.parametrize(
    "files",
    [
        {
            "annotations.json": make_coco(
                {"image_id": 0, "category_id": 2, "bbox": [0, 0, 300, 150]}
            )
        },
        {"data.yaml": "nc: 2\nnames: ['car', 'number plate']"},
        {"data.yaml": "names:\n  0: car\n  1: LP"},
        {"obj.names": "car\nlicence\n"},
    ],
)
def test_other_classes_are_skipped_and_reported(tmp_path, files):
    yolo = {"a.jpg": None, "a.txt": f"0 .5 .5 .9 .9\n1 {YOLO_BOX}"}
    (image,) = read_dataset(tmp_path, yolo | files, "", (notes := []).append)
    assert image.boxes.tolist() == [BOX]
    assert "left out: 'car'" in notes[0]


@pytest.mark.parametrize(
    "files",
    [
        {"_annotations.coco.json": make_coco(segmentation=[np.ravel(CORNERS[::-1]).tolist()])},
        {"_annotations.coco.json": make_coco(segmentation=[np.ravel(CORNERS * 2)[4:14].tolist()])},
        {"a.txt": "0 .5 .45 .25 .4 .25 .25 .5 .3"},
    ],
)
def test_polygon_corners_are_ordered_from_any_start(tmp_path, files):
    (image,) = read_dataset(tmp_path, files | {"a.jpg": None})
    assert (image.boxes.tolist(), image.corners.tolist()) == ([BOX], [CORNERS])


def test_yaml_file_of_any_name_gives_the_classes(tmp_path):
    files = {"a.jpg": None, "a.txt": f"0 .5 .5 .9 .9\n1 {YOLO_BOX}", "site.yml": "names: [no, LP]"}
    assert read_dataset(tmp_path, files, "site.yml")[0].boxes.tolist() == [BOX]


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tiff", ".jpg"])
@pytest.mark.parametrize(("orientation", "size_wh"), [(None, (400, 200)), (6, (200, 400))])
def test_yolo_labels_are_for_the_upright_image(tmp_path, suffix, orientation, size_wh):
    exif = Image.Exif()
    exif.update({0x0112: orientation} if orientation else {})
    Image.new("L", (400, 200)).save(tmp_path / f"a{suffix}", **({"exif": exif} if exif else {}))
    assert read_dataset(tmp_path, {"a.txt": f"0 {YOLO_BOX}"})[0].size_wh == size_wh


def test_key_points_are_not_parsed_as_a_polygon(tmp_path):
    files = {"a.jpg": None, "a.txt": f"0 {YOLO_BOX}" + " .3" * 8, "data.yaml": "kpt_shape: [4, 2]"}
    assert read_dataset(tmp_path, files, "data.yaml")[0].boxes.tolist() == [BOX]


def test_cvat_rotation_gives_corners(tmp_path):
    (image,) = read_dataset(tmp_path, {"annotations.json": make_coco(attributes={"rotation": 30})})
    top_left, top_right = image.corners[0, :2]
    assert top_right - top_left == pytest.approx([86.6, 50], abs=0.1)
    assert image.boxes[0] == pytest.approx([96.7, 27.7, 203.3, 112.3], abs=0.1)


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ({"text": "B-MW 12"}, "B-MW 12"),
        ({"attributes": {"occluded": False, "text": 4711}}, "4711"),
        ({"attributes": {"text": ""}}, None),
    ],
)
def test_texts(tmp_path, label, text):
    assert read_dataset(tmp_path, {"annotations.json": make_coco(**label)})[0].texts == (text,)


@pytest.mark.parametrize(
    ("labelled", "actual", "cause"),
    [
        ((400, 200), (800, 400), "is 800x400, but its labels are for an image of size 400x200"),
        ((400, 200), (200, 400), "EXIF"),
        ((None, None), (80, 40), "outside"),
    ],
)
def test_labels_for_another_size(tmp_path, labelled, actual, cause):
    (image,) = read_dataset(tmp_path, {"annotations.json": make_coco(size=labelled)})
    image.check_size((400, 200))
    with pytest.raises(DatasetError, match=cause):
        image.check_size(actual)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no labelled images"),
        ({"a.txt": "\n0 150 70 100 40"}, "line 2.*fractions"),
        ({"a.txt": "0 0,3 0,3 0,2 0,2"}, "line 1.*0,3"),
        ({"a.txt": "0 .5 .5"}, "expected a class"),
        ({"a.txt": "0 .5 .5 -.05 .1"}, "negative"),
        ({"annotations.json": make_coco(bbox=[1e39, 2, 30, 10])}, "bbox"),
        ({"a.txt": "0 nan .5 .1 .1"}, "fractions"),
        ({"a.txt": f"0 {YOLO_BOX}", "data.yaml": "names: [a"}, "not YAML"),
        ({"annotations.json": make_coco(bbox=[0.1, 0.2, 0.3, 0.1])}, "in pixels"),
    ],
)
def test_invalid_labels_name_the_cause(tmp_path, files, cause):
    with pytest.raises(DatasetError, match=cause):
        read_dataset(tmp_path, files | {"a.jpg": None})
