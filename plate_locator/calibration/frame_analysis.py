"""Extracts from each frame the data that calibration needs."""

import math
from dataclasses import dataclass

from ..datasets.evaluation import get_detected_boxes
from ..errors import ImageError
from ..imaging.arrays import Floats, Pixels
from ..imaging.decoding import ImageSource, to_picture
from ..locator import Locator
from ..models.model_set import Models
from ..options import ROTATIONS, Rotation
from ..reading.alphabet import fold
from ..reading.voting import CONFIDENT_SCORE
from ..results import Plate
from .alignment import compute_edge_map
from .static_objects import BoxPatch, extract_patches, make_thumbnail


@dataclass(frozen=True)
class FrameAnalysis:
    size_wh: tuple[int, int]
    boxes: Floats
    patches: tuple[BoxPatch, ...]
    texts: tuple[str, ...]
    """Folded, and empty for a plate that is read with low confidence."""
    rotations: tuple[Rotation, ...]
    """For each box, the nearest quarter turn to its text's direction, in degrees."""
    edge_map: Pixels
    thumbnail: Pixels | None


def analyse_frame(item: tuple[ImageSource, bool], models: Models) -> FrameAnalysis | ImageError:
    """Searches a frame thoroughly. `item` is the frame, and whether to keep its thumbnail."""
    frame, wants_thumbnail = item
    try:
        picture = to_picture(frame)
        pixels = picture.bgr()
    except ImageError as error:
        return error
    result = Locator("thorough", models=models).locate(pixels, read=True)
    boxes, thumbnail = get_detected_boxes(result), make_thumbnail(pixels)
    return FrameAnalysis(
        picture.size_wh,
        boxes,
        extract_patches(thumbnail, boxes, picture.size_wh),
        tuple(map(_get_confident_text, result.plates)),
        tuple(map(_estimate_rotation, result.plates)),
        compute_edge_map(pixels),
        thumbnail if wants_thumbnail else None,
    )


def _get_confident_text(plate: Plate) -> str:
    return fold(plate.text) if plate.text and (plate.text_score or 0) >= CONFIDENT_SCORE else ""


def _estimate_rotation(plate: Plate) -> Rotation:
    (x, y), (next_x, next_y), *_ = plate.corners
    return ROTATIONS[round(math.atan2(next_y - y, next_x - x) / (math.pi / 2))]
