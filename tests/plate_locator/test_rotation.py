"""Plates at an angle: found, outlined from their text's top left, and so read."""

import cv2
import numpy as np
import pytest

from plate_locator import Locator, Profile
from plate_locator.datasets.coco import read_coco
from plate_locator.guard import locate_frame
from plate_locator.imaging.boxes import compute_bounds
from tests.support import SAMPLES, TWO_CARS, run_cli

SIDE = 1500


def rotate_sample(degrees):
    """The sample of two cars rotated clockwise, and the corners of its plates."""
    matrix = cv2.getRotationMatrix2D((640, 360), -degrees, 1)
    matrix[:, 2] += (SIDE / 2 - 640, SIDE / 2 - 360)
    (labels,) = (image for image in read_coco(SAMPLES) if image.path == TWO_CARS)
    frame = cv2.warpAffine(cv2.imread(str(TWO_CARS)), matrix, (SIDE, SIDE))
    return frame, labels.corners @ matrix[:, :2].T + matrix[:, 2]


@pytest.fixture(scope="module")
def texts(locator):
    found = {plate.text for plate in locator.locate(TWO_CARS, read=True).plates}
    assert len(found - {None}) == 2
    return found


def assert_corners_match(result, corners, texts):
    assert len(result.plates) == 2
    for plate in result.plates:
        assert np.linalg.norm(corners - plate.corners, axis=2).max(axis=1).min() < 12
        assert plate.box.xyxy == tuple(compute_bounds(np.array(plate.corners)))
    assert {plate.text for plate in result.plates} == texts


@pytest.mark.parametrize("degrees", [0, -50, -30, 30, 50, 180])
def test_default_settings(locator, texts, degrees):
    frame, corners = rotate_sample(degrees)
    assert_corners_match(locator.locate(frame, read=True), corners, texts)


@pytest.mark.parametrize("degrees", [0, 45, 70, 90, 135, 200, 270, 300])
def test_thorough_takes_any_angle(texts, degrees):
    frame, corners = rotate_sample(degrees)
    assert_corners_match(Locator("thorough", read=True).locate(frame), corners, texts)


@pytest.mark.parametrize("rotation", [90, 180, 270, -90])
def test_rotation_comes_from_profile_or_option(locator, texts, rotation):
    frame, corners = rotate_sample(rotation + 15)
    lane = {"region": {"x": 100, "y": 100, "width": 1300, "height": 1300}}
    profile = Profile(
        version=2,
        frame={"width": SIDE, "height": SIDE},
        rotation=rotation,
        lanes=[lane | {"min_size": 50, "max_size": 150}],
    )
    profile = Profile.parse(profile.to_json().encode())
    assert_corners_match(locator.locate(frame, profile=profile, read=True), corners, texts)
    assert_corners_match(locator.locate(frame, rotation=rotation, read=True), corners, texts)
    assert_corners_match(locate_frame(locator, frame[:, :1400], profile, read=True), corners, texts)


def test_command_line_takes_a_rotation(tmp_path, texts):
    cv2.imwrite(str(path := tmp_path / "side.jpg"), rotate_sample(270)[0])
    output = run_cli("locate", path, "--rotation", "270", "--read").stdout
    assert all(text in output for text in texts)
