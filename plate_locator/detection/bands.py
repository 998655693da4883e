"""Step 2: the difference-of-Gaussian (DoG) filter bank."""

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels
from ..inference.inputs import UNIT, space_to_depth, to_input

_CONTRAST_WINDOW = (11, 7)  # at half size: about one small plate
_CONTRAST_FLOOR = 2.0  # grey levels; keeps sensor noise on a blank wall from looking like print
CHANNELS = 8


def _compute_blurs(image: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The image blurred by sigma 1; then, at half size, by sigma 1, 2 and 4 of its own pixels.

    Variances add, and a half-size pixel is two wide: 1² + (2 x 0.85)² ≈ 2², 2² + (2 x 1.7)² ≈ 4².
    """
    fine = cv2.GaussianBlur(image, (5, 5), 1.0)
    one = cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    two = cv2.GaussianBlur(one, (5, 5), 0.85)
    return fine, one, two, cv2.GaussianBlur(two, (9, 9), 1.7)


def compute_dog_responses(grey: Pixels) -> list[Floats]:
    """The three plain responses (sigma 0-1, 1-2 and 2-4), each of the image's size."""
    image = grey.astype(np.float32)
    fine, one, two, four = _compute_blurs(image)
    return [image - fine, *(cv2.resize(band, grey.shape[::-1]) for band in (one - two, two - four))]


def compute_dog_bands(grey: Pixels) -> Pixels:
    """The heatmap network's input, (height / 2, width / 2, 8), from an image with even sides.

    The three responses are divided by local contrast, so a plate in shadow gives what it gives in
    sun. Channels 0-3 hold the finest band's 2x2 pixels, and 4 and 5 the two coarser bands, which
    lose nothing at half size. Channels 6 and 7 are what was divided and subtracted away: the
    contrast and the brightness.
    """
    image = grey.astype(np.float32)
    fine, one, two, four = _compute_blurs(image)
    contrast: Floats = cv2.blur(cv2.absdiff(one, four), _CONTRAST_WINDOW)
    contrast += _CONTRAST_FLOOR
    gain = UNIT / contrast
    image -= fine
    image *= cv2.resize(gain, grey.shape[::-1])
    coarse = cv2.merge(
        [
            to_input((one - two) * gain, 1.5),
            to_input((two - four) * gain, 1.5),
            to_input(gain, 8.0, -UNIT),
            to_input(four, 0.5, -2 * UNIT),
        ]
    )
    # Four channels of a byte are one of 32 bits, and two planes interleave faster than eight.
    halves = [half.view(np.int32)[..., 0] for half in (space_to_depth(to_input(image)), coarse)]
    return cv2.merge(halves).view(np.uint8)


def unpack_bands(bands: Pixels) -> list[Pixels]:
    """The three bands within `compute_dog_bands`' result, each at the image's size, for people to
    see.
    """
    rows, columns = bands.shape[:2]
    fine = bands[..., :4].reshape(rows, columns, 2, 2).swapaxes(1, 2).reshape(2 * rows, 2 * columns)
    return [fine, *(cv2.resize(bands[..., channel], fine.shape[::-1]) for channel in (4, 5))]
