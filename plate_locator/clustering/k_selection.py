"""Chooses the number of clusters."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..errors import OptionError
from ..extras import import_extra
from .initialisation import Start, kmeans, validate_points
from .lloyd import Clusters

_MAX_SILHOUETTE_POINTS = 2000  # its time is quadratic
_MIN_SILHOUETTE = 0.5  # below this, the usual reading is that there is no clear structure


@dataclass(frozen=True)
class Choice:
    clusters: Clusters
    """At the chosen K."""
    sse: tuple[float, ...]
    """For K = 1, 2, ..."""
    silhouettes: tuple[float, ...]
    """For K = 2, 3, ...; empty when K was chosen by the elbow."""

    @property
    def k(self) -> int:
        return len(self.clusters.centres)


def choose_k(
    points: ArrayLike,
    max_k: int = 8,
    *,
    by: Literal["elbow", "silhouette"] = "elbow",
    start: Start = "random",
    rng: np.random.Generator | int = 0,
) -> Choice:
    """Runs `kmeans` with each K up to `max_k`, and chooses one.

    Args:
        by: "elbow" takes the sharpest bend in the curve of SSE, and finds one even in a single
            blob. "silhouette" takes the highest mean silhouette, or K = 1 if none exceeds 0.5.

    Raises:
        OptionError: A point is not finite, or an argument is impossible.
        MissingExtraError: "silhouette" and "ward" need the extra `calibrate`.
    """
    if by not in ("elbow", "silhouette"):
        raise OptionError(f"by must be 'elbow' or 'silhouette', not {by!r}")
    if max_k < 1:
        raise OptionError(f"max_k must be at least 1, not {max_k}")
    data, rng = validate_points(points), np.random.default_rng(rng)
    max_count = min(max_k, len(np.unique(data, axis=0)), max(1, len(data) - 1))
    runs = [kmeans(data, k, start=start, rng=rng) for k in range(1, max_count + 1)]
    sse = tuple(run.sse for run in runs)
    if by == "elbow":
        return Choice(runs[_find_elbow(sse)], sse, ())

    score = import_extra("sklearn.metrics").silhouette_score
    silhouettes = []
    for run in runs[1:]:
        # A sample, with one point from every cluster so that none goes missing.
        firsts = np.unique(run.labels, return_index=True)[1]
        rows = np.union1d(rng.permutation(len(data))[:_MAX_SILHOUETTE_POINTS], firsts)
        silhouettes.append(float(score(data[rows], run.labels[rows])))
    return Choice(runs[int(np.argmax([_MIN_SILHOUETTE, *silhouettes]))], sse, tuple(silhouettes))


def _find_elbow(sse: tuple[float, ...]) -> int:
    """The point furthest below the chord of the curve of root SSE.

    The root is a length. On SSE itself the first, largest drop hides every later bend.
    """
    spread = np.sqrt(sse)
    if spread[-1] <= 1e-9 * spread[0]:  # a perfect fit: more clusters cannot help
        return int(np.argmax(spread <= 1e-9 * spread[0]))
    return int(np.argmax(np.linspace(spread[0], spread[-1], len(spread)) - spread))
