"""A record of one real run: its time by step and, only when asked for, its workings."""

from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from ..imaging.arrays import Floats, Indices
from ..imaging.tiles import Tile
from ..results import Result
from .atlas import Atlas
from .particles import Swarm


class Stopwatch:
    def __init__(self) -> None:
        self.steps_ms: dict[str, float] = {}
        self._last = perf_counter()

    def record_lap(self, step: str) -> None:
        """Count the time since the last lap towards `step`."""
        before, self._last = self._last, perf_counter()
        self.steps_ms[step] = self.steps_ms.get(step, 0.0) + (self._last - before) * 1000


@dataclass(frozen=True)
class Iteration:
    positions: Floats
    """(particles, 4) `cxcywh` in the tile's heatmap cells."""
    labels: Indices
    """Each particle's subswarm."""
    bests: Floats
    """(subswarms, 4) `cxcywh`"""
    fitness: Floats
    """(subswarms,) the fitness of `bests`."""


@dataclass
class TileTrace:
    tile: Tile
    iterations: list[Iteration] = field(default_factory=list)

    def record_iteration(self, swarm: Swarm) -> None:
        leaders = swarm.find_leaders()
        bests, fitness = swarm.best_positions[leaders], swarm.best_fitness[leaders]
        self.iterations.append(Iteration(swarm.positions.copy(), swarm.labels, bests, fitness))


@dataclass
class Trace:
    """Filled in by `Locator.explain`."""

    result: Result = field(init=False)
    atlas: Atlas = field(init=False)
    heatmap: Floats = field(init=False)
    """For each cell of the atlas."""
    tiles: list[TileTrace] = field(default_factory=list)
    candidates: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """`xyxy` in the image: what the swarm handed to the verifier."""
    fitness: Floats = field(default_factory=lambda: np.empty(0))
    scores: Floats = field(default_factory=lambda: np.empty(0))
    """The verifier's score for each candidate."""
    corners: Floats = field(default_factory=lambda: np.empty((0, 4, 2)))
    """The corners that it found for each."""
    kept: list[int] = field(default_factory=list)
    """The candidates that became the result's plates."""
