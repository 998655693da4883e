"""`Picture`: from a path, bytes, an array or a PIL image to upright 8-bit pixels."""

import io
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ..errors import ImageError, ImageTooLargeError
from ..paths import is_regular_file, path_exists
from .arrays import Pixels
from .conversion import convert_array, convert_pil_image
from .formats import MAX_FILE_BYTES, PILLOW_OPENERS, Header, open_heic, read_header
from .jpeg import GREY_FLAGS, check_scans, decode_jpeg, get_upright_size

_MAX_KEPT_PIXELS = 32_000_000  # a larger image's colours are decoded again, not held twice
_EXIF_MARKERS = {"PNG": b"eXIf", "WEBP": b"EXIF", "BMP": b"", "GIF": b""}
_Source = bytes | bytearray | memoryview | str | os.PathLike[str] | Pixels | Image.Image


class Picture:
    """An image whose size is known and allowed, and whose pixels are decoded on demand.

    Give one to several calls, such as `locate` and then `draw`, to read its file once.

    Args:
        source: A path, a file's bytes, a PIL image, or a grey, BGR or BGRA array of 8 or 16 bits.

    Raises:
        ImageError: It is missing, empty or not an image. Damage past the header is found by
            whichever method first decodes it.
        ImageTooLargeError: It has more pixels or bytes than the limits allow.
    """

    def __init__(self, source: _Source) -> None:
        self._data = b""
        self._header: Header | None = None
        self._pixels: Pixels | None = None
        self._grey: tuple[Pixels, int] | None = None
        if isinstance(source, np.ndarray):
            self._pixels = convert_array(source)
        elif isinstance(source, Image.Image):
            self._pixels = convert_pil_image(source)
        elif isinstance(source, str | os.PathLike):
            self._open_bytes(_read_file(Path(source)))
        elif isinstance(source, bytes | bytearray | memoryview):
            self._open_bytes(bytes(source))
        else:
            raise ImageError(
                f"expected bytes, a path, an array or a PIL image, not {type(source).__name__}"
            )

    def __getstate__(self) -> dict[str, Any]:
        """Without whatever can be decoded again."""
        return vars(self) | {"_grey": None, "_pixels": None if self._data else self._pixels}

    @property
    def format(self) -> str | None:
        """JPEG, PNG, HEIC, AVIF, WEBP, GIF, BMP or TIFF; None for an array or a PIL image."""
        return self._header.format if self._header else None

    @property
    def data(self) -> bytes:
        """The file's bytes. Empty for an array or a PIL image."""
        return self._data

    @property
    def alpha(self) -> Pixels | None:
        """The fourth channel of an array or a PIL image. A file's is read by `read_pages`."""
        pixels = None if self._data else self._pixels
        return pixels[..., 3] if pixels is not None and pixels.shape[2:] == (4,) else None

    @property
    def pixel_count(self) -> int:
        """Known without decoding."""
        width, height = self._header.stored_wh if self._header else self.size_wh
        return width * height

    @property
    def size_wh(self) -> tuple[int, int]:
        """Upright. Of files, only a JPEG's is known without decoding."""
        if self._header and self.format == "JPEG":
            return get_upright_size(self._header)
        height, width = (self.grey()[0] if self._pixels is None else self._pixels).shape[:2]
        return width, height

    def grey(self, max_reduction: float = 1) -> tuple[Pixels, int]:
        """The brightness, and by how many times its sides are reduced.

        Only a JPEG is ever reduced, which saves decoding. The last array is kept and given out
        again, so do not write to it.
        """
        allowed = GREY_FLAGS if self.format == "JPEG" else (1,)
        reduction = max(each for each in allowed if each <= max(1, max_reduction))
        kept = self._grey
        if kept is None or kept[1] != reduction:
            pixels = (
                self._decode_pixels(reduction)
                if self.format == "JPEG"
                else self._get_full_size_pixels()
            )
            grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
            kept = self._grey = grey, reduction
        return kept

    def bgr(self) -> Pixels:
        """A new colour array, which the caller may draw on."""
        if self.pixel_count > _MAX_KEPT_PIXELS:
            self._grey = None
        pixels = self._decode_pixels() if self.format == "JPEG" else self._get_full_size_pixels()
        if pixels.ndim == 2:
            return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
        is_own = pixels is not self._pixels and pixels.shape[2] == 3
        return pixels if is_own else pixels[..., :3].copy()

    def _open_bytes(self, data: bytes) -> None:
        self._data, self._header = data, read_header(io.BytesIO(data))
        check_scans(data, self._header)

    def _get_full_size_pixels(self) -> Pixels:
        """Grey, BGR or BGRA, at full size."""
        if self._pixels is not None:
            return self._pixels
        pixels = self._decode_pixels()
        if self.pixel_count <= _MAX_KEPT_PIXELS:
            self._pixels = pixels
        return pixels

    def _decode_pixels(self, grey_reduction: int | None = None) -> Pixels:
        """By OpenCV where it can: it is faster than Pillow, and keeps 16 bits of colour."""
        assert self._header
        data, name = self._data, self._header.format
        try:
            if name == "JPEG":
                return decode_jpeg(data, self._header, grey_reduction)
            if name in ("AVIF", "GIF"):  # OpenCV ignores an AVIF's rotation
                return convert_pil_image(PILLOW_OPENERS[name](io.BytesIO(data)))
            if name == "HEIC":
                heic = open_heic(data)
                return convert_array(np.asarray(heic).copy())  # its buffer is freed with `heic`
            flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
            if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is not None:
                return convert_array(pixels)
        except cv2.error, EOFError, OSError, RuntimeError, SyntaxError, ValueError:
            pass
        raise ImageError(f"the {name} image is truncated or damaged")


ImageSource = Picture | _Source
"""A path, a file's bytes, a PIL image, or a grey, BGR or BGRA array of 8 or 16 bits."""


def to_picture(image: ImageSource) -> Picture:
    """`image` itself if it is a `Picture`, so that what it has decoded is used again."""
    return image if isinstance(image, Picture) else Picture(image)


def read_upright_size(path: Path) -> tuple[int, int]:
    """A file's `Picture.size_wh`, from its header alone unless it may have an orientation tag."""
    picture = Picture(path)
    header = picture._header
    if header and header.format in _EXIF_MARKERS:
        marker = _EXIF_MARKERS[header.format]
        if not (marker and marker in picture.data):
            return header.stored_wh
    return picture.size_wh


def _read_file(path: Path) -> bytes:
    try:
        if path_exists(path) and not is_regular_file(path):
            raise ImageError("cannot read the image: it is a directory or a device, not a file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ImageTooLargeError(f"the file is over {MAX_FILE_BYTES // 10**6} MB")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise ImageError(f"cannot read the image: {getattr(error, 'strerror', error)}") from None
