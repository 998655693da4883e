"""Encodes crops and scenes as the JPEGs that are stored and served."""

import cv2
import numpy as np

from plate_locator import ImageError, Picture, encode
from plate_locator.imaging.arrays import Pixels
from plate_locator.imaging.plate_crops import rectify_plate
from plate_locator.results import Plate

_MAX_SIDE = 1920
_QUALITY = 85
_END_OF_IMAGE_MARKER = b"\xff\xd9"
_REDUCED_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def encode_crop_jpeg(pixels: Pixels, plate: Plate) -> bytes:
    return encode(_limit_size(rectify_plate(pixels, plate)))


def encode_scene_jpeg(pixels: Pixels) -> bytes:
    settings = [cv2.IMWRITE_JPEG_QUALITY, _QUALITY]
    return cv2.imencode(".jpg", _limit_size(pixels), settings)[1].tobytes()


def downscale_jpeg(jpeg: bytes, max_width: int) -> bytes:
    """`jpeg` at a width of at most `max_width`. A worker must have decoded it before."""
    width, height = Picture(jpeg).size_wh
    max_side = min(_MAX_SIDE, max_width * max(width, height) / width)
    if max_side >= max(width, height):
        return jpeg
    reduction = max(each for each in _REDUCED_FLAGS if each * max_side <= max(width, height))
    data = np.frombuffer(jpeg + _END_OF_IMAGE_MARKER, np.uint8)  # some cameras leave the marker out
    if (pixels := cv2.imdecode(data, _REDUCED_FLAGS[reduction])) is None:
        raise ImageError("the camera's latest picture is damaged")
    return encode_scene_jpeg(_limit_size(pixels, max_side))


def _limit_size(pixels: Pixels, max_side: float = _MAX_SIDE) -> Pixels:
    if (scale := max_side / max(pixels.shape[:2])) >= 1:
        return pixels
    size_wh = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size_wh, interpolation=cv2.INTER_AREA)
