"""A round's corpora: real images, synthetic ones, and the candidates mined from both."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from ...imaging.arrays import Pixels
from ...locator import Locator
from ..images import TrainingImage
from ..rounds import map_forked
from .mining import estimate_corners_only, ignore_unlabelled_plates, mine_image
from .plate_textures import PlateTextures
from .sampling import Corpus, MinedCandidates, WeightedSampler
from .synthesis import render_scene, replace_all_plates, synthesise_image

_IMAGE_FRACTION = 0.52
_BLOCK_SIZE, _STEPS_PER_BLOCK = 56, 64
_RENDERED_FOR_A_SITE = 800
_REAL_FRACTION, _REAL_FRACTION_FOR_A_SITE = 0.42, 0.8
_REPLACED_PLATE_IMAGES, _SCENES, _REHEARSED = 150, 100, 1000


CorpusSource = Callable[[int, np.random.Generator], Corpus]
"""Chooses the corpus for one example of a step's batch."""


def build_full_source(
    images: list[TrainingImage], plate_crops: Sequence[Pixels], last: Path | None, seeds: list[int]
) -> CorpusSource:
    """The mined images, and images that are made afresh for every `_STEPS_PER_BLOCK` steps."""
    candidates = _mine_images(images, last, seeds)
    if last:  # public labels leave background plates out
        candidates = [
            ignore_unlabelled_plates(*pair) for pair in zip(images, candidates, strict=True)
        ]
    real, textures = Corpus(images, candidates), PlateTextures(images, plate_crops, seeds[0])
    hosts = WeightedSampler([(image, image.weight**0.5) for image in images])

    @lru_cache(maxsize=1)
    def render_block(index: int) -> Corpus:
        rng = np.random.default_rng([*seeds, 0, index])
        generated = [
            synthesise_image(hosts.draw_item(rng), textures, rng, _REAL_FRACTION)
            for _ in range(_BLOCK_SIZE)
        ]
        if last:
            locator = Locator(models=last)
            for image in generated:
                image.set_estimated_corners(estimate_corners_only(image, locator).quadrilaterals)
        corpus = Corpus(generated)
        corpus.plateless = real.plateless
        return corpus if corpus.plates else real

    def choose_corpus(step: int, rng: np.random.Generator) -> Corpus:
        return real if rng.random() < _IMAGE_FRACTION else render_block(step // _STEPS_PER_BLOCK)

    return choose_corpus


def build_site_corpus(
    images: list[TrainingImage],
    plate_crops: Sequence[Pixels],
    last: Path | None,
    seeds: list[int],
    length: float,
) -> Corpus:
    """However few a site's images are, they are half of it, and their plates most of the rest."""
    candidates = _mine_images(images, last, seeds)
    textures, count = (
        PlateTextures(images, plate_crops, seeds[0]),
        _scale_count(_RENDERED_FOR_A_SITE, length),
    )
    generated = _synthesise_images(images, textures, count, seeds, _REAL_FRACTION_FOR_A_SITE)
    times = max(1, len(generated) // len(images))
    return Corpus(
        times * images + generated,
        times * candidates + _mine_images(generated, last, seeds, subsample=True),
    )


def build_rehearsal_corpus(
    images: list[TrainingImage], last: Path | None, seeds: list[int], length: float
) -> Corpus:
    """Images with none of the site's plates, on which the networks should answer as they did."""
    seeds, sampler = [*seeds, 2], WeightedSampler([(image, 1.0) for image in images])
    hosts = _draw_images(
        lambda rng: replace_all_plates(sampler.draw_item(rng), rng),
        _scale_count(_REPLACED_PLATE_IMAGES, length),
        [*seeds, 3],
    )
    hosts += _draw_images(render_scene, _scale_count(_SCENES, length), [*seeds, 4])
    generated = hosts + _synthesise_images(
        hosts, PlateTextures(hosts, (), seeds[0]), _scale_count(_REHEARSED, length), seeds
    )
    return Corpus(generated, _mine_images(generated, last, seeds, subsample=True))


def _scale_count(count: int, length: float) -> int:
    """A short run would not get to see them all."""
    return round(count * min(1, max(0.1, length)))


def _synthesise_images(
    images: list[TrainingImage],
    textures: PlateTextures,
    count: int,
    seeds: list[int],
    real_fraction: float = _REAL_FRACTION,
) -> list[TrainingImage]:
    hosts = WeightedSampler([(image, image.weight**0.5) for image in images])
    return _draw_images(
        lambda rng: synthesise_image(hosts.draw_item(rng), textures, rng, real_fraction),
        count,
        [*seeds, 0],
    )


def _draw_images(
    draw: Callable[[np.random.Generator], TrainingImage], count: int, seeds: list[int]
) -> list[TrainingImage]:
    return map_forked(
        lambda number: draw(np.random.default_rng([*seeds, number])), count, "rendering"
    )


def _mine_images(
    images: list[TrainingImage], last: Path | None, seeds: list[int], subsample: bool = False
) -> list[MinedCandidates]:
    """Mines each image, and estimates the corners of plates that have only a box."""
    locator = cache(lambda: Locator(models=last))  # loaded after the fork

    def mine_index(number: int) -> MinedCandidates:
        image = images[number]
        # Most of a retouched image has been searched already, in the image that it came from.
        if subsample and len(image.boxes) < 2 and number % 4:
            return estimate_corners_only(image, locator())
        return mine_image(image, locator(), np.random.default_rng([*seeds, 1, number]))

    candidates = map_forked(mine_index, len(images), "mining") if last else []
    for image, found in zip(images, candidates, strict=False):
        image.set_estimated_corners(found.quadrilaterals)
    return candidates
