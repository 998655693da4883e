"""Step 3: predicts the plate heatmap, and a small-object score for each block."""

from ..imaging.arrays import Floats, Pixels
from ..inference.network import Network

CELL = 2
"""Atlas pixels along one side of an heatmap cell."""
BLOCK = 4
"""Cells along one side of a block. A block's outputs are its cells, then its small-object score."""
BLOCK_SIDE = BLOCK * CELL
"""In atlas pixels."""
OUTPUTS = BLOCK**2 + 1
CORE_FRACTION = 0.8
"""The heatmap marks this fraction of a plate's width and height, to separate adjacent plates."""


def predict_heatmaps(network: Network, bands: Pixels) -> tuple[Floats, Floats]:
    """The heatmap value of each cell and the small-object score of each block, from 0 to 1."""
    blocks = network(bands[None])[0]
    rows, columns = blocks.shape[:2]
    cells = blocks[..., :-1].reshape(rows, columns, BLOCK, BLOCK).swapaxes(1, 2)
    return cells.reshape(rows * BLOCK, columns * BLOCK), blocks[..., -1]
