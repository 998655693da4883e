"""Floors on real plates, which are not part of the project."""

import numpy as np
import pytest

from plate_locator.datasets.coco import read_coco
from plate_locator.reading.alphabet import fold
from tests.measures.reading import (
    compute_accuracy,
    count_at_frame_edge,
    count_occluded_texts,
    count_with_text,
    read_in_region,
    read_labelled_crops,
)
from tests.support import PHOTOS, skip_unless

CROPS = PHOTOS.parent / "readings" / "val"
pytestmark = pytest.mark.slow
FLOORS = {
    "mean": 93, "algeria": 93.5, "argentina": 95, "chile": 94, "china": 95.5, "czechia": 97,
    "europe": 93.5, "india": 79.5, "indonesia": 83, "two-rows": 88, "uzbekistan": 87.5,
    "vietnam": 96.5,
}  # fmt: skip


@pytest.fixture(scope="module")
def labelled():
    skip_unless(CROPS.is_dir(), "the validation plates in ../shared/readings/val")
    return read_labelled_crops(CROPS)


@pytest.fixture(scope="module")
def readings(locator, labelled):
    return [locator.read(crop.pixels) for crop in labelled]


@pytest.mark.parametrize("group", FLOORS)
def test_folded_accuracy(labelled, readings, group):
    assert compute_accuracy(labelled, [each.text for each in readings])[group] >= FLOORS[group]


def test_exact_with_the_region_given(locator, labelled):
    texts = [read_in_region(locator, crop).text for crop in labelled]
    assert compute_accuracy(labelled, texts, str)["mean"] >= 92.5


def test_confident_readings_are_correct_and_most_are_confident(labelled, readings):
    pairs = zip(labelled, readings, strict=True)
    confident = [
        fold(crop.text) == fold(each.text) for crop, each in pairs if each.text_score >= 0.9
    ]
    assert np.mean(confident) >= 0.975
    assert len(confident) >= 0.84 * len(labelled)


def test_bengali_plates_get_no_text(locator):
    skip_unless((PHOTOS / "hard").is_dir(), "the photographs in ../shared/plates/hard")
    images = [image for image in read_coco(PHOTOS / "hard") if image.group == "bangla"]
    located, cropped, plates = count_with_text(locator, images)
    assert max(located, cropped) <= plates / 10 >= 5


def test_occluded_plate_rarely_gets_a_confident_text(locator):
    skip_unless((PHOTOS / "val").is_dir(), "the photographs in ../shared/plates/val")
    _, confident, plates = count_occluded_texts(locator, read_coco(PHOTOS / "val"))
    assert confident <= plates / 8 >= 25


def test_plates_near_the_frame_edge_are_read_and_cut_ones_are_not(locator):
    skip_unless((PHOTOS / "val").is_dir(), "the photographs in ../shared/plates/val")
    images = read_coco(PHOTOS / "val")[::3]
    same_count, _, _, near_count = count_at_frame_edge(locator, images, is_cut=False)
    _, wrong_count, _, cut_count = count_at_frame_edge(locator, images, is_cut=True)
    assert same_count >= 0.8 * near_count >= 300
    assert wrong_count <= 0.015 * cut_count
