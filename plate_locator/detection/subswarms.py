"""Step 5: crowding k-means splits the swarm into one subswarm for each plate."""

import numpy as np

from ..clustering.lloyd import compute_centroids, run_lloyd
from ..imaging.arrays import Floats
from .particles import Swarm, SwarmSettings


def _normalise_centres(positions: Floats, settings: SwarmSettings) -> Floats:
    """Centres, in units that make the crowding ellipse a circle of radius 1."""
    return positions[:, :2] / np.array(settings.crowding_xy, np.float32)


def split_swarm(
    positions: Floats,
    velocities: Floats | None,
    best_positions: Floats,
    best_fitness: Floats,
    settings: SwarmSettings,
    rng: np.random.Generator,
) -> Swarm:
    """Crowding k-means. Particles that have no `velocities` yet are given random ones."""
    points = _normalise_centres(best_positions, settings)
    centres = settings.choose_centres(points, best_fitness, 1.0, settings.max_subswarms)
    labels = run_lloyd(points, points[centres], settings.kmeans_iterations).labels
    order = np.lexsort((-best_fitness, labels))
    counts = np.bincount(labels)
    ranks = np.arange(settings.subswarm_size or counts.max())
    members = (counts.cumsum() - counts)[:, None] + ranks % counts[:, None]
    if settings.subswarm_size:  # keep each one's fittest, and clone them where there are too few
        order = order[members.ravel()]
        members = np.arange(members.size).reshape(members.shape)
    if velocities is None:
        velocities = rng.random((len(order), positions.shape[1]), np.float32) * 2 - 1
        velocities *= np.array(settings.max_speed, np.float32)
    else:
        velocities = velocities.take(order, axis=0)
    return Swarm(
        positions.take(order, axis=0),
        velocities,
        best_positions.take(order, axis=0),
        best_fitness[order],
        labels[order],
        members,
    )


def is_crowded(swarm: Swarm, settings: SwarmSettings) -> bool:
    """Whether the centroids of any two subswarms have come within the crowding distance."""
    points = _normalise_centres(swarm.best_positions, settings)
    centroids = compute_centroids(points, swarm.labels, np.bincount(swarm.labels))
    distances = ((centroids[:, None] - centroids) ** 2).sum(axis=2)
    return bool(np.count_nonzero(distances <= 1) > len(centroids))
