"""Step 6: particle swarm optimisation moves each subswarm onto its plate."""

import numpy as np

from ..imaging.arrays import Floats
from .fitness import Fitness
from .particles import Observer, Swarm, SwarmSettings
from .subswarms import is_crowded, split_swarm


def optimise_swarm(
    fitness: Fitness,
    particles: Floats,
    bounds: tuple[Floats, Floats],
    settings: SwarmSettings,
    rng: np.random.Generator,
    observe: Observer | None = None,
) -> tuple[Floats, Floats]:
    """Each subswarm's best `cxcywh` rectangle and its fitness.

    `bounds` are the least and greatest `cxcywh`. `observe` sees the swarm after the first split
    and after each iteration, and must copy what it keeps.
    """
    values = fitness(particles) if len(particles) else np.empty(0, np.float32)
    is_fit = values >= settings.min_fitness
    particles, values = particles[is_fit], values[is_fit]
    if not len(particles):
        return particles, values

    swarm = split_swarm(particles, None, particles, values, settings, rng)
    limits = _build_limits(swarm, bounds, settings)
    first, last = settings.inertia
    for iteration in range(settings.iterations):
        if observe:
            observe(swarm)
        if iteration and iteration % settings.recluster_every == 0 and is_crowded(swarm, settings):
            state = swarm.positions, swarm.velocities, swarm.best_positions, swarm.best_fitness
            swarm = split_swarm(*state, settings, rng)
            limits = _build_limits(swarm, bounds, settings)
        inertia = first + (last - first) * iteration / max(1, settings.iterations - 1)
        _move_particles(swarm, inertia, settings.attraction, limits, rng)
        _update_bests(swarm, fitness(swarm.positions))
    if observe:
        observe(swarm)
    leaders = swarm.find_leaders()
    return swarm.best_positions[leaders], swarm.best_fitness[leaders]


def _build_limits(swarm: Swarm, bounds: tuple[Floats, Floats], settings: SwarmSettings) -> Floats:
    """Least and greatest velocity and position, for each particle: broadcasting rows is slow."""
    speed = np.array(settings.max_speed)
    rows = np.array([-speed, speed, *bounds], np.float32)
    return rows[:, None].repeat(len(swarm.positions), axis=1)


def _move_particles(
    swarm: Swarm, inertia: float, attraction: float, limits: Floats, rng: np.random.Generator
) -> None:
    """v ← w v + c r1 (own best - x) + c r2 (subswarm's best - x), then x ← x + v."""
    x, v = swarm.positions, swarm.velocities
    pulls = rng.random((2, *x.shape), np.float32)
    pulls *= attraction
    v *= inertia
    v += pulls[0] * (swarm.best_positions - x)
    v += pulls[1] * (swarm.best_positions.take(swarm.find_leaders().take(swarm.labels), axis=0) - x)
    np.minimum(np.maximum(v, limits[0], out=v), limits[1], out=v)
    x += v
    np.minimum(np.maximum(x, limits[2], out=x), limits[3], out=x)


def _update_bests(swarm: Swarm, values: Floats) -> None:
    np.copyto(swarm.best_positions, swarm.positions, where=(values > swarm.best_fitness)[:, None])
    np.maximum(swarm.best_fitness, values, out=swarm.best_fitness)
