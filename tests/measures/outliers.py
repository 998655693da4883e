"""Simulated measurement series with gross errors."""

import numpy as np

from plate_locator.clustering import flag_outliers
from plate_locator.extras import import_extra
from plate_locator.imaging.arrays import Floats, Mask

_POINTS, _SCATTERED, _CONSECUTIVE, _NOISE = 17_280, 149, 20, 0.01


def simulate_series(
    rng: np.random.Generator, minimum: float, maximum: float
) -> tuple[Floats, Mask]:
    """16 orbits of deviation 1, with errors of `minimum` to `maximum`; and their indices."""
    orbits = np.linspace(0, 16 * 2 * np.pi, _POINTS)
    clean = sum(np.sin(n * orbits + rng.uniform(0, 7)) / n**2 for n in (1, 2, 3, 4.3, 6.7))
    start = rng.integers(100, _POINTS - 100)
    run = np.arange(start, start + _CONSECUTIVE)
    wrong = np.isin(
        np.arange(_POINTS),
        [*run, *rng.choice(np.setdiff1d(np.arange(_POINTS), run), _SCATTERED, False)],
    )
    signs = rng.choice((-1, 1), _POINTS)
    signs[run] = signs[start]  # the hard case: the run looks like a step in the signal
    series = clean / np.std(clean) + rng.normal(0, _NOISE, _POINTS)
    return series + wrong * signs * rng.uniform(minimum, maximum, _POINTS), wrong


def find_gross_errors(series: Floats) -> Mask:
    """Cluster what a smooth curve leaves over; then refit it without what was flagged."""
    trend, index = (
        import_extra("scipy.ndimage").median_filter(series, 61, mode="nearest"),
        np.arange(len(series)),
    )
    for _ in range(3):
        flagged = flag_outliers(series - trend)
        mended = np.interp(index, index[~flagged], series[~flagged])
        trend = import_extra("scipy.signal").savgol_filter(mended, 61, 3)
    return flagged
