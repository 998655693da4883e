import cv2
import numpy as np
import pytest

from plate_locator.detection.bands import compute_dog_bands, compute_dog_responses, unpack_bands
from plate_locator.detection.fitness import build_heatmap_fitness, build_texture_fitness


def test_heatmap_fitness_matches_its_formula_at_fractional_coordinates():
    heatmap = np.random.default_rng(0).random((40, 60), np.float32)
    fine = heatmap.repeat(10, axis=0).repeat(10, axis=1) / 100
    inside, grown = fine[178:228, 254:354].sum(), fine[158:248, 224:384].sum()
    (value,) = build_heatmap_fitness(heatmap)(np.array([[30.4, 20.3, 10, 5]], np.float32))
    assert value == pytest.approx(inside / (50 + 2 * (grown - inside) + 3), rel=1e-3)


def test_exact_rectangle_is_fittest():
    heatmap = np.zeros((40, 60), np.float32)
    heatmap[17:23, 20:40] = 1
    changes = np.vstack([np.zeros(4), np.eye(4), -np.eye(4)])
    assert (
        build_heatmap_fitness(heatmap)(
            (changes + np.array([30, 20, 20, 6])).astype(np.float32)
        ).argmax()
        == 0
    )


@pytest.mark.parametrize(("combine", "function"), [("sum", np.sum), ("norm", np.linalg.norm)])
def test_published_fitness_is_the_standard_deviation_inside(bgr, combine, function):
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    deviations = [response[480:520, 250:350].std() for response in compute_dog_responses(grey)]
    (value,) = build_texture_fitness(grey, combine)(np.array([[300, 500, 100, 40]], np.float32))
    assert value == pytest.approx(function(deviations), rel=1e-3)


def test_each_band_responds_to_its_own_scale():
    """The band from sigma a to b peaks at period 2π √((b² - a²) / (4 ln(b / a))): 6.5, then 13."""
    periods = 3, 6.5, 13, 40
    waves = (128 + 60 * np.sin(2 * np.pi * np.arange(256) / period) for period in periods)
    strengths = [
        [each.std() for each in compute_dog_responses(np.tile(wave, (32, 1)))] for wave in waves
    ]
    assert np.argmax(strengths, axis=0).tolist() == [0, 1, 2]


def test_bands_hardly_change_with_exposure():
    grey = cv2.resize(np.random.default_rng(0).integers(0, 256, (24, 32), np.uint8), (128, 96))
    for bright, dim in zip(
        unpack_bands(compute_dog_bands(grey)),
        unpack_bands(compute_dog_bands(grey // 2)),
        strict=True,
    ):
        assert np.abs(bright.astype(int) - dim).mean() < 0.15 * bright.std()
