import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plate_locator import Locator, OptionError, Options
from plate_locator.datasets.coco import read_coco
from plate_locator.detection.planning import add_search_regions, build_plan
from plate_locator.detection.presets import PRESETS
from plate_locator.imaging.boxes import compute_areas, to_corners, to_cxcywh
from plate_locator.imaging.formats import MAX_PIXELS
from plate_locator.models.model_set import SHIPPED_MODELS
from plate_locator.options import GENERAL_PRESETS
from plate_locator.synthetic.cars import draw_car
from plate_locator.synthetic.colour_plates import DARK_ON_LIGHT, draw_colour_plate
from tests.processes import ROOT
from tests.support import SAMPLES, TWO_CARS, assert_finds

LEFT_HALF = [[(0, 0), (640, 0), (640, 720), (0, 720)]]


@pytest.fixture(scope="module")
def car():
    rng = np.random.default_rng(3)
    return draw_car(rng, draw_colour_plate(rng, "long", colours=DARK_ON_LIGHT[:1]))


def get_plate_box(placed):
    return [*placed.plate.min(axis=0), *placed.plate.max(axis=0)]


@pytest.mark.parametrize("preset", ["balanced", "thorough"])
@pytest.mark.parametrize("photo", read_coco(SAMPLES), ids=lambda image: image.path.stem)
def test_finds_each_plate_of_the_samples_once(photo, preset):
    assert_finds(Locator(preset).locate(photo.path), photo.boxes)


def test_fast_finds_near_plates(jpeg, expected):
    assert_finds(Locator(preset="fast").locate(jpeg), [p.box.xyxy for p in expected.plates])


def test_json_form(expected):
    content = json.loads(json.dumps(expected.to_dict()))
    assert content["image"] == {"width": 1280, "height": 720}
    assert content["elapsed_ms"] > 0
    first, second = content["plates"]
    assert list(first["box"]) == ["x", "y", "width", "height"]
    assert first["score"] >= second["score"]
    assert np.shape(first["corners"]) == (4, 2)


def test_same_result_from_16_threads(locator):
    paths = sorted(SAMPLES.glob("*.jpg"))
    alone = [locator.locate(path) for path in paths]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(locator.locate, paths * 8)) == alone * 8


def test_survives_pickling(locator, jpeg, expected):
    assert pickle.loads(pickle.dumps(locator)).locate(jpeg) == expected


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (9, 9), (720, 1280), (8, 30_000)])
@pytest.mark.parametrize("grey", [0, 114, 128, 255])
def test_blank_images_have_no_plates(locator, shape, grey):
    assert locator.locate(np.full(shape, grey, np.uint8)).plates == ()


@settings(max_examples=40)
@given(st.integers(0, 1279), st.integers(0, 719), st.integers(1, 700), st.integers(1, 500))
def test_any_crop_gives_boxes_inside_its_frame(locator, x, y, width, height):
    result = locator.locate(cv2.imread(str(TWO_CARS))[y : y + height, x : x + width], min_score=0)
    for plate in result.plates:
        points = np.array([plate.box.xyxy[:2], plate.box.xyxy[2:], *plate.corners])
        assert (points >= 0).all()
        assert (points <= (result.width, result.height)).all()
        assert min(plate.box.width, plate.box.height) > 0


def test_hundred_plates(locator, car):
    frame = np.full((2160, 3840, 3), 100, np.uint8)
    positions = [(200 + 380 * column, 215 * (row + 1)) for row, column in np.ndindex(10, 10)]
    boxes = [get_plate_box(car.draw_onto(frame, x, y, 250)) for x, y in positions]
    assert_finds(locator.locate(frame), boxes)


def test_plate_is_found_once_wherever_the_tiles_meet(locator, car):
    frame = np.full((2400, 7680, 3), 100, np.uint8)
    trace = locator.explain(frame)
    seam = trace.tiles[0].tile.core[2] * trace.atlas.axes[0, 0, 0]  # atlas to frame
    positions = enumerate(range(-90, 91, 45))
    boxes = [
        get_plate_box(car.draw_onto(frame, seam + shift, 470 * (row + 1), 520))
        for row, shift in positions
    ]
    assert_finds(locator.locate(frame), boxes)


@pytest.mark.parametrize("size_wh", [(1920, 1080), (3840, 2160), (1080, 1920)])
def test_60_pixel_plates_are_found_with_few_rois(locator, car, size_wh):
    frame = np.full((*size_wh[::-1], 3), 100, np.uint8)
    positions = np.linspace((125, 200), np.subtract(size_wh, (125, 2)), 5)
    boxes = [get_plate_box(car.draw_onto(frame, x, y, 235)) for x, y in positions]
    trace = locator.explain(frame)
    assert_finds(trace.result, boxes)
    finest = np.prod(size_wh) * (10 / PRESETS["balanced"].get_min_size(size_wh)) ** 2
    assert compute_areas(trace.atlas.placements).sum() < 0.5 * finest


def test_thorough_finds_plates_half_the_size(car):
    frame = np.full((720, 1280, 3), 100, np.uint8)
    box = get_plate_box(car.draw_onto(frame, 500, 400, 120))  # 1.2% of the long side
    assert_finds(Locator("thorough").locate(frame), [box])


def test_plate_that_fills_the_image(locator, car):
    left, top, right, bottom = (round(edge) for edge in get_plate_box(car))
    picture = car.sprite[top - 4 : bottom + 4, left - 4 : right + 4]
    assert_finds(locator.locate(picture), [[4, 4, right - left + 4, bottom - top + 4]])


@pytest.mark.parametrize("slope", [-0.2, 0.2])
def test_corners_follow_a_tilted_plate(locator, car, slope):
    frame = np.full((720, 1280, 3), 100, np.uint8)
    placed = car.draw_onto(frame, 600, 620, 520, slope)
    (plate,) = locator.locate(frame).plates
    own, boxs = (
        np.linalg.norm(corners - placed.plate, axis=1).mean()
        for corners in (plate.corners, to_corners(np.array(plate.box.xyxy)))
    )
    assert own < boxs / 2


def test_zones_keep_and_drop_by_centre(locator, jpeg, expected):
    left, right = sorted(expected.plates, key=lambda plate: plate.box.x)
    assert locator.locate(jpeg, include=LEFT_HALF).plates == (left,)
    assert Locator(exclude=LEFT_HALF).locate(jpeg).plates == (right,)


def test_size_range(locator, car):
    frame = np.full((720, 1280, 3), 100, np.uint8)
    small, large = (
        get_plate_box(car.draw_onto(frame, 200, 400, 270)),
        get_plate_box(car.draw_onto(frame, 850, 700, 700)),
    )
    assert_finds(locator.locate(frame, max_size=55), [small])
    assert_finds(locator.locate(frame, min_size=55), [large])


def test_min_score_only_filters(locator, jpeg, expected):
    assert locator.locate(jpeg, min_score=0.05).plates[:2] == expected.plates
    assert locator.locate(jpeg, min_score=expected.plates[1].score).plates == expected.plates
    assert locator.locate(jpeg, min_score=1).plates == ()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"preset": "quick"}, "preset"),
        ({"min_score": 70}, "min_score"),
        ({"min_score": float("nan")}, "min_score"),
        ({"minscore": 0.5}, "minscore"),
        ({"min_size": 50, "max_size": 20}, "above max_size"),
        ({"include": [[]]}, "at least 3 points"),
        ({"exclude": [[(0, 0), (5, 5), (9, 9)]]}, "no area"),
        ({"include": [[(0, 0), (1, 0), (1, 1), (0, 1)]]}, "not fractions"),
        ({"include": [[(0, 0), (90, 70), (90, 0), (0, 50)]]}, "crosses itself"),
        ({"include": [[(0, 0), (9, float("inf")), (9, 0)]]}, "include"),
        ({"include": [[(2000, 0), (2100, 0), (2100, 90)]]}, "outside the 1280x720 frame"),
        ({"rotation": 45}, "rotation.*0, 90, 180 or 270"),
        ({"plate_count": 2}, "paper only"),
        ({"preset": "paper"}, "needs plate_count"),
    ],
)
def test_invalid_options_are_rejected(locator, jpeg, options, cause):
    with pytest.raises(OptionError, match=cause):
        locator.locate(jpeg, **options)


def test_search_over_the_pixel_limit_is_rejected(locator):
    with pytest.raises(OptionError, match="raise min_size"):
        locator.locate(np.zeros((4320, 7680), np.uint8), min_size=5)


def test_trace_matches_the_real_run(locator, jpeg, expected):
    trace = locator.explain(jpeg)
    assert trace.result == expected
    first, *_, last = trace.tiles[0].iterations
    assert last.fitness.max() > first.fitness.max()
    centres = to_cxcywh(trace.candidates[trace.kept])[:, :2]
    assert np.abs(centres - [plate.box.centre for plate in expected.plates]).max() < 20


def test_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in SHIPPED_MODELS.glob("*.onnx")) < 3_000_000


def test_library_prints_nothing_stores_nothing_and_needs_no_extra(tmp_path):
    script = (
        "import sys, plate_locator\n"
        f"plate_locator.Locator().locate({str(TWO_CARS)!r})\n"
        "assert not {'torch', 'scipy', 'sklearn', 'matplotlib', 'fastapi'} & set(sys.modules)"
    )
    # onnxruntime's telemetry would leave a device id in the home directory.
    bare = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT, env=bare)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("preset", GENERAL_PRESETS)
def test_every_preset_may_search_the_largest_image(preset):
    size_wh = 17_500, MAX_PIXELS // 17_500
    expected = build_plan(Options(preset=preset), None, size_wh, 0.7)
    assert add_search_regions(
        expected, size_wh, PRESETS[preset].get_min_size(size_wh), True
    ).regions
