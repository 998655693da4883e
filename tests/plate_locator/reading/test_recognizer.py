import pickle
from dataclasses import replace
from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from plate_locator import Locator, OptionError, Picture, Reading, Result, encode
from plate_locator.datasets.coco import read_coco
from plate_locator.imaging.boxes import to_corners
from plate_locator.imaging.pyramid import Pyramid
from plate_locator.inference.network import load_network
from plate_locator.reading.alphabet import fold
from plate_locator.reading.decoding import Hypothesis
from plate_locator.reading.formats import get_formats
from plate_locator.reading.recognizer import PassResult, Recognizer
from plate_locator.reading.rectification import REJECTION_LOGIT, rectify_crop, standardise_crop
from plate_locator.synthetic.stroke_fonts import draw_stroke_font
from plate_locator.synthetic.text_rows import draw_plain_row
from tests.support import SAMPLES, TWO_CARS, skip_unless

TEXTS = ["T7311", "CGK8839"]


def render_plate(*rows, font=None):
    """Black on white, and not made by the training renderer."""
    page = Image.new("L", (700, 300), 235)
    pen, style = (
        ImageDraw.Draw(page),
        {"font": font or ImageFont.load_default(60), "align": "center"},
    )
    pen.text((40, 30), "\n".join(rows), 20, stroke_width=1, spacing=8, **style)
    left, top, right, bottom = pen.textbbox((40, 30), "\n".join(rows), spacing=8, **style)
    sprite = np.asarray(page.crop((left - 14, top - 10, right + 14, bottom + 12)))
    return cv2.copyMakeBorder(sprite, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=20)


def load_font(name, index=0):
    try:
        return ImageFont.truetype(name, 60, index)
    except OSError:
        return skip_unless(False, f"the font {name}")


@pytest.fixture(scope="module")
def reader(locator):
    return locator.models.recognizer


def test_reading_adds_texts_and_changes_nothing_else(locator, jpeg, expected):
    result = locator.locate(jpeg, read=True)
    assert sorted(each.text for each in result.plates) == sorted(TEXTS)
    assert all(each.text_score > 0.9 for each in result.plates)
    unread = [replace(p, text=None, text_score=None, alternatives=()) for p in result.plates]
    assert tuple(unread) == expected.plates
    assert set(expected.plates[0].to_dict()) == {"box", "score", "corners"}
    assert Result.from_dict(result.to_dict()) == result
    assert pickle.loads(pickle.dumps(Locator(read=True))).locate(jpeg) == result


def test_samples_are_read(locator):
    right, total, sure_but_wrong = 0, 0, []
    for image in read_coco(SAMPLES):
        truth = set(map(fold, image.texts))
        plates = locator.locate(image.path, read=True).plates
        right, total = right + sum(fold(p.text or "") in truth for p in plates), total + len(truth)
        sure_but_wrong += [
            p.text for p in plates if p.text_score >= 0.9 and fold(p.text) not in truth
        ]
    assert right >= 0.85 * total > 25
    assert not sure_but_wrong


@pytest.mark.parametrize("shade", [30, 128, 220])
@pytest.mark.parametrize("at_right", [True, False])
def test_partly_occluded_text_is_rejected(locator, bgr, shade, at_right):
    pixels = bgr.copy()
    for found in locator.locate(bgr).plates:
        box = found.box
        left = box.x + round(box.width * (0.72 if at_right else -0.45))
        pixels[:, left : left + round(0.8 * box.width)] = shade
    plates = locator.locate(pixels, read=True, min_score=0.3).plates
    assert plates
    assert max(plate.text_score for plate in plates) < 0.9


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        (["HX-7"], "HX7"),
        (["KWB 4472"], "KWB4472"),
        (["MH 42 PZ 3377"], "MH42PZ3377"),
        (["248739 327 42"], "24873932742"),
        (["7734 2928 KXZA"], "77342928KXZA"),
        (["37-K2", "449.23"], "37K244923"),
    ],
)
def test_one_and_two_rows_of_up_to_twelve(locator, rows, text):
    assert locator.read(render_plate(*rows)).text == text


def test_chinese_characters(locator):
    crop = 255 - render_plate("粤B·72K43", font=load_font("wqy-zenhei.ttc"))
    assert locator.read(crop).text == "粤B72K43"


@pytest.mark.parametrize("margin", [-0.03, 0, 0.15, 0.5, 1.5])
def test_crop_may_be_tight_or_loose(locator, bgr, margin):
    for found in locator.locate(bgr, read=True).plates:
        left, top, right, bottom = found.box.xyxy
        x, y = round(margin * found.box.width), round(margin * found.box.height)
        crop = bgr[max(0, top - y) : bottom + y, max(0, left - x) : right + x]
        assert locator.read(crop).text == found.text


def test_crop_gets_more_passes_only_at_low_confidence(locator, monkeypatch):
    passes, run_pass = [], Recognizer.run_pass
    monkeypatch.setattr(
        Recognizer, "run_pass", lambda *a, **k: passes.append(1) or run_pass(*a, **k)
    )
    assert (locator.read(render_plate("KWB 4472")).text, len(passes)) == ("KWB4472", 2)
    locator.read(cv2.blur(render_plate("KWB 4472"), (35, 35)))
    assert len(passes) >= 2 + 7


def test_crop_may_be_any_kind_of_image(locator):
    grey = render_plate("KWB 4472")
    huge, tiny = (
        cv2.resize(grey, None, fx=k, fy=k, interpolation=cv2.INTER_AREA) for k in (12, 0.22)
    )
    kinds = Image.fromarray(grey), encode(grey, ".png"), 255 - grey, grey // 6, huge, tiny
    assert {locator.read(crop).text for crop in kinds} == {"KWB4472"}


@pytest.mark.parametrize("short", [(0.12, 0), (0, 0.12), (0.17, 0), (0, 0.17), (0.24, 0)])
def test_corners_that_cut_off_a_character_do_not_lose_it(reader, short):
    sprite = render_plate("KWB 4472")
    height, width = sprite.shape
    scene = cv2.copyMakeBorder(sprite, 80, 80, 150, 150, cv2.BORDER_CONSTANT, value=90)
    box = np.array([150 + short[0] * width, 80, 150 + (1 - short[1]) * width, 80 + height])
    assert reader.read_plate(Pyramid(scene), to_corners(box), get_formats((), ())).text == "KWB4472"


def test_text_is_read_at_full_resolution(bgr, monkeypatch):
    picture, reductions = Picture(encode(cv2.resize(bgr, None, fx=3, fy=3))), []
    grey = picture.grey
    monkeypatch.setattr(picture, "grey", lambda *a: (reductions.append(grey(*a)[1]), grey(*a))[1])
    plates = Locator("fast", read=True).locate(picture).plates
    assert sorted(each.text for each in plates) == sorted(TEXTS)
    assert reductions[0] > reductions[-1] == 1


def test_plate_cut_by_the_frame_has_no_text_or_its_whole_one(locator, bgr):
    whole = locator.locate(bgr, read=True).plates[0]
    left, top, right, bottom = whole.box.xyxy
    texts = []
    for cut in range(2, whole.box.width // 2, 2):
        for part in (bgr[:, left + cut :][:, :300], bgr[:, : right - cut][:, -300:]):
            found = locator.locate(part, read=True, min_score=0.3).plates
            texts += [each.text for each in found if top < each.box.centre[1] < bottom]
    assert None in texts
    assert set(texts) <= {None, whole.text}


def test_unreadable_crop_gets_no_text(locator, bgr):
    sprite = render_plate("KWB 4472")
    noise = np.random.default_rng(0).integers(0, 256, (40, 160), np.uint8)
    blurred, halved = cv2.GaussianBlur(sprite, (0, 0), 15), sprite[: len(sprite) // 2]
    flat, dot, line = (np.full(shape, 200, np.uint8) for shape in ((40, 160), (1, 1), (1, 900)))
    for crop in (noise, blurred, halved, flat, dot, line, bgr[620:700, 500:760]):
        reading = locator.read(crop)
        assert (reading.text, reading.alternatives) == (None, ())
        assert 0 <= reading.text_score < 0.5


@pytest.mark.parametrize(
    ("font", "rows"),
    [
        ("NotoSansArabic-Bold.ttf", ["٣٤٧٢ ب ج"]),
        ("NotoSansBengali-Regular.ttf", ["ঢক গ", "২৫ ৩৬৭৯"]),
        ("NotoSansThai-Regular.ttf", ["กขค ๓๔๕"]),
    ],
)
def test_other_scripts_get_no_text(locator, font, rows):
    assert locator.read(render_plate(*rows, font=load_font(font))).text is None


def test_formats_resolve_confusables_and_keep_vanity_text(locator):
    glyphs = draw_stroke_font(Random(1), 40, 5)
    glyphs["0"] = glyphs["O"]
    twin = 255 - np.pad(draw_plain_row("KT0427", glyphs), 8)
    assert locator.read(twin, regions=["lu"]).text == "KT0427"
    assert Locator(regions="se").read(twin).text == "KTO427"
    assert locator.read(twin, patterns=["@@@-###"]).text == "KTO427"
    assert locator.read(render_plate("HAPPY 2"), regions=["lu"]).text == "HAPPY2"
    with pytest.raises(OptionError, match="unknown region"):
        locator.locate(TWO_CARS, read=True, regions=["atlantis"])


def make_pass_result(confidence, **probabilities):
    guesses = {text: Hypothesis(probability, {}) for text, probability in probabilities.items()}
    return PassResult(confidence, guesses, np.zeros((4, 2)), np.zeros((4, 2)))


def test_alternatives_are_sorted_and_a_region_reorders_them(reader):
    passes = [make_pass_result(1, AB2345=0.8, A82345=0.15, AB2346=0.04)]
    reading = reader.combine_passes(passes, get_formats((), ("??####",)))
    assert [reading.text, *(a.text for a in reading.alternatives)] == ["AB2345", "A82345", "AB2346"]
    assert reading.text_score + sum(each.score for each in reading.alternatives) <= 1.002
    assert reader.combine_passes(passes, get_formats((), ("@#####",))).text == "A82345"


def test_rejected_passes_are_discounted(reader):
    formats = get_formats((), ())
    assert (
        reader.combine_passes(
            [make_pass_result(0.01, B2345=1), make_pass_result(1, AB2345=1)], formats
        ).text
        == "AB2345"
    )
    assert reader.combine_passes([make_pass_result(0.05, AB2345=1)] * 3, formats).text is None
    assert reader.combine_passes([make_pass_result(1)], formats) == Reading(None, 0)


@pytest.mark.parametrize("side", range(4))
@pytest.mark.parametrize("gap", [4, 8])
def test_whole_plate_near_the_frame_edge_is_read(locator, bgr, side, gap):
    (whole,) = (each for each in locator.locate(bgr, read=True).plates if each.text == "CGK8839")
    window = [0, 0, bgr.shape[1], bgr.shape[0]]
    window[side] = whole.box.xyxy[side] + (gap if side > 1 else -gap)
    plates = locator.locate(bgr[window[1] : window[3], window[0] : window[2]], read=True).plates
    assert "CGK8839" in [plate.text for plate in plates]


@pytest.mark.parametrize("is_uncertain", [False, True])
def test_large_network_runs_only_on_an_uncertain_plate_and_decides_it(locator, is_uncertain):
    """The shipped network stands in for both, each with its own rendered plate as the input."""
    network, large_input_shapes = load_network(locator.models.recognizer_path), []

    def run_on_text(text):
        image = render_plate(text)
        corners = to_corners(np.array([0, 0, *image.shape[::-1]], np.float32))
        return network(standardise_crop(rectify_crop(Pyramid(image), corners))[None])

    def run_small_network(_):
        outputs = run_on_text("KWB 4477")
        outputs[0, REJECTION_LOGIT] = 0 if is_uncertain else -8
        return outputs

    def run_large_network(batch):
        large_input_shapes.append(batch.shape)
        return run_on_text("KWB 4472")

    recognizer = Recognizer(run_small_network, locator.models.recognizer_tuning, run_large_network)
    pyramid, corners = (
        Pyramid(np.zeros((90, 200), np.uint8)),
        to_corners(np.array([20, 20, 180, 60])),
    )
    reading = recognizer.read_plate(pyramid, corners, get_formats((), ()))
    assert reading.text == ("KWB4472" if is_uncertain else "KWB4477")
    assert large_input_shapes == [(1, 24, 96, 4)] * is_uncertain
