"""Eight numbers that describe a patch: five of texture, and three of colour."""

import numpy as np

from ..errors import OptionError
from ..extras import import_extra
from ..imaging.arrays import Floats, Pixels

FEATURES = (
    "contrast",
    "correlation",
    "entropy",
    "homogeneity",
    "energy",
    "hue",
    "saturation",
    "intensity",
)
_LEVELS = 16
_DIRECTIONS = (0, np.pi / 2)


def describe_patches(patches: Pixels) -> Floats:
    """(patches, rows, columns, 3) BGR as (patches, 8) `FEATURES`, each scaled to about 0 to 1.

    The scaling is fixed, so features from different tiles and frames can be compared.
    """
    if patches.ndim != 4 or patches.shape[3] != 3 or patches.dtype != np.uint8:
        raise OptionError(
            f"expected uint8 BGR patches, not {patches.dtype} of shape {patches.shape}"
        )
    skimage = import_extra("skimage.feature")
    blue, green, red = np.moveaxis(patches, 3, 0)
    levels = ((blue.astype(np.uint16) + green + red) // (768 // _LEVELS)).astype(np.uint8)
    # Grey-level co-occurrence matrices (GLCM), stacked where scikit-image expects distances.
    matrices = np.concatenate(
        [skimage.graycomatrix(each, [1], _DIRECTIONS, _LEVELS, symmetric=True) for each in levels],
        axis=2,
    ).sum(axis=3, keepdims=True)
    contrast, correlation, entropy, homogeneity, energy = (
        skimage.graycoprops(matrices, name)[:, 0] for name in FEATURES[:5]
    )

    b, g, r = (channel.mean(axis=(1, 2)) / 255 for channel in (blue, green, red))
    intensity = (b + g + r) / 3
    saturation = 1 - (np.minimum.reduce([b, g, r]) + 1e-6) / (intensity + 1e-6)
    hue = np.arctan2(3**0.5 * (g - b), 2 * r - g - b) / (2 * np.pi) % 1
    hue *= np.minimum(1, 5 * saturation)  # a grey patch's hue is only noise
    texture = (
        np.sqrt(contrast) / 4,
        (correlation + 1) / 2,
        entropy / np.log(_LEVELS**2),
        homogeneity,
        energy,
    )
    return np.column_stack([*texture, hue, saturation, intensity])


def describe_cells(image: Pixels, cell: int) -> Floats:
    """(rows, columns, 8) for the whole squares of side `cell` in a BGR image."""
    rows, columns = image.shape[0] // cell, image.shape[1] // cell
    squares = image[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell, -1)
    patches = squares.swapaxes(1, 2).reshape(rows * columns, cell, cell, -1)
    return describe_patches(patches).reshape(rows, columns, -1)
