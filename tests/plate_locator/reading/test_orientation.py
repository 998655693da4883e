import cv2
import numpy as np
import pytest

from plate_locator import Box, Picture, Plate
from plate_locator.reading.alphabet import fold
from plate_locator.reading.formats import get_formats
from plate_locator.reading.plate_reading import read_plates
from plate_locator.synthetic.sprites import make_blank_sprite
from plate_locator.synthetic.stamping import stamp_colour
from plate_locator.synthetic.text_masks import render_text_mask


def read_ambiguous_plate(locator, text, is_rotated, width=240, upside_down_camera=False, fill=0.86):
    """The plate as it was read, and the corners that it was given."""
    board = make_blank_sprite(4.2, (235, 235, 235))
    text_box = 0.5 - fill / 2, 0.14, 0.5 + fill / 2, 0.86
    stamp_colour(board, render_text_mask(text, None), text_box, (20, 20, 20, 255))
    grey = cv2.cvtColor(board, cv2.COLOR_BGRA2GRAY)
    grey = cv2.resize(grey, (width, height := width // 4), interpolation=cv2.INTER_AREA)
    a, b, c, d = (80, 80), (80 + width, 80), (80 + width, 80 + height), (80, 80 + height)
    corners = (c, d, a, b) if is_rotated != upside_down_camera else (a, b, c, d)
    plates, turns = [Plate(Box(80, 80, width, height), 0.9, corners)], 2 * upside_down_camera
    picture = Picture(np.pad(np.rot90(grey, turns), 80, constant_values=70))
    formats = get_formats((), ())
    (read,) = read_plates(locator.models.recognizer, picture, plates, formats, plates, turns)
    return read, corners


def test_plate_readable_only_upside_down_is_rotated(locator):
    read, given = read_ambiguous_plate(locator, "KR 4723A", is_rotated=True)
    assert (read.text, read.corners[0]) == ("KR4723A", given[2])


@pytest.mark.parametrize("width", [60, 70, 80, 100])
@pytest.mark.parametrize("upside_down_camera", [False, True])
def test_upright_symmetric_text_is_not_rotated(locator, width, upside_down_camera):
    read, given = read_ambiguous_plate(locator, "HX 8008 NH", False, width, upside_down_camera)
    assert read.corners == given


@pytest.mark.parametrize("text", ["HX 8008 NH", "SZ 6906 H", "NS 9686 X", "8096 SZ"])
@pytest.mark.parametrize("upside_down_camera", [False, True])
def test_upside_down_plate_is_rotated_if_it_reads_better_upright(locator, text, upside_down_camera):
    legible_count = 0
    for width in (50, 60, 80, 100, 160):
        upright, rotated = (
            read_ambiguous_plate(locator, text, is_rotated, width, upside_down_camera)[0]
            for is_rotated in (False, True)
        )
        if upright.text_score >= 0.8:
            legible_count += 1
            assert rotated.text_score >= min(upright.text_score, 0.98), width
    assert legible_count, "no width is legible upright, so nothing was compared"


@pytest.mark.parametrize("text", ["S9", "NS 96", "8096 SZ"])
@pytest.mark.parametrize("upside_down_camera", [False, True])
def test_text_valid_in_both_orientations_is_read_upright(locator, text, upside_down_camera):
    width = 60 + 25 * len(text)
    read, given = read_ambiguous_plate(
        locator, text, True, width, upside_down_camera, len(text) / 8
    )
    assert (fold(read.text), read.corners[0]) == (text.replace(" ", ""), given[2])
