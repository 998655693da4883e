import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from plate_locator import DatasetError
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.labels import NO_CORNERS, build_labelled_image
from plate_locator.training.splitting import Identity, compute_identities, split_dataset
from tests.support import SAMPLES, TWO_CARS


def make_dataset(vehicles_by_image):
    """Each vehicle's number is its text and its key, and all descriptors differ."""
    images = [
        build_labelled_image(
            SAMPLES / f"{n}.jpg", "all", None, [(np.arange(4) + v, NO_CORNERS, str(v)) for v in own]
        )
        for n, own in enumerate(vehicles_by_image)
    ]
    known = [[Identity(frozenset([str(v)]), np.zeros(1)) for v in own] for own in vehicles_by_image]
    return images, known


def list_vehicles(images):
    return {text for image in images for text in image.texts}


@pytest.mark.parametrize("seed", range(5))
def test_no_vehicle_is_in_both_splits_even_beside_a_parked_one(seed):
    images, known = make_dataset([[n // 3, 99] for n in range(60)] + [[]] * 10)
    split = split_dataset(images, known, seed)
    learnt, validation = list_vehicles(split.training), list_vehicles(split.validation)
    assert (len(learnt | validation), learnt & validation) == (21, set())
    assert 4 <= len(validation) <= 9
    assert all(
        len(each.boxes) + len(each.ignored) in (0, 2) for each in split.training + split.validation
    )
    assert sum(not len(each.boxes) for each in split.validation) == 2
    assert sum(not len(each.boxes) for each in split.training) == 8


def test_images_of_one_vehicle_are_rejected():
    with pytest.raises(DatasetError, match="too few different vehicles"):
        split_dataset(*make_dataset([[1]] * 30), 0)


def test_vehicle_is_identified_by_text_descriptor_or_file(tmp_path, locator):
    image = next(each for each in read_coco(SAMPLES) if each.path == TWO_CARS)
    first, second = compute_identities(image, locator.models.recognizer)
    assert not first.keys & second.keys
    assert first.descriptor @ second.descriptor < 0.5

    misread = replace(image, texts=("X" + image.texts[0][1:], None))
    again = compute_identities(misread, locator.models.recognizer)
    assert again[0].keys & first.keys
    assert again[1].keys & second.keys  # it has no label, and is read

    cv2.imwrite(str(tmp_path / "dim.jpg"), cv2.blur(cv2.imread(str(TWO_CARS)), (2, 2)) // 3)
    dim = replace(image, path=tmp_path / "dim.jpg", corners=image.corners + 0.5)
    assert compute_identities(dim, locator.models.recognizer)[0].descriptor @ first.descriptor > 0.8

    copy = replace(image, path=tmp_path / "a_jpg.rf.12.jpg")
    shutil.copy(TWO_CARS, copy.path)
    assert all(
        "file a_jpg" in each.keys for each in compute_identities(copy, locator.models.recognizer)
    )
