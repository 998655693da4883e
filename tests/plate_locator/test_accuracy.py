"""Floors on real images, which are not part of the project."""

import json

import numpy as np
import pytest

from plate_locator.datasets.coco import read_coco
from tests.measures.cars import load_single_cars
from tests.measures.conditions import CONDITIONS, evaluate_condition
from tests.measures.corner_metrics import compute_corner_metrics
from tests.support import PHOTOS, run_cli, skip_unless

pytestmark = pytest.mark.slow


def get_dataset_directory(name):
    skip_unless((PHOTOS / name).is_dir(), f"the photographs in ../shared/plates/{name}")
    return PHOTOS / name


def evaluate_dataset(name, *options):
    return json.loads(run_cli("evaluate", get_dataset_directory(name), "--json", *options).stdout)


@pytest.fixture(scope="module")
def default():
    return evaluate_dataset("val")


@pytest.mark.parametrize(("figure", "floor"), [("ap50", 94), ("recall", 91.5), ("precision", 90.5)])
def test_default_settings(default, figure, floor):
    assert default[figure] >= floor


def test_false_positives(default):
    assert default["groups"]["empty"]["photos"] == 100
    assert default["alarms"] <= 4


def test_fast_preset_accuracy():
    assert evaluate_dataset("val", "--preset", "fast")["ap50"] >= 88


def test_hard_kinds_and_other_print():
    metrics = evaluate_dataset("hard")
    assert metrics["recall"] >= 83
    assert metrics["groups"]["print"]["alarms"] <= 12


def test_corners_and_boxes_match_labels(locator):
    images = [
        each for each in read_coco(get_dataset_directory("val")) if not np.isnan(each.corners).all()
    ]
    fit = compute_corner_metrics([(image, locator.locate(image.path)) for image in images])
    assert fit.plates >= 100
    assert min(fit.outlines_right, fit.boxes_right) >= 88
    assert 0.94 <= fit.height_ratio <= 1.06


@pytest.fixture(scope="module")
def cars():
    return load_single_cars(get_dataset_directory("val"))[::4]


@pytest.mark.parametrize("name", CONDITIONS)
def test_rotated_and_degraded_images(locator, cars, name):
    found, upright = np.mean(
        [evaluate_condition(locator, name, *each) for each in enumerate(cars)], axis=0
    )
    assert found >= {"rain and haze": 0.72}.get(name, 0.8)
    assert upright >= 0.65
