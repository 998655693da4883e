"""A video in one pass: decode, search on every core, follow, paint and encode."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from ...atomic_write import replace_atomically
from ...errors import VideoError
from ...imaging.decoding import Picture
from ...imaging.pyramid import Pyramid
from ...paths import path_exists
from ...results import Result
from ..detector import Effort, RedactionDetector
from ..mask_settings import MaskSettings, compute_extents
from .frames import Frame
from .matching import is_scene_cut
from .propagation import MaskPropagator
from .reader import VideoReader, translate_ffmpeg_errors
from .track import FrameMasks
from .writer import CONTAINERS, VideoWriter

Progress = Callable[[int, int | None], None]
"""Is told how many frames are written, and about how many there are, if that is known."""
_HARD_SEARCH_SECONDS = 0.25
_LOOK_BACK_SECONDS = 1.5
_LOOK_BACK_PIXELS = 200_000_000  # 96 frames of 1080p, or 24 of 4K
_MIN_LOOK_BACK = 4  # frames
_MAX_LOOK_BACK = 360


@dataclass(frozen=True)
class RedactedVideo:
    """What was written. The size is that of the upright frames."""

    width: int
    height: int
    frames: int
    covered_frames: int
    """The number of frames with a masked plate."""


def redact_video(
    source_path: Path,
    target_path: Path,
    detector: RedactionDetector,
    mask_settings: MaskSettings,
    keep_location: bool,
    jobs: int,
    progress: Progress | None,
) -> RedactedVideo:
    """Writes to a temporary file, which is renamed to `target_path` when complete."""
    with ExitStack() as stack:
        source = stack.enter_context(closing(VideoReader(source_path)))
        if not (container := CONTAINERS.get(target_path.suffix.lower())):
            raise VideoError(f"a video's name must end in one of {' '.join(sorted(CONTAINERS))}")
        with translate_ffmpeg_errors(f"cannot write {target_path}"):
            if path_exists(target_path) and target_path.samefile(source_path):
                raise VideoError("the output would overwrite the input")
            part = stack.enter_context(replace_atomically(target_path))
        target = stack.enter_context(closing(VideoWriter(part, container, source, keep_location)))
        threads = ThreadPoolExecutor(jobs)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)

        frames = map(target.convert_frame, source.read_frames(target.write_audio))
        pending = _prefetch_detections(_submit_detections(frames, detector, threads), 2 * jobs)
        count = masked = 0
        for frame, shot in _propagate_masks(pending, detector.confident_score):
            height, width = shot.pyramid.get_level(1)[0].shape
            shapes = mask_settings.build_shapes(np.reshape(shot.masks, (-1, 4)), (width, height))
            frame.paint_masks(shapes, mask_settings.style == "blur")
            target.write_frame(frame)
            count, masked = count + 1, masked + bool(shot.masks)
            if progress:
                progress(count, source.frame_count)
        target.write_frame(None)
        with translate_ffmpeg_errors(f"cannot write {target_path}"):
            stack.close()  # renames the temporary file
    return RedactedVideo(width, height, count, masked)


_PendingFrame = tuple[Frame, FrameMasks, Future[Result]]


def _mark_scene_cuts(frames: Iterable[Frame]) -> Iterator[tuple[Frame, FrameMasks]]:
    before = None
    for frame in frames:
        pyramid = Pyramid(grey := frame.to_grey())
        follows_cut = before is None or is_scene_cut(before, pyramid, grey.shape[1])
        yield frame, FrameMasks(pyramid, frame.seconds, follows_cut)
        before = pyramid


def _submit_detections(
    frames: Iterable[Frame], detector: RedactionDetector, threads: Executor
) -> Iterator[_PendingFrame]:
    """Submits each frame's detection: widest at a scene's ends, and thorough periodically."""
    last_hard = 0.0
    for this, following in pairwise(chain(_mark_scene_cuts(frames), [None])):
        assert this
        frame, shot = this
        if shot.follows_cut or not following or following[1].follows_cut:
            effort, last_hard = Effort.PHOTO, shot.seconds
        elif following[1].seconds - last_hard > _HARD_SEARCH_SECONDS:
            effort, last_hard = Effort.HARD, shot.seconds
        else:
            effort = Effort.QUICK
        yield (
            frame,
            shot,
            threads.submit(detector.detect_plates, Picture(shot.pyramid.get_level(1)[0]), effort),
        )


def _prefetch_detections(
    detections: Iterable[_PendingFrame], count: int
) -> Iterator[_PendingFrame]:
    """Yields the same items, keeping `count` more in progress."""
    waiting: deque[_PendingFrame] = deque()
    for each in detections:
        waiting.append(each)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting


def _propagate_masks(
    pending: Iterable[_PendingFrame], confident_score: float
) -> Iterator[tuple[Frame, FrameMasks]]:
    """Yields each frame once it is too old for masks to be propagated back to it."""
    propagator, frames = MaskPropagator(), deque[Frame]()
    for frame, shot, future in pending:
        result = future.result()
        frames.append(frame)
        are_confident = [plate.score >= confident_score for plate in result.plates]
        propagator.add_frame(shot, compute_extents(result.plates), are_confident)
        max_frames = min(_MAX_LOOK_BACK, _LOOK_BACK_PIXELS // (result.width * result.height))
        while len(frames) > _MIN_LOOK_BACK and (
            len(frames) > max_frames or shot.seconds - frames[0].seconds > _LOOK_BACK_SECONDS
        ):
            yield frames.popleft(), propagator.recent.popleft()
    propagator.propagate_backwards()
    yield from zip(frames, propagator.recent, strict=True)
