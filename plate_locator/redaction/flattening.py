"""An image as one BGR array that shows no more, and no less, than the image does."""

import numpy as np

from ..errors import ImageError
from ..imaging.arrays import Pixels
from ..imaging.decoding import Picture
from ..imaging.multi_picture import read_additional_images
from ..imaging.pages import read_pages


def flatten_image(picture: Picture) -> tuple[Pixels, Picture]:
    """A new array, in which what was transparent is white; and the image to search for it.

    Raises:
        ImageError: It is damaged, or has several pages, of which an array could keep only one.
    """
    alpha = _read_alpha(picture) if picture.data else picture.alpha
    pixels = picture.bgr()
    if alpha is None or alpha.min() == 255:
        return pixels, picture
    if alpha.shape != pixels.shape[:2]:
        raise ImageError("the image's EXIF data is damaged, so which way is up is unclear")
    ink = (255 - pixels) * alpha[..., None].astype(np.uint16)
    pixels = 255 - ((ink + 127) // 255).astype(np.uint8)
    return pixels, Picture(pixels.copy())


def _read_alpha(picture: Picture) -> Pixels | None:
    if picture.format == "JPEG":  # it has none, so there is no need to decode it
        first, has_more = None, any(read_additional_images(picture))
    else:
        first, *rest = read_pages(picture)
        has_more = bool(rest)
    if has_more:
        raise ImageError("the file has several pages or frames: `Redactor.file` keeps them all")
    return np.asarray(first.image.getchannel("A")) if first and first.has_alpha else None
