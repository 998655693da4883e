import cv2
import numpy as np
import pytest

from plate_locator import Box, Plate, Result, crops, draw
from plate_locator.reading.alphabet import ALPHABET
from plate_locator.synthetic.compositing import paste_sprite
from plate_locator.visualization.captions import format_caption


def test_draw_marks_the_boxes_and_leaves_the_input_alone(bgr, expected):
    before = bgr.copy()
    marked = draw(bgr, expected)
    assert (bgr == before).all()
    for plate in expected.plates:
        assert marked[plate.box.xyxy[3], round(plate.box.centre[0])].tolist() == [90, 230, 60]


def plate_at(x, y, text):
    return Plate(Box(x, y, 40, 12), 0.9, ((x + 20, y + 6),) * 4, text, 0.5)


def count_text_pixels(size_wh, plate):
    """How many dark pixels `draw` adds to a white image."""
    marked = draw(np.full(size_wh[::-1], 255, np.uint8), Result(*size_wh, (plate,)))
    return np.count_nonzero(marked.max(axis=2) < 150)


@pytest.mark.parametrize(("x", "y", "height"), [(0, 0, 300), (360, 288, 300), (360, 4, 22)])
def test_whole_text_is_drawn_wherever_the_plate_is(x, y, height):
    central = count_text_pixels((400, 300), plate_at(100, 100, "WWW1234WW"))
    assert central > 2 * count_text_pixels((400, 300), plate_at(100, 100, None))
    assert count_text_pixels((400, height), plate_at(x, y, "WWW1234WW")) == central


def test_text_wider_than_the_image_is_shrunk():
    marked = draw(np.full((60, 90), 255, np.uint8), Result(90, 60, (plate_at(9, 40, "W" * 9),)))
    assert marked[:36, :, 1].min() < 200
    assert marked[:, -1, 1].min() >= 230


def test_every_character_has_a_caption_of_its_own_that_the_font_can_draw():
    captions = {format_caption(plate_at(0, 0, char)) for char in ALPHABET}
    assert len(captions) == len(ALPHABET)
    assert all(caption.isascii() for caption in captions)


def test_crop_undoes_the_perspective():
    sprite = np.full((80, 320, 4), 255, np.uint8)
    sprite[:40, :160, :3] = sprite[40:, 160:, :3] = 0
    corners = ((100, 100), (400, 170), (390, 260), (95, 175))
    paste_sprite(
        frame := np.full((400, 500, 3), 128, np.uint8), sprite, np.array(corners, np.float32)
    )
    (crop,) = crops(frame, Result(500, 400, (Plate(Box(95, 100, 305, 160), 1, corners),)))
    middle = cv2.resize(crop[6:-6, 10:-10], (2, 2), interpolation=cv2.INTER_AREA)[..., 0]
    assert np.abs(middle - np.array([[0, 255], [255, 0]])).max() < 12
