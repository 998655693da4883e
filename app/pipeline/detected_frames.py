"""A frame after plate detection: the tracker's input, and the source of events' JPEGs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from plate_locator import Picture, Plate, Result
from plate_locator.imaging.arrays import Pixels
from plate_locator.tracking import sharpness

from .jpeg_encoding import encode_crop_jpeg, encode_scene_jpeg


class DetectedFrame(Protocol):
    result: Result
    sharpness: Sequence[float]
    """For each of `result.plates`."""

    def get_crop_jpeg(self, plate: Plate) -> bytes: ...

    def get_scene_jpeg(self) -> bytes: ...


def measure_sharpness(image: Picture, result: Result) -> list[float]:
    """An image without plates is not decoded at full size."""
    return sharpness(image.grey()[0], result) if result.plates else []


@dataclass
class DecodedFrame:
    """A frame of a stream or a video. Its JPEGs are encoded when they are requested."""

    result: Result
    sharpness: Sequence[float]
    pixels: Pixels
    _scene_jpeg: bytes = b""

    def get_crop_jpeg(self, plate: Plate) -> bytes:
        return encode_crop_jpeg(self.pixels, plate)

    def get_scene_jpeg(self) -> bytes:
        self._scene_jpeg = self._scene_jpeg or encode_scene_jpeg(self.pixels)
        return self._scene_jpeg


@dataclass
class PushedFrame:
    """A pushed frame. It is tracked inside a transaction, so it never encodes implicitly."""

    result: Result
    sharpness: Sequence[float]
    preview_jpeg: bytes
    """Shown as the camera's latest frame: the pushed file if it is a small JPEG, or the scene."""
    crop_jpegs: Mapping[int, bytes] = field(default_factory=dict)
    """By index in `result.plates`."""
    scene_jpeg: bytes = b""

    def encode_images(self, pixels: Pixels) -> None:
        """Encode the scene, and every plate's crop."""
        self.crop_jpegs = dict(
            enumerate(encode_crop_jpeg(pixels, each) for each in self.result.plates)
        )
        self.scene_jpeg = encode_scene_jpeg(pixels)

    def get_crop_jpeg(self, plate: Plate) -> bytes:
        self._check_encoded()
        return self.crop_jpegs[self.result.plates.index(plate)]

    def get_scene_jpeg(self) -> bytes:
        self._check_encoded()
        return self.scene_jpeg

    def _check_encoded(self) -> None:
        if not self.scene_jpeg:
            raise ImagesNotEncodedError(self)


class ImagesNotEncodedError(Exception):
    """A JPEG of `frame` was requested before `frame.encode_images` was called."""

    def __init__(self, frame: PushedFrame) -> None:
        super().__init__()
        self.frame = frame
