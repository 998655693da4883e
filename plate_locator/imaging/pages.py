"""Every page or frame of an image file, with what is needed to write it again."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile, get_sampling
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from ..errors import ImageError, ImageTooLargeError
from .conversion import to_uint16
from .decoding import Picture
from .formats import (
    MAX_PIXELS,
    check_size,
    disable_pillow_limit,
    is_preview,
    open_heic_images,
    open_undecoded,
    read_orientation,
)
from .metadata import Location, extract_location, extract_png_colour_chunks
from .multi_picture import read_additional_images

MAX_PAGES = 2000
_HIDDEN_GREY = 128  # dark and light text both show against it
_PILLOW_ALLOWS_PIXELS = 80_000_000  # it warns of a decompression bomb a little above this
_TIFF_MASK = 4
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_KEPT = ("icc_profile", "dpi", "duration", "loop", "default_image", "compression", "progressive")


@dataclass
class Page:
    image: Image.Image
    """Upright, with no metadata, in mode L, LA, I;16, RGB, RGBA or CMYK.

    Wholly transparent pixels have lost their colour.
    """
    save_options: dict[str, Any]
    """Pillow's options for saving it as it was stored. They hold no private data."""
    location: Location

    @property
    def has_alpha(self) -> bool:
        return self.image.mode.endswith("A")

    def to_picture(self) -> Picture:
        """Its brightness, for searching."""
        image = self.image
        return Picture(np.asarray(image if image.mode == "I;16" else image.convert("L")))


@dataclass(frozen=True)
class PageLimits:
    """For files of several pages."""

    count: int = MAX_PAGES
    pixels: int = MAX_PIXELS
    """In all."""


def read_pages(picture: Picture, limits: PageLimits = PageLimits()) -> list[Page]:
    """A file's pages, without its thumbnails, previews, gain maps and depth images.

    Raises:
        ImageError: A page is damaged, or the pages are past the limits.
    """
    pages: list[Page] = []
    pixels = 0
    try:
        with _allow_pixel_count(picture.pixel_count):
            for stored in _open_pages(picture):
                check_size(*stored.size)
                pixels += stored.size[0] * stored.size[1]
                if pages and (len(pages) >= limits.count or pixels > limits.pixels):
                    raise ImageTooLargeError(
                        f"the file has over {limits.count} pages or frames, "
                        f"or over {limits.pixels // 10**6} megapixels in all"
                    )
                pages.append(_decode_page(stored, picture))
    except ImageError, MemoryError:
        raise
    except Exception:  # the decoders raise many kinds
        raise ImageError(
            f"the {picture.format} image is truncated or damaged, at page {len(pages) + 1}"
        ) from None
    return pages


def _allow_pixel_count(pixels: int) -> AbstractContextManager[None]:
    return disable_pillow_limit() if pixels > _PILLOW_ALLOWS_PIXELS else nullcontext()


def _open_pages(picture: Picture) -> Iterator[Any]:
    """Yields each page undecoded, as an object with a `size`."""
    data, name = picture.data, str(picture.format)
    if name == "HEIC":
        if b"msf1" in data[: int.from_bytes(data[:4])]:  # among its brands
            raise ImageError("only one frame of a HEIC sequence opens: export it as a video")
        yield from open_heic_images(data, as_bgr=False)
    elif name == "JPEG":
        for each in [picture, *read_additional_images(picture)]:
            each.grey(8)  # refuses one that is truncated; Pillow would pad it
            yield open_undecoded(name, io.BytesIO(each.data + b"\xff\xd9"))
    else:
        file = io.BytesIO(data)
        image = WebPImageFile(file) if name == "WEBP" else open_undecoded(name, file)
        yield from _iterate_frames(image)


def _iterate_frames(image: ImageFile.ImageFile) -> Iterator[Image.Image]:
    previews = 0
    for number in range(getattr(image, "n_frames", 1)):
        image.seek(number)
        if isinstance(image, TiffImageFile):
            if image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _TIFF_MASK:
                raise ImageError("a TIFF's separate mask cannot be kept: export it with alpha")
            if ExifTags.Base.InterColorProfile not in image.tag_v2:
                image.info.pop("icc_profile", None)  # Pillow leaves the page before's
            if is_preview(image):
                if (previews := previews + 1) > MAX_PAGES:
                    raise ImageTooLargeError(f"the TIFF has over {MAX_PAGES} previews")
                continue
        yield image


def _decode_page(stored: Any, file: Picture) -> Page:
    is_alone = getattr(stored, "n_frames", 1) == 1
    if not isinstance(stored, Image.Image):  # HEIC, whose decoder applies the orientation
        stored, turn = stored.to_pillow(), None
    elif is_alone and _has_deep_colour(stored):
        return _decode_deep_colour_page(stored, file)
    else:
        stored.load()  # applies a TIFF's orientation
        turn = _UPRIGHT.get(read_orientation(stored))
    save_options, location = _extract_save_options(stored, file), extract_location(stored)
    image = _normalise_mode(stored)
    if turn is not None:
        image = image.transpose(turn)
    if image is stored:  # the same pixels, without the file and its tags
        image = stored._new(stored.im) if is_alone and not stored.readonly else stored.copy()
    image.info = {}
    return Page(image, save_options, location)


def _has_deep_colour(stored: Any) -> bool:
    return stored.mode == "RGB" and ";16" in str(stored.tile) and "transparency" not in stored.info


def _decode_deep_colour_page(stored: Image.Image, file: Picture) -> Page:
    """Pillow keeps the high bytes of 16-bit colour, which are nearly black for 10 or 12 bits."""
    image = Image.fromarray(cv2.cvtColor(file.bgr(), cv2.COLOR_BGR2RGB))
    return Page(image.copy(), _extract_save_options(stored, file), extract_location(stored))


def _extract_save_options(stored: Image.Image, file: Picture) -> dict[str, Any]:
    save_options = {name: stored.info[name] for name in _KEPT if stored.info.get(name) is not None}
    if isinstance(stored, JpegImageFile):
        save_options |= {"qtables": stored.quantization, "subsampling": get_sampling(stored)}
    if file.format == "PNG":
        save_options["pnginfo"] = extract_png_colour_chunks(file.data)
    if file.format == "WEBP":
        save_options["lossless"] = b"VP8L" in file.data
    return save_options


def _normalise_mode(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise ImageError("expected 8-bit or 16-bit unsigned pixels, not floating point")
    if image.mode.startswith("I"):
        return Image.fromarray(to_uint16(image)).copy()
    plain = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
    if image.has_transparency_data:
        image = image.convert(plain + "A")
        hidden = image.getchannel("A").point([255] + [0] * 255)
        image.paste((*[_HIDDEN_GREY] * len(plain), 0), mask=hidden)
        return image
    return image if image.mode in (plain, "CMYK") else image.convert(plain)
