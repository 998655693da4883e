"""The particles' initial positions and bounds."""

import math

import numpy as np

from ..imaging.arrays import Floats

_MIN_HEATMAP = 0.2
_PARTICLES_PER_CELL = 2
_MAX_PARTICLES = 8192
# Logarithms of the size and of the aspect's square root, for a plate's core, in heatmap cells.
_LOG_MIN = np.array([math.log(3.5), math.log(0.8)], np.float32)
_LOG_RANGE = np.array([math.log(15.0), math.log(2.2)], np.float32) - _LOG_MIN
_TO_LOG_WH = np.array([[1, 1], [1, -1]], np.float32)


def seed_particles(heatmap: Floats, rng: np.random.Generator) -> Floats:
    """`cxcywh` rectangles of random plate-like shape, centred on cells above `_MIN_HEATMAP`."""
    # Every second column is enough: the narrowest plate is three cells wide.
    grid = heatmap[:, ::2]
    cells = np.flatnonzero(grid > _MIN_HEATMAP).repeat(_PARTICLES_PER_CELL)
    if len(cells) > _MAX_PARTICLES:
        cells = rng.choice(cells, _MAX_PARTICLES, replace=False)
    rows, columns = np.divmod(cells, grid.shape[1])
    particles = np.empty((len(cells), 4), np.float32)
    particles[:, 0] = 2 * columns + 0.5
    particles[:, 1] = rows + 0.5
    shapes = rng.random((len(cells), 2), np.float32) * _LOG_RANGE + _LOG_MIN
    particles[:, 2:] = np.exp(shapes.dot(_TO_LOG_WH))
    return particles


def get_particle_bounds(heatmap: Floats) -> tuple[Floats, Floats]:
    height, width = heatmap.shape
    return np.array([0, 0, 2.5, 1.5]), np.array([width, height, 44, 26])
