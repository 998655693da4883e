"""Exponential backoff with jitter."""

import random
from collections.abc import Iterator

_INITIAL_DELAY_SECONDS = 0.5


def generate_backoff_delays(max_seconds: float) -> Iterator[float]:
    """Endless delays in seconds, which start at 0.5 and double up to `max_seconds`.

    Each has ±20% jitter, so that clients that failed together do not retry together.
    """
    delay = _INITIAL_DELAY_SECONDS
    while True:
        yield delay * random.uniform(0.8, 1.2)
        delay = min(2 * delay, max_seconds)
