"""A swarm's state and its settings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..clustering.lloyd import select_crowding_centres
from ..imaging.arrays import Floats, Indices


@dataclass(frozen=True, kw_only=True)
class SwarmSettings:
    """Lengths are in the fitness's own pixels."""

    iterations: int
    attraction: float
    """c1 = c2: the pull of a particle's own best and of its subswarm's."""
    inertia: tuple[float, float]
    """At the first and last iteration; it falls linearly between them."""
    max_speed: tuple[float, ...]
    crowding_xy: tuple[float, float]
    """Centres closer than this ellipse crowd each other."""
    max_subswarms: int
    min_fitness: float = -np.inf
    """Centres are taken down to this floor, which makes their number automatic."""
    subswarm_size: int | None = None
    """Give every subswarm this many particles, or leave the split as k-means made it."""
    recluster_every: int = 1
    """Iterations between checks for subswarms that have converged on each other."""
    kmeans_iterations: int = 10
    choose_centres: Callable[[Floats, Floats, float, int], Indices] = select_crowding_centres


@dataclass
class Swarm:
    """Rows are particles, grouped by subswarm; columns are `cxcywh`."""

    positions: Floats
    velocities: Floats
    best_positions: Floats
    best_fitness: Floats
    labels: Indices
    members: Indices
    """(subswarms, largest subswarm) rows of each subswarm, short ones padded with repeats."""

    def find_leaders(self) -> Indices:
        """The row of each subswarm's best particle."""
        # A subswarm's rows are consecutive, and argmax takes the first of equals, never a repeat.
        rows: Indices = self.members[:, 0] + self.best_fitness.take(self.members).argmax(axis=1)
        return rows


Observer = Callable[[Swarm], None]
