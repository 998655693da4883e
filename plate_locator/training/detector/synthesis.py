"""The recipe of rendered and retouched images that joins the real ones in each round."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from ...imaging.arrays import Pixels
from ...imaging.boxes import compute_sizes, to_cxcywh
from ...synthetic.colour_plates import ASPECTS, draw_colour_plate
from ...synthetic.hard_negatives import draw_page
from ...synthetic.random_choice import choose_item
from ...synthetic.scenes import draw_scene
from ...synthetic.scripts import LATIN
from ..images import PASTED, RENDERED, TrainingImage, wrap_rendered_image
from .image_edits import (
    add_hard_negative,
    add_neighbour,
    add_random_plate,
    crop_at_plate,
    crop_close_up,
    crop_image,
    fade_plate,
    occlude_plate,
    replace_plate,
    simulate_infrared,
)
from .plate_textures import PlateTextures

_MIN_HOST_PLATE_SIZE = 22  # a smaller plate cannot be replaced by a legible one
_MAX_SIDE = 1280
_LAYOUTS = [*ASPECTS, "long", "long", "long"]
_HARD_NEGATIVE_PROBABILITIES = (
    *(("sign", 0.25), ("street sign", 0.45), ("street sign", 0.25), ("badge", 0.4)),
    *(("grille", 0.15), ("lamp", 0.2), ("overlay", 0.4)),
)


def synthesise_image(
    image: TrainingImage, textures: PlateTextures, rng: np.random.Generator, real_fraction: float
) -> TrainingImage:
    """One new training image, mostly made from `image`.

    With probability `real_fraction`, the plates that are pasted into it are real ones.
    """
    is_real = rng.random() < real_fraction
    generated = _augment_image(
        image, partial(textures.draw_real if is_real else textures.draw_rendered, rng), rng
    )
    return (
        replace(generated, group=PASTED) if is_real and generated.group == RENDERED else generated
    )


def _augment_image(
    image: TrainingImage, texture: Callable[[], Pixels], rng: np.random.Generator
) -> TrainingImage:
    choice = rng.random()
    if choice < 0.03:
        return render_scene(rng)
    if choice < 0.04:
        return wrap_rendered_image(_draw_pattern(rng), np.empty((0, 4, 2), np.float32))
    if choice < 0.055:
        return wrap_rendered_image(_draw_blank(rng), np.empty((0, 4, 2), np.float32))

    hosts = np.flatnonzero(compute_sizes(image.boxes) >= _MIN_HOST_PLATE_SIZE)
    if len(hosts):
        image = _vary_plate(image, int(rng.choice(hosts)), texture, rng)
    elif rng.random() < 0.3:  # a close-up negative, so that image size does not predict a plate
        corner = rng.uniform(0, 0.6, 2) * image.size_wh
        return crop_image(
            image, np.concatenate([corner, corner + rng.uniform((90, 30), (260, 130))])
        )
    image = _crop_to_max_side(image, rng)
    if min(image.grey.shape) >= 150:
        for _ in range(choose_item(rng, (0, 0, 0, 1, 1, 2))):
            image = add_random_plate(
                image, texture(), max(image.size_wh) * rng.uniform(0.05, 0.16), rng
            )
        for kind, probability in _HARD_NEGATIVE_PROBABILITIES:
            if rng.random() < probability:
                image = add_hard_negative(image, kind, rng)
    return image


def render_scene(rng: np.random.Generator) -> TrainingImage:
    cars, night = int(rng.integers(0, 4)), rng.random() < 0.15
    scene = draw_scene(rng, (640, 360), cars, layouts=_LAYOUTS, night=night, signs=True)
    return wrap_rendered_image(cv2.cvtColor(scene.image, cv2.COLOR_BGR2GRAY), scene.corners)


def replace_all_plates(image: TrainingImage, rng: np.random.Generator) -> TrainingImage:
    """The image with a rendered plate in place of each of its own."""
    image = _crop_to_max_side(image, rng)
    for _ in image.boxes:
        image = replace_plate(
            image, 0, draw_colour_plate(rng, choose_item(rng, _LAYOUTS), LATIN, LATIN).sprite, rng
        )
    return image


def _crop_to_max_side(image: TrainingImage, rng: np.random.Generator) -> TrainingImage:
    """Part of a large image, around a plate if it has one. A thousand copies must fit in memory."""
    if max(image.size_wh) <= _MAX_SIDE:
        return image
    frame = np.array(image.size_wh)
    centre = rng.choice(to_cxcywh(image.boxes))[:2] if len(image.boxes) else rng.uniform(0, frame)
    corner = np.clip(centre - _MAX_SIDE / 2, 0, np.maximum(frame - _MAX_SIDE, 0))
    return crop_image(image, np.concatenate([corner, corner + _MAX_SIDE]))


def _vary_plate(
    image: TrainingImage, index: int, texture: Callable[[], Pixels], rng: np.random.Generator
) -> TrainingImage:
    centre, size = to_cxcywh(image.boxes[index])[:2], compute_sizes(image.boxes[index])
    reach = np.maximum(size * np.array([5.5, 4.5]), 130)
    image = crop_image(image, np.concatenate([centre - reach, centre + reach]))
    index = int(
        np.linalg.norm(to_cxcywh(image.boxes)[:, :2] - np.minimum(centre, reach), axis=1).argmin()
    )
    if swapped := rng.random() < 0.72:
        image = replace_plate(image, index, texture(), rng)
        index = len(image.boxes) - 1
    if rng.random() < (0.08 if swapped else 0.25):
        image = fade_plate(image, index, rng)
    choice = rng.random()
    if swapped and choice < 0.27:
        return add_neighbour(image, texture(), rng, below=rng.random() < 0.2)
    if choice < (0.31 if swapped else 0.15):
        return simulate_infrared(image, rng)
    if choice < (0.42 if swapped else 0.4):
        return crop_close_up(image, index, rng)
    if choice < (0.52 if swapped else 0.75):
        return crop_at_plate(image, index, rng)
    if choice < 0.58 or not swapped:
        return occlude_plate(image, index, rng)
    return image


def _draw_blank(rng: np.random.Generator) -> Pixels:
    """A covered or dazzled lens, or a bare wall: flat, or shaded smoothly."""
    light = rng.uniform(-30, 285) + rng.normal(
        0, choose_item(rng, (0, 4, 25)), tuple(rng.integers(1, 5, 2))
    )
    size_wh = 320, int(rng.integers(70, 320))
    return cv2.resize(light, size_wh, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def _draw_pattern(rng: np.random.Generator) -> Pixels:
    """Text, noise or a checkerboard: full of texture, and free of plates."""
    side = 384
    rows, columns = np.indices((side, side)) // rng.integers(1, 12)
    noise = rng.integers(0, 256, (side, side), np.uint8)
    page = draw_page(rng, (side, side), LATIN)
    return choose_item(
        rng, (page, page, 255 - page, noise, ((rows + columns) % 2 * 255).astype(np.uint8))
    )
