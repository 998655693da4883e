"""From a caller's array or PIL image to upright 8-bit grey or BGR pixels."""

import numpy as np
from PIL import Image

from ..errors import ImageError
from .arrays import Pixels
from .formats import check_size, read_orientation

_STRIP_ROWS = 256
# By EXIF orientation: whether to transpose, then the row step and the column step.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def convert_array(array: Pixels) -> Pixels:
    """A grey, BGR or BGRA array, checked. It is not copied unless it has to be."""
    if not array.size or array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ImageError(f"expected a grey, BGR or BGRA array with pixels, not shape {array.shape}")
    check_size(array.shape[1], array.shape[0])
    return _to_uint8(np.ascontiguousarray(array[..., 0] if array.shape[2:] == (1,) else array))


def convert_pil_image(image: Image.Image) -> Pixels:
    """Grey, BGR or BGRA, rotated as the image's EXIF data asks. The image is left as it is."""
    check_size(*image.size)
    if image.mode == "F":
        raise ImageError("expected 8-bit or 16-bit unsigned pixels, not PIL's mode F")
    try:
        image.load()
        pixels = _convert_in_strips(image)
    except ImageError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        name = image.format or "PIL"
        raise ImageError(f"the {name} image is truncated or damaged ({error})") from None
    return convert_array(pixels)


def to_uint16(image: Image.Image) -> Pixels:
    """The values of an image in one of Pillow's integer modes, which may hold 32 bits."""
    values = np.asarray(image)
    if values.min() < 0 or values.max() >= 2**16:
        raise ImageError("expected 8-bit or 16-bit unsigned pixels, not 32-bit ones")
    return values.astype(np.uint16)


def _convert_in_strips(image: Image.Image) -> Pixels:
    """Converts in strips, since converting the entire image would hold three more copies of it."""
    is_deep = image.mode.startswith("I")
    colours = "BGRA" if image.has_transparency_data else "BGR"
    is_grey = is_deep or (Image.getmodebase(image.mode) == "L" and colours == "BGR")
    transposed, row_step, column_step = _UPRIGHT.get(read_orientation(image), (False, 1, 1))
    shape = image.size if transposed else image.size[::-1]
    kind = np.uint16 if is_deep else np.uint8
    upright = np.empty(shape if is_grey else (*shape, len(colours)), kind)
    stored = upright[::row_step, ::column_step]
    stored = stored.swapaxes(0, 1) if transposed else stored
    for top in range(0, image.height, _STRIP_ROWS):
        strip = image.crop((0, top, image.width, min(top + _STRIP_ROWS, image.height)))
        if is_deep:
            values = to_uint16(strip)
        elif is_grey:
            values = np.asarray(strip.convert("L"))
        else:
            strip = strip.convert("RGBA" if colours == "BGRA" else "RGB")
            values = np.frombuffer(strip.tobytes("raw", colours), np.uint8)
            values = values.reshape(strip.height, strip.width, -1)
        stored[top : top + _STRIP_ROWS] = values
    return upright


def _to_uint8(pixels: Pixels) -> Pixels:
    """16-bit files often hold 10, 12 or 14 bits, so the brightest value sets the scale."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype != np.uint16:
        raise ImageError(f"expected 8-bit or 16-bit unsigned pixels, not {pixels.dtype}")
    colour = pixels[..., :3] if pixels.ndim == 3 else pixels
    bits = max(8, (int(colour.max()).bit_length() + 1) // 2 * 2)
    shift = bits - 8 if colour.shape == pixels.shape else np.array([bits - 8] * 3 + [8], np.uint16)
    return np.right_shift(pixels, shift, out=np.empty(pixels.shape, np.uint8), casting="unsafe")
