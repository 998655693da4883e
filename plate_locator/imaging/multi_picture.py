"""The further images in a multi-picture JPEG (CIPA DC-007), told from mere aids to the first."""

import io
import re
from collections.abc import Iterator
from typing import Any

import cv2

from ..errors import ImageError
from .decoding import Picture
from .formats import open_undecoded

_ENTRIES = 0xB002
# What Adobe, Apple, Google and ISO 21496-1 write in the header of a gain map or a depth image.
_AUXILIARY_MARKER = re.compile(
    rb"hdrgm:|HDRGainMap|apdi:|depthData|GDepth|urn:iso:std:iso:ts:21496"
)
_PREVIEW_CORRELATION = 0.8  # correlation of two images' thumbnails


def read_additional_images(first: Picture) -> Iterator[Picture]:
    """Such as the other half of a stereo pair. Previews, gain and depth maps are left out."""
    header: Any = open_undecoded("JPEG", io.BytesIO(first.data))
    index = header._getmp()
    unclaimed_bytes = len(first.data)
    for entry in index[_ENTRIES][1:] if index else ():
        kind, start = entry["Attribute"]["MPType"], header.info["mpoffset"] + entry["DataOffset"]
        data = first.data[start : start + entry["Size"]]
        if (unclaimed_bytes := unclaimed_bytes - len(data)) < 0:
            raise ImageError("the JPEG's index of images is damaged: they overlap")
        is_view = kind.startswith(("Multi-Frame", "Baseline"))
        if kind.startswith("Large Thumbnail"):
            continue
        try:
            picture = Picture(data)
        except ImageError:
            # Editors often keep the index and drop the images.
            if is_view or data.startswith(b"\xff\xd8"):
                raise
            continue
        if is_view or not _is_auxiliary_image(picture, first, header.mode):
            yield picture


def _is_auxiliary_image(picture: Picture, first: Picture, first_mode: str) -> bool:
    header: Any = open_undecoded("JPEG", io.BytesIO(picture.data))
    if any(_AUXILIARY_MARKER.search(content) for _, content in header.applist):
        return True
    if header.mode == "L" and first_mode != "L":
        return True
    if picture.pixel_count >= first.pixel_count:
        return False
    a, b = (
        cv2.resize(each.grey(8)[0], (16, 16), interpolation=cv2.INTER_AREA)
        for each in (picture, first)
    )
    return bool(cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED).item() > _PREVIEW_CORRELATION)
