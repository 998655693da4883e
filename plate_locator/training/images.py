"""Labelled images held in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from random import Random

import cv2
import numpy as np

from ..datasets.labels import LabelledImage
from ..errors import DatasetError, ImageError
from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import clip_boxes, compute_bounds, compute_intersections, to_corners
from ..imaging.decoding import Picture
from ..imaging.pyramid import Pyramid

RENDERED = "rendered"
PASTED = "pasted"
"""Images with real plates pasted in, whose edges are a model's estimate."""
# Open Images is the most varied source, and CCPD the least. The small groups hold rare kinds.
_SAMPLING_WEIGHTS = {
    **{"openimages": 3.0, "ccpd": 0.5, RENDERED: 0.8, PASTED: 0.8},
    **{"america": 2.0, "bangla": 2.5, "bikes": 3.0, "lanka": 3.0, "print": 2.5},
    **{"thai-bikes": 3.0, "thai-cars": 1.5, "tunisia": 1.5, "vietnam-lorries": 2.0},
}
# A loose box includes the holder or the recess, so it must not supervise corners. A group that is
# not listed, such as a user's, has weight 1.
_BOX_WEIGHTS = {"openimages": 0.7, "colombia": 0.5, "barrier": 0.5, RENDERED: 0.3} | dict.fromkeys(
    (
        *("america", "bangla", "bikes", "dashcam", "india", "indonesia", "kaggle", "lanka"),
        *("openlpr", "thai-bikes", "thai-cars", "turkey", "vietnam-lorries", PASTED),
    ),
    0.0,
)
MIN_CORNER_WEIGHT = 0.001
"""Marks a plate whose orientation is trained and whose corners are not. Even 0.08 loosens boxes."""
_MAX_CORNER_WEIGHT = 0.45


@dataclass
class TrainingImage:
    grey: Pixels
    group: str
    boxes: Floats
    corners: Floats
    """(plates, 4, 2), NaN where unknown."""
    ignored: Floats
    hard_negatives: Floats
    """`xyxy` of rendered hard negatives."""
    texts: tuple[str | None, ...] = ()
    """Set only for a loaded image, and not for a synthetic one."""

    def __post_init__(self) -> None:
        self.pyramid = Pyramid(self.grey)
        self.set_estimated_corners(to_corners(self.boxes), is_estimate=False)

    def set_estimated_corners(self, estimates: Floats, is_estimate: bool = True) -> None:
        """Sets `quadrilaterals`: the labelled corners, or `estimates` for plates that have none.

        `corner_weights` weights each plate's corner loss. It is 0 for an estimated plate unless
        `is_estimate`, which says that a model gave the corners.
        """
        unknown = np.isnan(self.corners[:, 0, 0])
        self.quadrilaterals = np.where(unknown[:, None, None], estimates, self.corners)
        weight = max(MIN_CORNER_WEIGHT, _MAX_CORNER_WEIGHT * self.box_weight) * is_estimate
        labelled_weight = MIN_CORNER_WEIGHT if self.group == PASTED else 1.0
        self.corner_weights = np.where(unknown, weight, labelled_weight)

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.grey.shape[1], self.grey.shape[0]

    @property
    def weight(self) -> float:
        """The image's sampling weight."""
        return _SAMPLING_WEIGHTS.get(self.group, 1.0)

    @property
    def box_weight(self) -> float:
        """The reliability of its boxes' edges, from 0 to 1."""
        return _BOX_WEIGHTS.get(self.group, 1.0)


def make_empty_boxes() -> Floats:
    return np.empty((0, 4), np.float32)


def wrap_rendered_image(grey: Pixels, corners: Floats) -> TrainingImage:
    return TrainingImage(
        grey, RENDERED, compute_bounds(corners), corners, make_empty_boxes(), make_empty_boxes()
    )


def read_grey(labelled: LabelledImage) -> Pixels:
    """Raises `DatasetError` if the image cannot be read, or is not the one that was labelled."""
    try:
        pixels = Picture(labelled.path)
        labelled.check_size(pixels.size_wh)
        return pixels.grey()[0]
    except ImageError as error:
        raise DatasetError(f"{labelled.path}: {error}") from None


def load_image(labelled: LabelledImage) -> TrainingImage:
    grey = read_grey(labelled)
    boxes = clip_boxes(labelled.boxes, (grey.shape[1], grey.shape[0]))
    # A few labels lie on a blank frame or have no area, and are ignored.
    insides = [grey[top:bottom, left:right] for left, top, right, bottom in boxes.astype(int)]
    seen = np.array([min(inside.shape) >= 3 and inside.std() > 1.5 for inside in insides], bool)
    corners = labelled.corners.copy()
    # Corners that only repeat the box carry no tilt.
    corners[(corners[:, 0, 1] == corners[:, 1, 1]) & (corners[:, 0, 0] == corners[:, 3, 0])] = (
        np.nan
    )
    # Nor does one that starts at another corner or runs the other way.
    across, down = corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]
    corners[(across[:, 0] <= abs(across[:, 1])) | (down[:, 1] <= 0)] = np.nan
    ignored = np.vstack([labelled.ignored, boxes[~seen]])
    texts = tuple(compress(labelled.texts, seen))
    return TrainingImage(
        grey, labelled.group, boxes[seen], corners[seen], ignored, make_empty_boxes(), texts
    )


def crop_background(
    images: Sequence[TrainingImage], size_wh: tuple[int, int], rng: Random
) -> Pixels:
    """Part of an image with no labelled plate in it, or plain grey if none is found."""
    for _ in range(8):
        image = rng.choice(images)
        frame_width, frame_height = image.size_wh
        width = max(2, min(frame_width, round(size_wh[0] * rng.uniform(0.3, 1.5))))
        height = max(1, min(frame_height, round(width * rng.uniform(0.25, 0.6))))
        left, top = rng.randint(0, frame_width - width), rng.randint(0, frame_height - height)
        position = np.array([[left, top, left + width, top + height]])
        if not (len(image.boxes) and compute_intersections(position, image.boxes).any()):
            return cv2.resize(image.grey[top : top + height, left : left + width], size_wh)
    return np.full(size_wh[::-1], rng.randrange(256), np.uint8)
