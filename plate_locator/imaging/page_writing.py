"""Pages written as one file, as like the file that they came from as its format allows."""

import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from ..errors import ImageError
from .pages import Page

WRITABLE = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP")
_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"qtables": None, "subsampling": -1, "progressive": False, "dpi": (0, 0)},
    "PNG": {"pnginfo": None, "dpi": None, "compress_level": 3},
    "WEBP": {"lossless": False, "quality": 90},
    "AVIF": {"quality": 85, "speed": 8},
    "GIF": {},
    "TIFF": {"compression": "tiff_adobe_deflate", "dpi": None},
    "BMP": {"dpi": (96, 96)},
}
"""For each format, the save options that a page may override, with their defaults."""
_ANIMATED = ("PNG", "WEBP", "AVIF", "GIF")
_TIFF_COMPRESSIONS = ("raw", "tiff_lzw", "packbits")
_JPEG_QUALITY = 95  # of an image that was not a JPEG


def write_pages(pages: Sequence[Page], name: str, keep_location: bool = False) -> bytes:
    """The bytes of a file of the format `name`, which is one of `WRITABLE`.

    Raises:
        ImageError: That format cannot hold these pages.
    """
    images = [_convert_mode(name, page) for page in pages]
    first, *rest = (
        _build_save_options(name, page, image, keep_location)
        for page, image in zip(pages, images, strict=True)
    )
    for image, options in zip(images[1:], rest, strict=True):
        image.encoderinfo = options
    if rest:
        first |= {"save_all": True, "append_images": images[1:]}
        first |= _build_animation_options(name, pages) if name in _ANIMATED else {}
    file = io.BytesIO()
    try:
        images[0].save(file, "MPO" if rest and name == "JPEG" else name, **first)
    except (OSError, RuntimeError, ValueError) as error:
        width, height = images[0].size
        raise ImageError(f"cannot write a {width}x{height} image as {name}: {error}") from None
    return file.getvalue()


def flatten_on_white(image: Image.Image) -> Image.Image:
    """An LA or RGBA image as it shows on a white page."""
    flat = Image.new(image.mode[:-1], image.size, "white")
    flat.paste(image.convert(flat.mode), mask=image.getchannel("A"))
    return flat


def _convert_mode(name: str, page: Page) -> Image.Image:
    image = page.image
    if page.has_alpha and name in ("JPEG", "BMP"):
        return flatten_on_white(image)
    if image.mode == "I;16" and name not in ("PNG", "TIFF"):
        return Image.fromarray(page.to_picture().grey()[0])
    if image.mode == "CMYK" and name not in ("JPEG", "TIFF"):
        return image.convert("RGB")
    return image.convert("RGBA") if image.mode == "LA" and name == "GIF" else image


def _build_save_options(
    name: str, page: Page, image: Image.Image, keep_location: bool
) -> dict[str, Any]:
    """Sets every option, since Pillow would otherwise apply the first page's to later pages."""
    options = {key: page.save_options.get(key, default) for key, default in _OPTIONS[name].items()}
    same_space = (image.mode == "CMYK") == (page.image.mode == "CMYK")
    options["icc_profile"] = page.save_options.get("icc_profile", b"") if same_space else b""
    options["exif"] = page.location.exif if keep_location else b""
    options["xmp"] = page.location.xmp if keep_location else b""
    if name == "JPEG":
        options["quality"] = -1 if options["qtables"] else _JPEG_QUALITY
    if name == "TIFF":
        if options["exif"]:  # libtiff, which compresses, cannot write EXIF's directories
            options["compression"] = "raw"
        elif options["compression"] not in _TIFF_COMPRESSIONS:
            options["compression"] = _OPTIONS[name]["compression"]
        options["exif"] = options["exif"] or {}
    return options


def _build_animation_options(name: str, pages: Sequence[Page]) -> dict[str, Any]:
    """Each page is a whole frame, which replaces the one before."""
    save_options = pages[0].save_options
    has_poster = bool(save_options.get("default_image"))  # an APNG's image for still viewers
    durations = [page.save_options.get("duration", 0) for page in pages[has_poster:]]
    options: dict[str, Any] = {"duration": durations, "default_image": has_poster}
    if "loop" in save_options:
        options["loop"] = save_options["loop"]
    if name == "GIF" and any(page.has_alpha for page in pages):
        options["disposal"] = 2
    return options
