"""Two-level clustering: the cells of each tile, and then the tiles' centres."""

from dataclasses import dataclass

import numpy as np

from ..errors import OptionError
from ..imaging.arrays import Floats, Indices, Pixels
from ..imaging.tiles import split_into_tiles
from .k_selection import choose_k
from .texture import describe_cells


@dataclass(frozen=True)
class Segmentation:
    labels: Indices
    """(rows, columns): the kind of each whole cell."""
    centres: Floats
    """(kinds, 8): each kind's features."""
    cell: int


def segment(image: Pixels, cell: int = 16, tile_cells: int = 32, max_k: int = 8) -> Segmentation:
    """Sort a BGR image's cells into kinds, reading one tile of `tile_cells` a side at a time.

    `image` may be a `numpy.memmap`. At both levels K is chosen at the elbow, from Ward starts.
    """
    if image.ndim != 3 or tile_cells < 1 or not 2 <= cell <= min(image.shape[:2]):
        raise OptionError(f"cannot cut an image of shape {image.shape} into BGR cells of {cell}")
    labels = np.empty((image.shape[0] // cell, image.shape[1] // cell), np.int32)
    centres: list[Floats] = []
    for tile in split_into_tiles(labels.shape, tile_cells):
        left, top, right, bottom = (edge * cell for edge in tile.core)
        features = describe_cells(np.asarray(image[top:bottom, left:right]), cell)
        clusters = choose_k(features.reshape(-1, features.shape[2]), max_k, start="ward").clusters
        labels[tile.window] = len(centres) + clusters.labels.reshape(features.shape[:2])
        centres.extend(clusters.centres)
    if len(centres) <= max_k and labels.size <= tile_cells**2:  # one tile has no second level
        return Segmentation(labels, np.array(centres), cell)
    kinds = choose_k(centres, max_k, start="ward").clusters
    return Segmentation(kinds.labels.astype(np.int32)[labels], kinds.centres, cell)
