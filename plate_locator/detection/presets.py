"""The detection method and settings of each preset."""

import math
from dataclasses import replace

from ..options import PresetName
from .method import SwarmMethod
from .paper import PublishedMethod
from .particles import SwarmSettings

Method = SwarmMethod | PublishedMethod

_SWARM = SwarmSettings(
    iterations=7,
    attraction=1.5,
    inertia=(0.7, 0.2),
    max_speed=(3, 1.5, 5, 2.5),
    crowding_xy=(9, 5),
    max_subswarms=512,
    min_fitness=0.12,
    subswarm_size=16,
    recluster_every=8,  # more than `iterations`, so it applies only to `thorough`
    kmeans_iterations=1,
)
# An octave's smallest plates get the weakest heatmap, so each preset starts slightly below its
# documented minimum size.
BALANCED = SwarmMethod(
    min_size_fraction=10 / 512, min_size_cap=26, swarm=_SWARM, second_pass=True, ocr_rescoring=True
)
PRESETS: dict[PresetName, Method] = {
    "balanced": BALANCED,
    "fast": SwarmMethod(
        min_size_fraction=10 / 320,
        min_size_cap=math.inf,
        roi_threshold_factor=1.5,
        swarm=replace(_SWARM, iterations=3, min_fitness=0.15),
        nms_iou=0.3,
        second_pass=False,
        ocr_rescoring=False,
    ),
    "thorough": replace(
        BALANCED,
        min_size_fraction=10 / 1024,
        min_size_cap=13,
        swarm=replace(_SWARM, iterations=12, min_fitness=0.08, kmeans_iterations=2),
        any_angle=True,
        roi_threshold_factor=0.5,
    ),
    "paper": PublishedMethod(),
}
