"""The project's one k-means iteration, and crowding. `kmeans` validates their input."""

from dataclasses import dataclass

import numpy as np

from ..imaging.arrays import Floats, Indices

_PRODUCTS_AT_ONCE = 1 << 17  # bounds memory, and is too few for OpenBLAS to start its threads


@dataclass(frozen=True)
class Clusters:
    centres: Floats
    """(k, dimensions), each the mean of its points."""
    labels: Indices
    """(points,) rows of `centres`. No cluster is empty."""
    sse: float
    """The sum of squared distances from the points to their centres."""


def assign_labels(points: Floats, centres: Floats) -> Indices:
    # |p - c|² = |p|² - 2 p·c + |c|², and the first term is the same for every centre.
    weights, offsets = -2 * centres.T, (centres * centres).sum(axis=1)
    labels = np.empty(len(points), np.intp)
    rows = max(1, _PRODUCTS_AT_ONCE // centres.size)
    for start in range(0, len(points), rows):
        distances = points[start : start + rows].dot(weights)
        distances += offsets
        labels[start : start + rows] = distances.argmin(axis=1)
    return labels


def compute_centroids(points: Floats, labels: Indices, counts: Indices) -> Floats:
    sums = [np.bincount(labels, column, len(counts)) for column in points.T]
    return np.asarray((np.array(sums) / counts).T, points.dtype)


def run_lloyd(points: Floats, centres: Floats, max_iterations: int) -> Clusters:
    """Assign and average until no point changes cluster. Needs at least a point per centre."""
    labels = None
    for _ in range(max_iterations):
        previous, labels = labels, assign_labels(points, centres)
        counts = np.bincount(labels, minlength=len(centres))
        if not counts.all():
            _fill_empty_clusters(points, centres, labels, counts)
        if previous is not None and (labels == previous).all():
            break
        centres = compute_centroids(points, labels, counts)
    assert labels is not None
    residuals = (points - centres.take(labels, axis=0)).ravel()
    return Clusters(centres, labels, float(residuals.dot(residuals)))


def _fill_empty_clusters(points: Floats, centres: Floats, labels: Indices, counts: Indices) -> None:
    """Give each empty cluster the worst-served point that its own cluster can spare."""
    errors = ((points - centres[labels]) ** 2).sum(axis=1)
    for empty in np.flatnonzero(counts == 0):
        moved = np.where(counts[labels] > 1, errors, -1).argmax()
        counts[labels[moved]] -= 1
        labels[moved], counts[empty] = empty, 1


def select_crowding_centres(
    points: Floats, fitness: Floats, radius: float, max_count: int
) -> Indices:
    """Fittest first, take each point further than `radius` from all taken, up to `max_count`."""
    columns = np.ascontiguousarray(points.T)
    free = fitness.astype(np.float64)
    taken: list[int] = []
    while len(taken) < max_count and free[best := int(free.argmax())] > -np.inf:
        taken.append(best)
        offsets = columns - columns[:, best, None]
        offsets *= offsets
        free[offsets.sum(axis=0) <= radius * radius] = -np.inf
    return np.array(taken, np.intp)
