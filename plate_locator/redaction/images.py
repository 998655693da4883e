"""Redacts an image, runs detection on the output, and masks any plate that remains."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from ..detection.mask_filter import MASK_GREY
from ..errors import ImageError
from ..imaging.arrays import Pixels
from ..imaging.decoding import Picture
from ..imaging.page_writing import write_pages
from ..imaging.pages import Page, PageLimits, read_pages
from ..results import Plate, Result
from .detector import Effort, RedactionDetector
from .flattening import flatten_image
from .mask_settings import MaskSettings, compute_extents
from .painting import Window

_MAX_CHECKS = 8  # nearly every image passes its first
_LARGE_PIXEL_COUNT = 64_000_000  # pixels
_LOSSLESS = ("PNG", "TIFF", "BMP")


@dataclass(frozen=True)
class RedactedFile:
    data: bytes
    format: str
    """JPEG, PNG, WEBP, AVIF, GIF, TIFF or BMP."""
    results: tuple[Result, ...]
    """The masked plates of each page or frame."""


def redact_pixels(
    picture: Picture, detector: RedactionDetector, mask_settings: MaskSettings
) -> tuple[Pixels, Result]:
    pixels, picture = flatten_image(picture)

    def render_output(plates: tuple[Plate, ...]) -> Picture:
        mask_settings.paint_masks(pixels, plates)
        return Picture(pixels)

    return pixels, _redact_until_clean(picture, render_output, detector, mask_settings)


def redact_file(
    picture: Picture,
    name: str,
    detector: RedactionDetector,
    mask_settings: MaskSettings,
    keep_location: bool,
    limits: PageLimits,
) -> RedactedFile:
    """`name` is the format to write."""
    pages = read_pages(picture, limits)
    if len(pages) > 1 and name not in (get_output_format(picture), "TIFF"):
        raise ImageError(f"the {picture.format}'s {len(pages)} pages cannot be kept as {name}")
    data = b""

    def redact_page(page: Page) -> Result:
        # A file is decoded in colour unless it is a JPEG, which would hold a large page twice more.
        is_large = page.image.width * page.image.height > _LARGE_PIXEL_COUNT

        def render_output(plates: tuple[Plate, ...]) -> Picture:
            nonlocal data
            mask_settings.paint_masks(
                _PageCanvas(page.image), plates, _get_mask_colour(page.image), page.has_alpha
            )
            data = write_pages([page], name, keep_location)
            return page.to_picture() if is_large and name in _LOSSLESS else Picture(data)

        # The file itself where possible, so that the search sees exactly what `locate` sees.
        is_file = (
            page is pages[0] and not page.has_alpha and (picture.format == "JPEG" or not is_large)
        )
        is_file = is_file and picture.size_wh == page.image.size
        return _redact_until_clean(
            picture if is_file else page.to_picture(), render_output, detector, mask_settings
        )

    results = tuple(map(redact_page, pages))
    return RedactedFile(
        write_pages(pages, name, keep_location) if pages[1:] else data, name, results
    )


def get_output_format(picture: Picture) -> str:
    """The format that a file is written in by default. The HEIC encoder is under the GPL."""
    return "JPEG" if picture.format == "HEIC" else str(picture.format)


def _redact_until_clean(
    picture: Picture,
    render_output: Callable[[tuple[Plate, ...]], Picture],
    detector: RedactionDetector,
    mask_settings: MaskSettings,
) -> Result:
    """`render_output` masks the plates that it is given, and returns the output image."""
    result = detector.detect_plates(picture, Effort.PHOTO)
    plates = unmasked = result.plates
    for _ in range(_MAX_CHECKS):
        output = render_output(unmasked)
        masked = mask_settings.add_margin(compute_extents(plates), picture.size_wh)
        unmasked = detector.detect_plates(output, Effort.CHECK, masked).plates
        if not unmasked:
            best_first = tuple(sorted(plates, key=lambda plate: -plate.score))
            return detector.add_texts(picture, replace(result, plates=best_first))
        plates += unmasked
    raise ImageError(f"plates were still found after {_MAX_CHECKS} rounds of covering")


def _get_mask_colour(image: Image.Image) -> list[int]:
    if image.mode == "CMYK":
        return [0, 0, 0, 255 - MASK_GREY]
    if image.mode == "I;16":  # which may hold only 10, 12 or 14 bits
        return [MASK_GREY << max(0, int(np.asarray(image).max()).bit_length() - 8)]
    return [MASK_GREY] * len(image.mode.removesuffix("A"))


class _PageCanvas:
    """Windows of a PIL image, which spares a large one from being copied whole."""

    def __init__(self, image: Image.Image) -> None:
        self._image, self.shape = image, image.size[::-1]

    def __getitem__(self, window: Window) -> Pixels:
        rows, columns = window
        size_wh = columns.stop - columns.start, rows.stop - rows.start
        # Not `crop`, which applies Pillow's limit on pixels.
        box = columns.start, rows.start, columns.stop, rows.stop
        return np.array(self._image.resize(size_wh, Image.Resampling.NEAREST, box))

    def __setitem__(self, window: Window, pixels: Pixels) -> None:
        part = Image.frombytes(self._image.mode, pixels.shape[1::-1], pixels.tobytes())
        self._image.paste(part, (window[1].start, window[0].start))
