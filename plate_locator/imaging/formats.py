"""The file formats that open, what their headers say, and the limits on an image's size."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from PIL import ExifTags, Image, ImageFile
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile

from ..errors import ImageError, ImageTooLargeError
from ..paths import is_regular_file

MAX_PIXELS = 210_000_000
MAX_SIDE = 32_000  # OpenCV's warps address pixels with 16 bits
MAX_FILE_BYTES = 850_000_000  # `MAX_PIXELS` of uncompressed 8-bit RGBA
FORMAT_NAMES = "JPEG, PNG, HEIC, AVIF, WebP, GIF, BMP or TIFF"
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif"}
)
SIGNATURE_BYTES = 64
"""This much of a file's start tells its format."""
_SIGNATURE = re.compile(
    rb"""(?P<JPEG> \xff\xd8\xff )
    | (?P<PNG> \x89PNG\r\n )
    | (?P<GIF> GIF8[79]a )
    | (?P<WEBP> RIFF....WEBP )
    | (?P<TIFF> II[*+]\0 | MM\0[*+] )
    | (?P<BMP> BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0 )  # the length of a known header
    | (?P<AVIF> ....ftyp (?: m[is]f1 (?:....){1,10} )? avi[fs] )  # as main or compatible brand
    | (?P<HEIC> ....ftyp (?: he[iv][cxms] | m[is]f1 ) )""",
    re.DOTALL | re.VERBOSE,
)
# Not `Image.open`, which refuses 179 megapixels unless a switch for the whole process is changed.
PILLOW_OPENERS: dict[str, type[ImageFile.ImageFile]] = {
    "JPEG": JpegImageFile,
    "PNG": PngImageFile,
    "GIF": GifImageFile,
    "TIFF": TiffImageFile,
    "BMP": BmpImageFile,
    "AVIF": AvifImageFile,
}
_PILLOW_LIMIT = threading.RLock()
_MAX_HEADER_READS = 100_000  # a real header takes a few hundred


@dataclass(frozen=True)
class Header:
    format: str
    stored_wh: tuple[int, int]
    """Before applying the file's orientation."""
    orientation: int = 1
    """A JPEG's EXIF orientation. Other formats' are applied by their decoders."""
    progressive: bool = False


def detect_format(data: bytes) -> str | None:
    """The format that the start of a file announces, if it is one that opens."""
    found = _SIGNATURE.match(data)
    return found.lastgroup if found else None


def has_image_signature(data: bytes) -> bool:
    """Whether `data` starts as a file of a format that opens. It may still be damaged."""
    return detect_format(data) is not None


def check_size(width: int, height: int) -> None:
    """Raises `ImageTooLargeError` if an image of this size is past the limits."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ImageTooLargeError(
            f"the image is {width}x{height}; the limit is {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side"
        )


def read_header(file: IO[bytes]) -> Header:
    """Parses a file's header without decoding pixels.

    Raises:
        ImageError: It is no image that opens, or is past the limits.
    """
    start = file.read(SIGNATURE_BYTES)
    if not start:
        raise ImageError("the image is empty (0 bytes)")
    if not (name := detect_format(start)):
        raise ImageError(f"not a {FORMAT_NAMES} image, or truncated within its header")
    file.seek(0)
    try:
        header = _parse_header(name, cast(IO[bytes], _CountedReads(file)))
    except ImageError:
        raise
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise ImageTooLargeError(f"the {name} image has too many pixels") from None
    except Exception:  # the parsers raise many kinds on damaged headers
        raise ImageError(f"the {name} image's header is truncated or damaged") from None
    check_size(*header.stored_wh)
    return header


class _CountedReads:
    """Pillow steps through a header's padding and empty segments in Python, however many."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._reads = file, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        self._reads += 1
        if self._reads > _MAX_HEADER_READS:
            raise ImageError("the image's header is damaged: it does not end")
        return self._file.read(size)


def read_pixel_count(path: Path) -> int:
    """An image file's pixels by its header, or 0 if it will not open."""
    with suppress(OSError, ValueError, ImageError):
        if is_regular_file(path) and path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                width, height = read_header(file).stored_wh
            return width * height
    return 0


def read_orientation(image: Image.Image) -> int:
    """By EXIF alone, like OpenCV and browsers; Pillow's `getexif` would read XMP too."""
    exif = Image.Exif()
    with suppress(Exception):  # damaged EXIF does not spoil the image
        exif.load(image.info.get("exif", b""))
        return int(exif.get(ExifTags.Base.Orientation, 1))
    return 1


def open_heic(data: bytes) -> Any:
    """The main image of a HEIC file, upright and in BGR or grey, decoded when first used."""
    return open_heic_images(data, as_bgr=True)[0]


def open_heic_images(data: bytes, as_bgr: bool) -> list[Any]:
    """The main one first. Thumbnails, depth and gain maps are not among them."""
    import pi_heif  # type: ignore[import-untyped,unused-ignore]  # only on need: it takes 20 ms

    file = pi_heif.open_heif(io.BytesIO(data), bgr_mode=as_bgr)
    pictures = list(file)
    return [pictures.pop(file.primary_index), *pictures]


def open_undecoded(name: str, file: IO[bytes]) -> ImageFile.ImageFile:
    """Opens a file with Pillow, without decoding it. Only `check_size` limits its size."""
    if name not in ("JPEG", "TIFF"):
        return PILLOW_OPENERS[name](file)
    with disable_pillow_limit():  # in Pillow 13.1 these two apply it on opening
        return PILLOW_OPENERS[name](file)


@contextmanager
def disable_pillow_limit() -> Iterator[None]:
    """The limit on pixels is the whole process's, so it is lifted as briefly as can be."""
    with _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _parse_header(name: str, file: IO[bytes]) -> Header:
    if name == "HEIC":
        return Header(name, open_heic(file.read()).size)
    if name == "WEBP":
        return Header(name, _read_webp_size(file.read(30)))
    image = open_undecoded(name, file)
    if isinstance(image, TiffImageFile) and is_preview(image):
        raise ImageError("a camera's raw file, of which only a preview opens: export it as JPEG")
    if name == "JPEG":
        return Header(name, image.size, read_orientation(image), "progressive" in image.info)
    return Header(name, image.size)


def is_preview(image: TiffImageFile) -> bool:
    """Raw files (DNG, NEF, ARW) are TIFFs whose first image is marked as a reduced copy."""
    return bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1)


def _read_webp_size(start: bytes) -> tuple[int, int]:
    """From the first chunk. Pillow would set up a decoder, and apply its own limit."""

    def read_bits(offset: int, first: int, count: int) -> int:
        return int.from_bytes(start[offset:], "little") >> first & (1 << count) - 1

    return {
        b"VP8 ": (read_bits(26, 0, 14), read_bits(28, 0, 14)),
        b"VP8L": (read_bits(21, 0, 14) + 1, read_bits(21, 14, 14) + 1),
        b"VP8X": (read_bits(24, 0, 24) + 1, read_bits(27, 0, 24) + 1),
    }[start[12:16]]
