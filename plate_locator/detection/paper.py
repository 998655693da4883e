"""The published method (Liao, Li and Zhang): its fitness and parameters, on the same swarm."""

import numpy as np

from ..errors import OptionError
from ..imaging.arrays import Floats, Pixels
from ..imaging.boxes import to_corners, to_xyxy
from ..imaging.decoding import Picture
from ..options import Options
from .fitness import build_texture_fitness
from .networks import DetectorModels
from .particles import Observer, SwarmSettings
from .planning import Plan
from .swarm import optimise_swarm
from .trace import Stopwatch, Trace
from .tuning import DetectorTuning
from .verifier import Detections

MAX_PAPER_PIXELS = 4_000_000  # its integral images take 48 bytes a pixel, and it has no tiles
_PARTICLES = 50
_SIZE_TOLERANCE = np.array([32, 8])


class PublishedMethod:
    """Preset `paper`. It uses no network, and searches the whole frame at full size."""

    any_angle = False

    def get_default_threshold(self, tuning: DetectorTuning, in_lanes: bool) -> float:
        return 0.0  # the caller says how many plates there are

    def detect_plates(
        self,
        picture: Picture,
        plan: Plan,
        models: DetectorModels,
        stopwatch: Stopwatch,
        trace: Trace | None,
    ) -> Detections:
        if trace:
            raise OptionError("preset paper has no heatmap or verifier to explain")
        grey, _ = picture.grey()
        stopwatch.record_lap("decode")
        detections = detect_as_published(grey, plan.options)
        stopwatch.record_lap("swarm")
        return detections


def detect_as_published(
    grey: Pixels, options: Options, observe: Observer | None = None
) -> Detections:
    """At most `plate_count` boxes, unverified: a score is a fraction of the best fitness."""
    if options.plate_count is None or options.plate_size is None:
        raise OptionError("preset paper needs plate_count and plate_size (width, height)")
    if grey.size > MAX_PAPER_PIXELS:
        raise OptionError(
            f"preset paper takes images of up to {MAX_PAPER_PIXELS // 10**6} megapixels"
        )
    settings = SwarmSettings(
        iterations=50,
        attraction=1.0,
        inertia=(0.9, 0.1),
        max_speed=(20, 10, 4, 2),
        crowding_xy=(options.plate_size[0],) * 2,  # the paper leaves this threshold unstated
        max_subswarms=options.plate_count,
    )
    frame, size = np.array(grey.shape[::-1]), np.array(options.plate_size)
    if (size > frame).any():
        raise OptionError(f"plate_size is larger than the {frame[0]}x{frame[1]} frame")
    min_value: Floats = np.concatenate([size / 2, np.maximum(size - _SIZE_TOLERANCE, size / 2)])
    max_value: Floats = np.concatenate([frame - size / 2, size + _SIZE_TOLERANCE])
    rng = np.random.default_rng(options.seed)
    particles = rng.uniform(min_value, max_value, (_PARTICLES, 4)).astype(np.float32)
    fitness = build_texture_fitness(grey, options.combine)
    cxcywh, values = optimise_swarm(
        fitness, particles, (min_value, max_value), settings, rng, observe
    )
    textured = values > 0.01  # a blank image has no plates, whatever the count says
    boxes = to_xyxy(cxcywh[textured])
    return Detections(values[textured] / values.max(), to_corners(boxes))
