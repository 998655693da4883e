"""Tries a profile on frames that it did not learn from, and counts the vehicles that it keeps."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ..clustering import FEATURES, describe_patches
from ..datasets.evaluation import get_detected_boxes
from ..imaging.arrays import Floats, Mask, Pixels
from ..imaging.boxes import compute_iou
from ..imaging.decoding import ImageSource, to_picture
from ..locator import Locator
from ..models.model_set import Models
from ..profile import Profile
from ..reading.voting import MIN_DISTINCTIVE_LENGTH, compute_edit_distance
from .static_objects import BoxPatch, extract_patches, make_thumbnail

_SAME_POSITION_IOU = 0.65
_MAX_FEATURE_DISTANCE = 0.2  # distance between features
_PATCH_WH = (48, 24)
_MAX_FRAMES_UNSEEN = 5  # after more, the same plate is a new visit


@dataclass(frozen=True)
class FrameComparison:
    """One frame: the plates that the default search finds, and the two searches' times."""

    boxes: Floats
    patches: tuple[BoxPatch, ...]
    features: Floats
    """(boxes, 8): the texture and colour of what each holds."""
    texts: tuple[str, ...]
    kept: Mask
    """True for each box that is also detected with the profile."""
    seconds_without: float
    seconds_with: float


@dataclass(frozen=True)
class ProfileValidation:
    """The default search against the profile's, on decoded frames."""

    frames: int
    vehicles: int
    """Found without the profile. A sign, or a car that is parked throughout, is none."""
    kept: int
    """The vehicles that are also detected with the profile, in at least half of their frames."""
    speed_up: float

    @property
    def share_kept(self) -> float:
        return self.kept / self.vehicles


@dataclass
class _Vehicle:
    frame: int
    box: Floats
    features: Floats
    text: str
    kept: list[bool] = field(default_factory=list)

    def is_same_vehicle(self, later: _Vehicle, overlap: float) -> bool:
        gap = later.frame - self.frame
        if min(len(self.text), len(later.text)) >= MIN_DISTINCTIVE_LENGTH:
            is_near = gap <= _MAX_FRAMES_UNSEEN or overlap >= _SAME_POSITION_IOU
            return gap > 0 and is_near and compute_edit_distance(self.text, later.text) <= 1
        is_near = overlap >= _SAME_POSITION_IOU or (gap == 1 and overlap > 0)
        return is_near and bool(
            np.linalg.norm(self.features - later.features) < _MAX_FEATURE_DISTANCE
        )


def compare_on_frame(
    profile: Profile, frame: ImageSource, models: Models | None = None
) -> FrameComparison:
    """Searches one frame without the profile and with it."""
    pixels = to_picture(frame).bgr()
    plain = Locator(models=models, rotation=profile.rotation)
    started = time.thread_time()  # not the clock, which other work on the machine would skew
    without = plain.locate(pixels, read=True)
    between = time.thread_time()
    within = Locator(profile=profile, models=models).locate(pixels)
    seconds_with = time.thread_time() - between
    searching = 1 - without.steps_ms["reader"] / without.elapsed_ms
    boxes = get_detected_boxes(without)
    return FrameComparison(
        boxes,
        extract_patches(make_thumbnail(pixels), boxes, (without.width, without.height)),
        _compute_features(pixels, boxes),
        tuple(plate.text or "" for plate in without.plates),
        compute_iou(boxes, get_detected_boxes(within)).max(axis=1, initial=0) >= 0.5,
        (between - started) * searching,
        seconds_with,
    )


def _compute_features(pixels: Pixels, boxes: Floats) -> Floats:
    patches = [
        cv2.resize(pixels[top:bottom, left:right], _PATCH_WH, interpolation=cv2.INTER_AREA)
        for left, top, right, bottom in boxes.astype(int)
    ]
    return describe_patches(np.array(patches)) if patches else np.empty((0, len(FEATURES)))


def count_vehicles(
    comparisons: Mapping[int, FrameComparison],
    shifts: Mapping[int, Floats],
    are_static: Mapping[int, Mask],
) -> ProfileValidation:
    """Each argument is by the frame's index. Boxes that `are_static` are not counted."""
    vehicles: list[_Vehicle] = []
    for index, frame in comparisons.items():
        boxes = frame.boxes - np.tile(shifts[index], 2)
        for row in np.flatnonzero(~are_static[index]).tolist():
            seen = _Vehicle(index, boxes[row], frame.features[row], frame.texts[row])
            if (known := _find_same_vehicle(seen, vehicles)) is not None:
                before = vehicles.pop(known)
                seen.text, seen.kept = seen.text or before.text, before.kept
            seen.kept.append(bool(frame.kept[row]))
            vehicles.append(seen)
    without = sum(frame.seconds_without for frame in comparisons.values())
    return ProfileValidation(
        len(comparisons),
        len(vehicles),
        sum(2 * sum(each.kept) >= len(each.kept) for each in vehicles),
        without / max(1e-9, sum(frame.seconds_with for frame in comparisons.values())),
    )


def _find_same_vehicle(seen: _Vehicle, vehicles: Sequence[_Vehicle]) -> int | None:
    """The index of the vehicle that this is a new observation of; the last seen are tried first."""
    overlaps = compute_iou(seen.box[None], np.reshape([each.box for each in vehicles], (-1, 4)))[
        0
    ].tolist()
    latest_first = reversed(range(len(vehicles)))
    return next((n for n in latest_first if vehicles[n].is_same_vehicle(seen, overlaps[n])), None)
