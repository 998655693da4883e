"""k-means for callers: checks the input, and chooses where Lloyd's algorithm starts."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..errors import OptionError
from ..extras import import_extra
from ..imaging.arrays import Floats
from .lloyd import Clusters, compute_centroids, run_lloyd, select_crowding_centres

Start = Literal["random", "ward", "crowding"]
_MAX_WARD_POINTS = 2000  # Ward's memory is quadratic, so a larger set is sampled


def validate_points(points: ArrayLike) -> Floats:
    array = np.asarray(points, np.float64)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size:
        raise OptionError(f"points must have shape (points, dimensions), not {array.shape}")
    if not np.isfinite(array).all():
        raise OptionError("points must be finite")
    return array


def kmeans(
    points: ArrayLike,
    k: int | None = None,
    *,
    start: Start = "random",
    restarts: int = 10,
    fitness: ArrayLike | None = None,
    radius: float | None = None,
    max_iterations: int = 300,
    rng: np.random.Generator | int = 0,
) -> Clusters:
    """Lloyd's algorithm.

    Args:
        points: (points, dimensions), or (points,).
        k: How many clusters. For "crowding" it is only an upper limit, and may be left out.
        start: "random" keeps the least SSE of `restarts` runs from random points. "ward" starts
            from Ward's hierarchical clustering. "crowding" starts from the points of highest
            `fitness` that are more than `radius` apart.
        rng: A seed or a generator. Nothing else is random.

    Raises:
        OptionError: A point is not finite, or an argument is impossible.
        MissingExtraError: "ward" needs the extra `calibrate`.
    """
    data, rng = validate_points(points), np.random.default_rng(rng)
    k = len(data) if k is None and start == "crowding" else k
    if k is None or not 1 <= k <= len(data):
        raise OptionError(f"k must be from 1 to the number of points, {len(data)}, not {k}")
    if min(restarts, max_iterations) < 1:
        raise OptionError("restarts and max_iterations must be at least 1")
    origin = data.mean(axis=0)
    data = data - origin  # far from the origin, squared distances lose their precision

    if start == "random":
        starts = [data[rng.choice(len(data), k, replace=False)] for _ in range(restarts)]
    elif start == "ward":
        starts = [_compute_ward_centres(data, k, rng)]
    elif start == "crowding":
        values = np.asarray(fitness, np.float64)
        if (
            radius is None
            or not radius >= 0
            or values.shape != (len(data),)
            or not np.isfinite(values).all()
        ):
            raise OptionError("crowding needs a radius, and a finite fitness for each point")
        starts = [data[select_crowding_centres(data, values, radius, k)]]
    else:
        raise OptionError(f"start must be 'random', 'ward' or 'crowding', not {start!r}")
    best = min((run_lloyd(data, each, max_iterations) for each in starts), key=lambda run: run.sse)
    return Clusters(best.centres + origin, best.labels, best.sse)


def _compute_ward_centres(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    if k == 1:
        return points[:1]
    hierarchy = import_extra("scipy.cluster.hierarchy")
    sample = rng.permutation(points)[: max(k, _MAX_WARD_POINTS)]
    labels = hierarchy.fcluster(hierarchy.ward(sample), k, "maxclust") - 1
    centres = compute_centroids(sample, labels, np.bincount(labels))
    return np.vstack([centres, sample[: k - len(centres)]])  # ties in the tree can give too few
