from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image

from plate_locator import Box, Locator, OptionError, Plate, Profile, Redactor, Result, cover, encode
from plate_locator.datasets.coco import read_coco
from plate_locator.detection.verifier import Detections
from plate_locator.imaging.boxes import compute_bounds, to_corners
from plate_locator.imaging.pyramid import Pyramid
from plate_locator.imaging.rotation import rotate_image
from plate_locator.options import GENERAL_PRESETS
from plate_locator.redaction.candidates import compute_consensus_scores, is_legible
from plate_locator.redaction.detector import Effort, RedactionDetector
from plate_locator.redaction.mask_settings import STYLES, MaskSettings
from tests.support import SAMPLES, TWO_CARS

LEFT = [(0, 0), (640, 0), (640, 720), (0, 720)]


def crop_box(pixels, box):
    left, top, right, bottom = map(int, box.xyxy if isinstance(box, Box) else box)
    return pixels[top:bottom, left:right]


def list_masked(pixels, result):
    """Of a result's plates from left to right, which are flat grey."""
    plates = sorted(result.plates, key=lambda plate: plate.box.x)
    return [bool((crop_box(pixels, plate.box) == 96).all()) for plate in plates]


@pytest.mark.parametrize("photo", read_coco(SAMPLES), ids=lambda image: image.path.stem)
def test_every_plate_is_fully_masked(locator, photo):
    pixels, _ = locator.redact(photo.path)
    assert pixels.std() > 5
    for box in photo.boxes:
        assert np.ptp(crop_box(pixels, box + (-2, -2, 2, 2))) == 0
    for preset in GENERAL_PRESETS:
        assert all(list_masked(pixels, locator.locate(photo.path, preset=preset)))


@pytest.mark.parametrize("degrees", [45, 90, 135, 200])
def test_plates_are_masked_at_any_angle(locator, bgr, expected, degrees):
    pixels, back = rotate_image(bgr, degrees)
    upright = cv2.warpAffine(locator.redact(pixels)[0], back, bgr.shape[1::-1])
    assert list_masked(upright, expected) == [True, True]


def test_output_check_masks_a_missed_plate(locator, bgr, expected, monkeypatch):
    run = RedactionDetector.detect_plates

    def miss_first_pass(detector, picture, effort, *more):
        blind = effort is Effort.PHOTO
        return Result(*picture.size_wh, ()) if blind else run(detector, picture, effort, *more)

    monkeypatch.setattr(RedactionDetector, "detect_plates", miss_first_pass)
    assert list_masked(locator.redact(bgr)[0], expected) == [True, True]
    data = Redactor(locator).file(encode(bgr, ".png")).data
    assert list_masked(cv2.imdecode(np.frombuffer(data, np.uint8), 1), expected) == [True, True]


@pytest.mark.parametrize("size_wh", [(1, 1), (64, 16), (300, 100), (640, 480), (390, 844)])
@pytest.mark.parametrize("shades", [(0, 0), (255, 255), (128, 128), (40, 220)])
def test_uniform_images_are_unchanged(locator, size_wh, shades):
    flat = np.linspace(*shades, size_wh[0]).astype(np.uint8)[None, :, None]
    flat = np.tile(flat, (size_wh[1], 1, 3))
    for options in ({}, {"min_score": 0}):
        pixels, result = locator.redact(flat, **options)
        assert not result.plates
        assert (pixels == flat).all()


@pytest.mark.parametrize(
    ("text", "is_a_registration"),
    [("KT58BXN", True), ("WELCOME", False), ("HOTEL", False), ("ASPIRIN25", False)],
)
def test_word_counts_as_a_plate_only_where_one_is_likely(locator, text, is_a_registration):
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 2, 4)
    sign = np.full((height + 30, width + 30), 235, np.uint8)
    cv2.putText(sign, text, (15, height + 10), cv2.FONT_HERSHEY_SIMPLEX, 2, 20, 4)
    corners = to_corners(np.array([0.0, 0, *sign.shape[::-1]]))
    reads = partial(is_legible, locator.models.recognizer, Pyramid(sign), corners)
    assert (reads(is_likely=False), reads(is_likely=True)) == (is_a_registration, True)


def test_legible_plate_fragment_counts_without_a_full_text(locator):
    sign = np.full((75, 420), 235, np.uint8)
    cv2.putText(sign, "KT5834BXN", (15, 58), cv2.FONT_HERSHEY_SIMPLEX, 2, 20, 4)
    recognizer, pyramid = locator.models.recognizer, Pyramid(sign)
    pieces = [to_corners(np.array([0.0, 0, end, 75])) for end in range(180, 330, 3)]
    refused = [each for each in pieces if recognizer.run_pass(pyramid, each).confidence < 0.1]
    counted = [each for each in refused if is_legible(recognizer, pyramid, each, is_likely=False)]
    assert len(counted) > len(refused) / 3 > 1


def test_weak_candidate_keeps_its_score_only_if_another_pass_detects_it():
    here, there = to_corners(np.array([[0.0, 0, 40, 10], [100, 0, 140, 10]]))
    found = Detections(np.array([0.4, 0.4]), np.array([here, there]))
    nothing = Detections(np.empty(0), np.empty((0, 4, 2)))
    assert compute_consensus_scores(found, []).tolist() == [0.4, 0.4]
    for score, expected in ((0.9, 0.4), (0.2, 0.3)):
        others = [nothing, Detections(np.array([score]), here[None] + 1)]
        assert compute_consensus_scores(found, others) == pytest.approx([expected, 0.2])


def test_tiny_plate_gets_a_wider_margin():
    boxes = np.array([[100.0, 100, 116, 104], [300, 300, 500, 350]])
    reach = boxes - MaskSettings().add_margin(boxes, (1000, 1000))
    assert reach[:, :2] == pytest.approx(np.array([[5, 5], [41, 21]]))
    assert (boxes - MaskSettings(margin=0).add_margin(boxes, (1000, 1000))).max() == 1


@pytest.mark.parametrize("preset", GENERAL_PRESETS)
def test_mask_is_not_located_as_a_plate(locator, preset):
    for image in read_coco(SAMPLES):
        result = locator.locate(image.path)
        pixels = cover(image.path, result, margin=0.05)
        found = locator.locate(encode(pixels), preset=preset, min_score=0.3)
        assert not any(list_masked(pixels, found))


def test_image_that_is_one_plate_is_masked(locator, bgr, expected):
    for plate in expected.plates:
        crop = crop_box(bgr, plate.box)
        assert locator.read(crop).text
        assert np.ptp(locator.redact(crop)[0]) == 0


def test_profile_never_narrows_the_search(locator, bgr, expected):
    lane = {"region": {"x": 0, "y": 0, "width": 200, "height": 200}, "min_size": 20, "max_size": 90}
    frame = {"width": 1280, "height": 720}
    for more in ({"lanes": [lane]}, {"include": [LEFT]}, {"exclude": [LEFT]}):
        more |= {"preset": "fast", "min_score": 0.999}
        profile = Profile.model_validate({"version": 2, "frame": frame, **more})
        assert len(locator.locate(bgr, profile=profile).plates) < 2
        assert list_masked(locator.redact(bgr, profile=profile)[0], expected) == [True, True]


def test_explicit_options_restrict_detection(bgr, expected):
    assert list_masked(Locator(exclude=[LEFT]).redact(bgr)[0], expected) == [False, True]
    assert not Locator("fast").redact(bgr, min_score=1)[1].plates
    assert Locator("paper").redact(bgr, plate_count=1, plate_size=(160, 36))[1].plates


@pytest.mark.parametrize("style", STYLES)
def test_regions_are_added_and_protected_by_hand(locator, bgr, expected, style):
    triangle = [(20, 300), (200, 300), (20, 480)]
    marked = bgr.copy()
    marked[320:360, 30:70] = (0, 0, 255)
    pixels, _ = locator.redact(marked, style=style, add=[triangle], protect=[LEFT])
    assert (
        pixels[:, :640]
        == cover(bgr, expected, style=style, add=[triangle], protect=[LEFT])[:, :640]
    ).all()
    assert (pixels[490:, :640] == bgr[490:, :640]).all()
    assert (pixels[470:480, 190:200] == bgr[470:480, 190:200]).all()
    assert [
        plate.box.x < 640 for plate in locator.locate(pixels, read=True).plates if plate.text
    ] == [True]


@pytest.mark.parametrize("style", STYLES)
def test_no_pixel_depends_on_masked_content(bgr, style):
    boxes = [(300, 300, 420, 330), (440, 310, 560, 345), (1200, 690, 1280, 720)]
    plates = [
        Plate(Box(a, b, c - a, d - b), 1, tuple(map(tuple, to_corners(np.array([a, b, c, d])))))
        for a, b, c, d in boxes
    ]
    other, result = bgr.copy(), Result(1280, 720, tuple(plates))
    for plate in plates:
        crop_box(other, compute_bounds(np.array(plate.corners)))[...] ^= 255
    assert (cover(bgr, result, 0, style=style) == cover(other, result, 0, style=style)).all()


def test_blur_is_soft_and_the_recognizer_fails_on_it(locator, bgr, expected):
    pixels, _ = locator.redact(bgr, style="blur")
    for plate in expected.plates:
        around = np.add(plate.box.xyxy, (-8, -8, 8, 8))
        assert locator.read(crop_box(bgr, around)).text
        assert locator.read(crop_box(pixels, around)).text is None
        patch = crop_box(pixels, plate.box).astype(int)
        assert np.ptp(patch) > 5 > np.abs(np.diff(patch, axis=1)).max()


def test_transparent_pixels_stay_hidden_in_an_array(locator, bgr, expected):
    bgra = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)
    bgra[:, :640, 3] = 0
    image = Image.fromarray(bgra[..., [2, 1, 0, 3]])
    for source in (bgra, bgra.astype(np.uint16) * 257, image, encode(bgra, ".png")):
        pixels, _ = locator.redact(source)
        assert pixels[:, :600].min() == cover(source, expected)[:400, :640].min() == 255
        assert list_masked(pixels, expected) == [False, True]


def test_result_from_another_image_is_rejected(bgr, expected):
    with pytest.raises(OptionError, match=r"1280x720.*640x360"):
        cover(bgr[::2, ::2], expected)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"margin": -1}, "margin"),
        ({"margin": float("nan")}, "margin"),
        ({"style": "pixelate"}, "style"),
        ({"add": [[(0, 0), (9, 9)]]}, "3 points"),
        ({"protect": [[(2000, 0), (2100, 0), (2100, 90)]]}, "outside"),
    ],
)
def test_invalid_mask_settings_are_rejected(expected, given, cause):
    with pytest.raises(OptionError, match=cause):
        cover(TWO_CARS, expected, **given)
