"""Chooses from a sequence with a NumPy generator, without converting it to an array."""

from collections.abc import Sequence

import numpy as np


def choose_item[T](rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]
