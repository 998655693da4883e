"""The passes of the detector that redaction's search is made of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..detection.planning import build_plan
from ..detection.presets import BALANCED, PRESETS
from ..detection.trace import Stopwatch
from ..detection.verifier import Detections
from ..imaging.arrays import Floats
from ..imaging.decoding import Picture
from ..imaging.rotation import rotate_image
from ..models.model_set import Models
from ..options import Options, PresetName
from ..profile import Profile

_VIEW_SIDE = 2048  # pixels; a larger image is downscaled for the transformed passes
_MIRRORED = replace(BALANCED, any_angle=True)
_DIAGONAL = replace(_MIRRORED, min_size_fraction=1, roi_threshold_factor=0.5)


@dataclass(frozen=True)
class Passes:
    """Each pass returns every candidate that reaches `min_score`, and possibly others."""

    picture: Picture
    models: Models
    min_score: float
    watch: Stopwatch

    def run_preset(self, name: PresetName, options: Options, profile: Profile | None) -> Detections:
        plan = build_plan(options, profile, self.picture.size_wh, self.min_score)
        return PRESETS[name].detect_plates(self.picture, plan, self.models, self.watch, None)

    def run_transformed_passes(self) -> Iterator[Detections]:
        """The image mirrored, and rotated by 45°. The networks miss other plates in each."""
        grey, _ = self.picture.grey()
        if (scale := _VIEW_SIDE / max(grey.shape)) < 1:
            size_wh = [max(1, round(scale * side)) for side in grey.shape[::-1]]
            grey = cv2.resize(grey, size_wh, interpolation=cv2.INTER_AREA)
        height, width = grey.shape
        to_picture = np.divide(self.picture.size_wh, (width, height))
        # The rotated image is larger than the original, so the minimum size is set in pixels.
        diagonal = replace(
            _DIAGONAL, min_size_cap=max(5, 0.8 * BALANCED.get_min_size((width, height)))
        )
        for method, (view, back), order in (
            (_MIRRORED, (grey[:, ::-1], np.array([[-1, 0, width], [0, 1, 0]])), [1, 0, 3, 2]),
            (diagonal, rotate_image(grey, 45), [0, 1, 2, 3]),
        ):
            picture = Picture(view)
            plan = build_plan(Options(), None, picture.size_wh, self.min_score)
            found = method.detect_plates(picture, plan, self.models, self.watch, None)
            corners: Floats = (found.corners[:, order] @ back[:, :2].T + back[:, 2]) * to_picture
            yield Detections(found.scores, corners)
