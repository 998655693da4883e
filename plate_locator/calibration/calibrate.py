"""Calibration's steps, in order."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from statistics import mode

import numpy as np

from ..clustering import Segmentation, segment
from ..errors import CalibrationError, ImageError
from ..extras import require_calibrate_extra
from ..imaging.arrays import Floats, Pixels
from ..imaging.decoding import ImageSource
from ..imaging.zones import MAX_ZONES
from ..locator import Locator
from ..models.model_set import Models
from ..parallel import Map
from ..profile import VERSION, Frame, Lane, Profile, Proposal
from .alignment import Alignment, align_frames, shift_image
from .background import compute_background, has_steady_background
from .frame_analysis import FrameAnalysis, analyse_frame
from .lanes import Lanes, learn_lanes
from .proposals import (
    deduplicate_boxes,
    group_by_position,
    propose_background_zones,
    propose_static_zone,
)
from .static_objects import StaticObjectDetector
from .validation import ProfileValidation, compare_on_frame, count_vehicles

MIN_PLATES = 20
_MIN_CHECKED_VEHICLES = 5
_THUMBNAIL_COUNT = 41
_BLOCK_COUNT = 20  # every fourth is held out; neighbouring frames are too alike to be a fair test
_REFUSE_BELOW, _WARN_BELOW = 0.95, 0.99
_MIN_SPEED_UP = 1.2  # speed-up
_RECENT_FRAME_COUNT = (
    5  # if this many last frames show another view, warn that the camera has moved
)


@dataclass(frozen=True)
class SkippedFrame:
    index: int
    name: str
    """Its file's name, or else its number."""
    reason: str


@dataclass(frozen=True)
class Calibration:
    """A camera's profile, and the evidence for it that `render_report` shows."""

    profile: Profile
    check: ProfileValidation
    """On frames that it did not learn from."""
    frames: int
    """The number of frames that the profile was fitted on."""
    lanes: Lanes
    scene: Pixels
    """The frames' median, small, with any plate in it covered."""
    segmentation: Segmentation
    left_out: tuple[SkippedFrame, ...]
    """The frames that are unreadable, or not of the main view."""
    warnings: tuple[str, ...]


def calibrate(
    frames: Sequence[ImageSource],
    map_in_order: Map = map,
    *,
    models: Models | str | os.PathLike[str] | None = None,
) -> Calibration:
    """Learns where a fixed camera sees plates, and at what sizes.

    Args:
        frames: The camera's unlabelled frames, in time order.
        map_in_order: `plate_locator.parallel.map_parallel` spreads the work over every core.
        models: The networks that will use the profile, or their directory. Default: the shipped
            ones.

    Returns:
        The profile, and how it did on frames that it did not learn from.

    Raises:
        CalibrationError: The frames do not support a profile that could be trusted.
        MissingExtraError: The extra `calibrate` is not installed.
        OptionError: The networks cannot be loaded.
    """
    require_calibrate_extra()
    models = models if isinstance(models, Models) else Models.load(models)
    if not frames:
        raise CalibrationError("there are no frames. Give a hundred or more, with passing cars")
    thumbnail_indices = set(np.linspace(0, len(frames) - 1, _THUMBNAIL_COUNT).round().tolist())
    items = [(frame, n in thumbnail_indices) for n, frame in enumerate(frames)]
    outcomes = list(map_in_order(partial(analyse_frame, models=models), items))
    unreadable = {n: str(each) for n, each in enumerate(outcomes) if isinstance(each, ImageError)}
    seen: dict[int, FrameAnalysis] = {
        n: each for n, each in enumerate(outcomes) if n not in unreadable
    }
    if not seen:
        raise CalibrationError(f"no frame can be read: {unreadable[0]}. Give JPEG or PNG files")
    alignment = align_frames(
        {n: each.size_wh for n, each in seen.items()},
        {n: each.edge_map for n, each in seen.items()},
    )
    used = {n: seen[n] for n in alignment.shifts}
    size_wh = next(iter(used.values())).size_wh

    held_out = [
        n for position, n in enumerate(used) if position * _BLOCK_COUNT // len(used) % 4 == 2
    ]
    learning = {n: used[n] for n in sorted(used.keys() - held_out)}
    thumbnails = {n: each.thumbnail for n, each in used.items() if each.thumbnail is not None}
    if not thumbnails:
        raise CalibrationError("most of the frames cannot be read. Give whole JPEG or PNG files")
    static_objects = StaticObjectDetector(thumbnails, alignment.shifts, size_wh)
    lanes, profile = _learn_profile(learning, alignment, static_objects, size_wh)
    aligned = [
        shift_image(each, -alignment.shifts[n] * max(each.shape) / max(size_wh))
        for n, each in thumbnails.items()
    ]
    scene, steady = compute_background(aligned), has_steady_background(aligned)
    segmentation = segment(scene, cell=16, tile_cells=10)
    proposals: list[Proposal] = [*profile.proposals]
    if steady:
        boxes = np.vstack([each.boxes for each in used.values()])
        proposals += propose_background_zones(segmentation, boxes, profile.lanes, size_wh)
    profile = profile.model_copy(update={"proposals": tuple(proposals[:MAX_ZONES])})

    comparisons = map_in_order(
        partial(compare_on_frame, profile, models=models), [frames[n] for n in held_out]
    )
    by_index = dict(zip(held_out, comparisons, strict=True))
    are_static = {n: static_objects.flag_static(each.patches, n) for n, each in by_index.items()}
    check = count_vehicles(by_index, alignment.shifts, are_static)
    re_aimed = all(n in alignment.others for n in list(seen)[-_RECENT_FRAME_COUNT:])
    warnings = _validate_profile(check, steady or alignment.has_background, re_aimed)
    reasons = sorted((unreadable | alignment.others).items())
    left_out = tuple(
        SkippedFrame(n, _get_frame_name(frames[n], n), reason) for n, reason in reasons
    )
    scene, _ = Locator(models=models).redact(scene, style="blur")  # a parked car shows in it
    return Calibration(
        profile, check, len(learning), lanes, scene, segmentation, left_out, warnings
    )


def _get_frame_name(frame: ImageSource, index: int) -> str:
    return Path(frame).name if isinstance(frame, str | os.PathLike) else f"frame {index + 1}"


def _learn_profile(
    frames: Mapping[int, FrameAnalysis],
    alignment: Alignment,
    static_objects: StaticObjectDetector,
    size_wh: tuple[int, int],
) -> tuple[Lanes, Profile]:
    """Lanes use the unaligned boxes, since a camera that has shifted will shift again."""
    boxes: Floats = np.vstack([frame.boxes for frame in frames.values()])
    aligned = np.vstack(
        [each.boxes - np.tile(alignment.shifts[n], 2) for n, each in frames.items()]
    )
    are_static = np.concatenate(
        [static_objects.flag_static(each.patches, n) for n, each in frames.items()]
    )
    passing, fixed = boxes[~are_static], boxes[are_static]
    texts = [text for frame in frames.values() for text in frame.texts]
    passing = passing[deduplicate_boxes(passing, list(compress(texts, ~are_static)))]
    if len(passing) < MIN_PLATES:
        raise CalibrationError(
            f"too few plates: {len(passing)} different ones, and {MIN_PLATES} are needed. "
            "Give more frames with passing cars"
        )
    traffic = learn_lanes(passing, size_wh, "lane", drop_outliers=True)
    spots = [fixed[members] for members in group_by_position(fixed, aligned[are_static])]
    parked: tuple[Lane, ...] = ()
    if spots:  # each may be a parked car, so it is searched until the operator says otherwise
        still = np.vstack(spots)
        still = still[deduplicate_boxes(still)]
        parked = learn_lanes(
            still, size_wh, "fixed", drop_outliers=False, max_count=len(spots)
        ).lanes
    profile = Profile(
        version=VERSION,
        frame=Frame(width=size_wh[0], height=size_wh[1]),
        rotation=mode(each for frame in frames.values() for each in frame.rotations),
        lanes=traffic.lanes + parked,
        proposals=tuple(propose_static_zone(each, len(frames)) for each in spots[:MAX_ZONES]),
    )
    return traffic, profile


def _validate_profile(
    check: ProfileValidation, has_background: bool, re_aimed: bool
) -> tuple[str, ...]:
    """Returns warnings about the profile, or raises `CalibrationError` if it is unusable."""
    if check.vehicles < _MIN_CHECKED_VEHICLES:
        raise CalibrationError(
            f"too few vehicles to check the profile on: {check.vehicles} in the frames held out. "
            "Give more frames with passing cars"
        )
    if not has_background and check.speed_up < _MIN_SPEED_UP:
        raise CalibrationError(
            "the frames share no background: the camera moves, or they are from several. "
            "Give the frames of one camera, from a time when it stood still"
        )
    if check.share_kept < _REFUSE_BELOW:
        raise CalibrationError(
            f"a profile would keep only {check.kept} of {check.vehicles} vehicles in frames "
            "that it did not learn from. Give frames that cover more of the camera's traffic"
        )
    warnings = {
        "The newest frames show another view, and were left out. "
        "If the camera was re-aimed, calibrate again on the frames since then.": re_aimed,
        "The frames share no steady background, so no background is proposed for exclusion. "
        "Check that they come from one fixed camera.": not has_background,
        "It misses some vehicles; more frames would widen it.": check.share_kept < _WARN_BELOW,
        "It saves little or no time: plates are small, or all over the frame.": check.speed_up
        < _MIN_SPEED_UP,
    }
    return tuple(text for text, applies in warnings.items() if applies)
