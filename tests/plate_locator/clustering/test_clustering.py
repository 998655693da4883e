import tracemalloc

import cv2
import numpy as np
import pytest

from plate_locator import OptionError
from plate_locator.clustering import (
    FEATURES,
    choose_k,
    describe_patches,
    flag_outliers,
    kmeans,
    segment,
)
from plate_locator.clustering.lloyd import run_lloyd
from tests.measures.outliers import find_gross_errors, simulate_series


def make_blobs(k, spread=0.4):
    angles = np.arange(k) * 2 * np.pi / k
    centres = 10 * np.column_stack([np.cos(angles), np.sin(angles)]).repeat(60, axis=0)
    return centres + np.random.default_rng(k).normal(0, spread, centres.shape)


def run_opencv_kmeans(points, k, labels=None):
    cv2.setRNGSeed(0)
    flags = cv2.KMEANS_PP_CENTERS if labels is None else cv2.KMEANS_USE_INITIAL_LABELS
    stop = cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 100, 0
    return cv2.kmeans(
        points.astype(np.float32), k, labels, stop, 10 if labels is None else 1, flags
    )


@pytest.mark.parametrize("start", ["random", "ward", "crowding"])
def test_every_initialisation_reaches_opencv_sse(start):
    points = make_blobs(4, spread=1)
    clusters = kmeans(points, 4, start=start, fitness=np.ones(len(points)), radius=8)
    assert clusters.sse == pytest.approx(run_opencv_kmeans(points, 4)[0], rel=1e-4)


def test_same_initial_centres_give_opencv_iterations():
    points = np.random.default_rng(0).random((400, 3))
    first = run_lloyd(points, points[:5], 1).labels
    sse, labels, _ = run_opencv_kmeans(points, 5, first.astype(np.int32)[:, None])
    own = run_lloyd(points, points[:5], 100)
    assert (own.labels.tolist(), own.sse) == (
        labels.ravel().tolist(),
        pytest.approx(sse, rel=1e-4),
    )


def test_crowding_chooses_k():
    points = make_blobs(5)
    assert len(kmeans(points, start="crowding", fitness=points[:, 0], radius=5).centres) == 5


def test_no_cluster_is_left_empty():
    assert set(
        run_lloyd(make_blobs(2), np.array([[0.0, 0], [900, 900], [999, 999]]), 50).labels
    ) == {
        0,
        1,
        2,
    }
    for start in ("random", "ward"):
        assert set(kmeans(np.ones((9, 2)), 3, start=start).labels) == {0, 1, 2}


def test_points_far_from_the_origin():
    assert kmeans(make_blobs(3) + 1e10, 3).sse == pytest.approx(
        kmeans(make_blobs(3), 3).sse, rel=1e-3
    )


@pytest.mark.parametrize(("points", "k"), [([], 1), ([1, 2], 3), ([1, 2], 0), ([1, np.nan], 1)])
def test_invalid_input_raises(points, k):
    with pytest.raises(OptionError):
        kmeans(points, k)


@pytest.mark.parametrize("by", ["elbow", "silhouette"])
@pytest.mark.parametrize("k", [2, 3, 5])
def test_choice_of_k(by, k):
    assert choose_k(make_blobs(k), by=by, start="ward").k == k


def test_no_structure_is_one_cluster():
    assert choose_k(make_blobs(1), by="silhouette").k == 1
    assert choose_k(np.zeros((10, 2))).k == 1


def test_outliers_among_clusters():
    flagged = flag_outliers(np.vstack([make_blobs(3), [[0, 0], [60, 60]]]))
    assert np.flatnonzero(flagged).tolist() == [180, 181]


def test_gross_errors_in_a_series():
    series, wrong = simulate_series(np.random.default_rng(9), 0.1, 1)
    flagged = find_gross_errors(series)
    assert wrong.sum() == 169
    assert flagged[wrong].mean() >= 0.95
    assert (flagged & ~wrong).mean() <= 0.01


def test_features():
    patches = np.zeros((2, 16, 16, 3), np.uint8)
    patches[0, ..., 1] = 240
    patches[1] = np.random.default_rng(0).integers(0, 256, (16, 16, 1))
    green, noise = (dict(zip(FEATURES, row, strict=True)) for row in describe_patches(patches))
    assert [green[name] for name in FEATURES] == pytest.approx(
        [0, 1, 0, 1, 1, 1 / 3, 1, 80 / 255], abs=1e-3
    )
    assert noise["entropy"] > 0.8 > 0.3 > noise["homogeneity"]
    assert noise["saturation"] == 0


def paint_three_textures(image):
    third = image.shape[1] // 3
    image[:, :third] = (200, 120, 40)
    image[:, third : 2 * third] = np.random.default_rng(0).integers(
        0, 256, (len(image), third, 1), np.uint8
    )
    image[:, 2 * third :] = 30
    return image


def test_two_levels_join_the_same_kind_across_tiles():
    labels = segment(
        paint_three_textures(np.empty((256, 384, 3), np.uint8)), cell=16, tile_cells=5
    ).labels
    kinds = [set(part.ravel()) for part in np.hsplit(labels, 3)]
    assert [len(kind) for kind in kinds] == [1, 1, 1]
    assert len(set.union(*kinds)) == 3


def test_memory_is_bounded_for_a_memory_mapped_image(tmp_path):
    image = paint_three_textures(
        np.memmap(tmp_path / "image", np.uint8, "w+", shape=(3072, 3072, 3))
    )
    segment(image[:512, :512], cell=64, tile_cells=4)  # imports
    tracemalloc.start()
    segment(image, cell=64, tile_cells=8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes / 6
