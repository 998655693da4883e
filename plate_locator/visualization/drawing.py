"""Images out: boxes drawn on, rectified crops, and encoding."""

import cv2

from ..imaging.arrays import Pixels
from ..imaging.decoding import ImageSource, to_picture
from ..results import Result
from .captions import draw_caption

_GREEN, _AMBER = (90, 230, 60), (0, 190, 255)


def draw(image: ImageSource, result: Result) -> Pixels:
    """An image with each plate's box and corners marked, and its text or else its score.

    Args:
        image: What was given to `Locator.locate`. It is left as it is.
        result: What that returned.

    Returns:
        The upright image, in BGR.

    Raises:
        ImageError: The image is missing, damaged, too large or not an image.
    """
    pixels = to_picture(image).bgr()
    line = max(1, round(max(pixels.shape) / 640))
    for plate in result.plates:
        left, top, right, bottom = plate.box.xyxy
        cv2.rectangle(pixels, (left, top), (right, bottom), _GREEN, line)
        for corner in plate.corners:
            cv2.circle(pixels, corner, line + 1, _AMBER, -1, cv2.LINE_AA)
    for plate in reversed(result.plates):  # over every box, and the best plate's on top
        draw_caption(pixels, plate, line, _GREEN)
    return pixels
