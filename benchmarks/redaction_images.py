"""Measures legible plates, masked plates and needless masks in one redacted image."""

from collections import Counter
from difflib import SequenceMatcher

import cv2
import numpy as np

from plate_locator import Locator, Picture, Redactor, cover
from plate_locator.datasets.evaluation import select_scored_plates
from plate_locator.datasets.labels import LabelledImage
from plate_locator.imaging.arrays import Floats, Pixels
from plate_locator.imaging.boxes import grow_boxes, to_corners
from plate_locator.imaging.pyramid import Pyramid
from plate_locator.imaging.rotation import rotate_image
from plate_locator.reading.formats import get_formats
from tests.measures.sequences import crop_window

from .measurement import encode_jpeg

TURNS = (0, 45, 90)
COVERED = 0.9
"""A plate counts as covered if this fraction of its labelled box is."""


def read_text_at(locator: Locator, pixels: Pixels, xyxy: Floats) -> str | None:
    """Reads the given box, so that a plate that the detector misses is read too."""
    crop = crop_window(pixels, grow_boxes(xyxy, 1.1, 1.2))
    return locator.read(crop).text if min(crop.shape[:2]) >= 4 else None


def leaks_text(locator: Locator, pixels: Pixels, xyxy: Floats, text: str) -> bool:
    """Half of the characters count as a leak, even if the recognizer would reject the crop."""
    recognizer, pyramid = locator.models.recognizer, Pyramid(*Picture(pixels).grey())
    look = recognizer.run_pass(pyramid, to_corners(xyxy), allow_partial=True)
    readings = (
        read_text_at(locator, pixels, xyxy),
        recognizer.read_partial_text(look, get_formats((), ())).text,
    )
    return any(SequenceMatcher(None, each or "", text).ratio() >= 0.5 for each in readings)


def measure_image(locator: Locator, image: LabelledImage) -> dict[int, Counter[str]]:
    """Counts for each rotation. An image with no plate is only tested upright."""
    original = Picture(image.path).bgr()
    texts = [read_text_at(locator, original, box) for box in image.boxes]
    return {
        degrees: _measure_rotated(locator, image, original, texts, degrees)
        for degrees in (TURNS if texts else TURNS[:1])
    }


def _measure_rotated(
    locator: Locator, image: LabelledImage, original: Pixels, texts: list[str | None], degrees: int
) -> Counter[str]:
    size_wh = original.shape[1], original.shape[0]
    pixels, to_original = rotate_image(original, degrees, outside=0)

    def undo_rotation(pixels: Pixels) -> Pixels:
        return cv2.warpAffine(pixels, to_original, size_wh)

    file = Redactor(locator).file(jpeg := encode_jpeg(pixels))
    (result,) = file.results
    painted = cover(np.zeros_like(pixels), result)[..., 0]
    counts = Counter(photos=1, pixels=painted.size, painted=int(np.count_nonzero(painted)))
    if not degrees:
        for plate in locator.locate(file.data).plates:  # a mask itself can resemble a plate
            counts["found again"] += 1
            counts["bare"] += bool(
                (crop_window(painted, np.array(plate.box.xyxy)) > 0).mean() < 0.5
            )
    scored = select_scored_plates(image, size_wh)
    painted, output = undo_rotation(painted) > 0, undo_rotation(Picture(file.data).bgr())
    blurred = cover(jpeg, result, style="blur") if any(texts) and not degrees else None
    for box, text, is_scored in zip(image.boxes, texts, scored, strict=True):
        counts["scored"] += bool(is_scored)
        counts["covered"] += bool(is_scored and crop_window(painted, box).mean() >= COVERED)
        if text:
            counts["legible"] += 1
            counts["hidden"] += not leaks_text(locator, output, box, text)
            if blurred is not None:
                counts["hidden by blur"] += not leaks_text(locator, blurred, box, text)
    return counts
