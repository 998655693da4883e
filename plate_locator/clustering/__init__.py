"""k-means, and what is built on it: the choice of K, outliers, and segmenting large images."""

from .initialisation import kmeans
from .k_selection import Choice, choose_k
from .lloyd import Clusters
from .outliers import flag_outliers
from .segmentation import Segmentation, segment
from .texture import FEATURES, describe_cells, describe_patches

__all__ = [
    "FEATURES",
    "Choice",
    "Clusters",
    "Segmentation",
    "choose_k",
    "describe_cells",
    "describe_patches",
    "flag_outliers",
    "kmeans",
    "segment",
]
