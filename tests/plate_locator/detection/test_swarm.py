from dataclasses import replace

import numpy as np
import pytest

from plate_locator import Locator
from plate_locator.detection.fitness import build_heatmap_fitness
from plate_locator.detection.presets import BALANCED
from plate_locator.detection.seeding import get_particle_bounds, seed_particles
from plate_locator.detection.swarm import optimise_swarm
from plate_locator.imaging.boxes import compute_iou, to_xyxy
from tests.support import assert_finds

SETTINGS = replace(BALANCED.swarm, iterations=30)


def run_swarm(boxes, settings=SETTINGS, observe=None):
    heatmap, rng = np.zeros((120, 200), np.float32), np.random.default_rng(0)
    for left, top, right, bottom in boxes:
        heatmap[top:bottom, left:right] = 1
    particles = seed_particles(heatmap, rng)
    return optimise_swarm(
        build_heatmap_fitness(heatmap),
        particles,
        get_particle_bounds(heatmap),
        settings,
        rng,
        observe,
    )


@pytest.mark.parametrize("count", [0, 1, 3, 12])
def test_one_subswarm_converges_on_each_patch_without_a_count(count):
    boxes = np.array(
        [
            [10 + n % 4 * 48, 15 + n // 4 * 35, 20 + n % 4 * 48 + n, 21 + n // 4 * 35]
            for n in range(count)
        ]
    )
    found, _ = run_swarm(boxes)
    assert len(found) == count
    assert (compute_iou(boxes.reshape(-1, 4), to_xyxy(found)).max(axis=1, initial=0) > 0.8).all()


def test_converging_subswarms_are_reclustered():
    counts = []
    run_swarm([[50, 50, 70, 58]], observe=lambda swarm: counts.append(len(swarm.members)))
    assert (len(counts), counts[-1]) == (31, 1)
    assert counts[0] > 1


def test_iterations_improve_on_the_seeds():
    boxes = [[50, 50, 80, 58]]
    assert (
        run_swarm(boxes)[1].max()
        > run_swarm(boxes, replace(SETTINGS, iterations=0))[1].max() + 0.03
    )


def test_speeds_and_bounds_hold():
    def check_swarm(swarm):
        assert (np.abs(swarm.velocities) <= np.array(SETTINGS.max_speed) + 1e-6).all()
        assert (swarm.positions[:, :2] >= 0).all()

    assert len(run_swarm([[0, 0, 12, 5]], observe=check_swarm)[0]) == 1


@pytest.mark.parametrize("combine", ["sum", "norm"])
def test_papers_method_finds_striped_patches(combine):
    grey, boxes = np.full((300, 640), 120, np.uint8), [[100, 170, 220, 202], [420, 120, 540, 152]]
    for left, top, right, bottom in boxes:
        grey[top:bottom, left:right] = 255 * (np.arange(120) // 4 % 2)
    locator = Locator("paper", plate_count=2, plate_size=(120, 32), combine=combine)
    assert_finds(locator.locate(grey), boxes)
    assert locator.locate(np.full_like(grey, 120)).plates == ()
