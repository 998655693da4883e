"""Propagates masks forwards and backwards from the frames in which plates were detected."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from ...imaging.arrays import Floats
from ...imaging.boxes import are_contained, compute_iou
from .track import FrameMasks, MaskTrack

_SAME_PLATE = 0.3  # IoU
_COVERED, _MOSTLY = 0.9, 0.7  # of a box's area


class MaskPropagator:
    """Takes frames in order. A frame may gain masks for as long as it stays in `recent`."""

    def __init__(self) -> None:
        self.recent: deque[FrameMasks] = deque()
        self._tracks: list[MaskTrack] = []
        self._appeared: list[tuple[MaskTrack, Floats]] = []

    def add_frame(self, shot: FrameMasks, found: Floats, are_confident: Sequence[bool]) -> None:
        """`found` is the `xyxy` of the plates that a search of the shot gave, best first."""
        were_clear = {track for track in self._tracks if track.is_clear}
        if shot.follows_cut:  # this shot says nothing of the speeds of the last one's plates
            self.propagate_backwards()
        for track in self._tracks:
            track.advance(shot)
        self.propagate_backwards()  # a frame late, so that the plates' speeds are known
        self.recent.append(shot)
        if shot.follows_cut:
            self._tracks = [track for track in self._tracks if track.is_clear]
        unseen = list(self._tracks)
        for xyxy, is_confident in zip(found, are_confident, strict=True):
            overlaps = compute_iou(xyxy[None], _stack_boxes([track.box for track in unseen]))[0]
            if overlaps.max(initial=0) >= _SAME_PLATE:
                track = unseen.pop(int(overlaps.argmax()))
                was_unmasked = track not in were_clear or not _is_contained(
                    xyxy, [track.mask], _MOSTLY
                )
                track.add_detection(xyxy, is_confident)
            else:
                self._tracks.append(track := MaskTrack(shot, xyxy, is_confident))
                was_unmasked = True
            if was_unmasked:
                self._appeared.append((track, xyxy))
        # A track that has strayed onto another's plate would otherwise stay there.
        seen = [track.mask for track in self._tracks if track not in unseen]
        ended = [t for t in unseen if t.is_over or _is_contained(t.box, seen, _COVERED)]
        self._tracks = [track for track in self._tracks if track not in ended]
        for track in self._tracks:
            track.add_mask()

    def propagate_backwards(self) -> None:
        """Follows the plates that appeared in the last shot back through the shots before it.

        Call it after the very last shot too.
        """
        for track, xyxy in self._appeared:
            later, *earlier = reversed(self.recent)
            back = MaskTrack(later, xyxy, track.is_confident)
            back.velocity = None if track.velocity is None else -track.velocity
            for shot in earlier:
                back.advance(shot)
                if back.is_over or (later.follows_cut and not back.is_clear):
                    break
                if back.is_clear and _is_contained(back.box, shot.clear, _COVERED):
                    break
                back.add_mask()
                later = shot
        self._appeared.clear()


def _stack_boxes(boxes: Sequence[Floats]) -> Floats:
    return np.array(boxes).reshape(-1, 4)


def _is_contained(xyxy: Floats, others: Sequence[Floats], fraction: float) -> bool:
    return bool(are_contained(xyxy[None], _stack_boxes(others), fraction)[0])
