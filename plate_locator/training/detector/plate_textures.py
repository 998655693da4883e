"""Plate textures to paste into images: rendered, real, and spliced from two real ones."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random

import cv2
import numpy as np

from ...imaging.arrays import Pixels
from ...imaging.boxes import clip_boxes, compute_bounds, compute_sizes
from ...synthetic import grey_plates as painted
from ...synthetic.colour_plates import ASPECTS, draw_colour_plate
from ...synthetic.compositing import get_sprite_corners
from ...synthetic.random_choice import choose_item
from ...synthetic.scripts import LATIN
from ...synthetic.text_masks import list_installed_scripts
from ...synthetic.typefaces import Typefaces
from ..flat_plates import read_crops
from ..images import TrainingImage, crop_background
from .sampling import WeightedSampler

_MIN_PLATE_SIZE = 36
_SIZE = 80
_LAYOUTS = (*ASPECTS, "short", "two-row", "square")


def _to_sprite(grey: Pixels, aspect: float) -> Pixels:
    size_wh = round(_SIZE * aspect**0.5), round(_SIZE / aspect**0.5)
    texture = cv2.resize(grey, size_wh, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(
        cv2.normalize(texture, texture, 15, 240, cv2.NORM_MINMAX), cv2.COLOR_GRAY2BGRA
    )


def read_textures(directory: Path) -> list[Pixels]:
    """As sprites, the sharp plates in a directory that the recognizer trains on."""
    textures = []
    for index, plate in enumerate(read_crops(directory)):
        # Crops with dataset-provided texts are all of one kind, so only one in eight is used.
        if plate.text and plate.size >= _MIN_PLATE_SIZE and not (plate.checked and index % 8):
            left, top, right, bottom = compute_bounds(plate.corners).round().astype(int)
            textures.append(_to_sprite(plate.pixels[top:bottom, left:right], plate.aspect))
    return textures


def _extract_texture(image: TrainingImage, index: int) -> Pixels:
    """An image's plate, rectified."""
    corners = image.quadrilaterals[index].astype(np.float32)
    sides = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1).clip(4)
    flat = np.empty(sides[::-1].round().astype(int), np.uint8)
    matrix = cv2.getPerspectiveTransform(corners - 0.5, get_sprite_corners(flat) - 0.5)
    return _to_sprite(
        cv2.warpPerspective(image.grey, matrix, flat.shape[::-1]), sides[0] / sides[1]
    )


def _splice_textures(first: Pixels, second: Pixels, rng: np.random.Generator) -> Pixels:
    """Cross-fades from `first` to `second` at a random column."""
    second = cv2.resize(second, first.shape[1::-1])
    across = np.linspace(0, 1, first.shape[1])[:, None]
    fraction = ((across - rng.uniform(0.25, 0.75)) * 8 + 0.5).clip(0, 1)
    return np.asarray(first * (1 - fraction) + second * fraction, np.uint8)


class PlateTextures:
    """Plate textures. A network memorises a few hundred plates of one kind, each with its car.

    So the images' plates are extracted, varied, and pasted onto other cars.
    """

    def __init__(
        self, images: Sequence[TrainingImage], plate_crops: Sequence[Pixels], seed: int
    ) -> None:
        self._images, self._plate_crops = images, plate_crops
        self._typefaces = Typefaces((), Random(seed))
        groups: dict[str, list[tuple[TrainingImage, int]]] = {}
        for image in images:
            whole = (clip_boxes(image.boxes + (-2, -2, 2, 2), image.size_wh) != image.boxes).all(
                axis=1
            )
            usable = (
                whole & (compute_sizes(image.boxes) >= _MIN_PLATE_SIZE) & (image.corner_weights > 0)
            )
            for index in np.flatnonzero(usable).tolist():
                groups.setdefault(image.group, []).append((image, index))
        self._groups = WeightedSampler(
            [(each, len(each) ** 0.5 * each[0][0].weight) for each in groups.values()]
        )

    def draw_rendered(self, rng: np.random.Generator) -> Pixels:
        """A rendered texture, whose edge is exactly the plate's."""
        if rng.random() < 0.45:
            return self._draw_grey_texture(Random(int(rng.integers(1 << 62))))
        script = (
            choose_item(rng, list_installed_scripts() or [LATIN]) if rng.random() < 0.5 else LATIN
        )
        return draw_colour_plate(
            rng, choose_item(rng, _LAYOUTS), script, LATIN, unusual_fraction=0.33
        ).sprite

    def draw_real(self, rng: np.random.Generator) -> Pixels:
        """A texture cropped along estimated corners; a rendered one if there is none."""
        if self._plate_crops and rng.random() < 0.25:
            texture = choose_item(rng, self._plate_crops).copy()
        elif self._groups:
            group = self._groups.draw_item(rng)
            texture = _extract_texture(*choose_item(rng, group))
            if rng.random() < 0.5:
                texture = _splice_textures(texture, _extract_texture(*choose_item(rng, group)), rng)
        else:
            return self.draw_rendered(rng)
        if rng.random() < 0.2:
            texture[..., :3] = 255 - texture[..., :3]
        if rng.random() < 0.15:  # a header band, with small print, above a real plate
            band = cv2.resize(texture, None, fx=1, fy=rng.uniform(0.25, 0.6))[:, ::-1].copy()
            band[..., :3] = band[..., :3] * rng.uniform(0.05, 0.35) + rng.uniform(20, 130)
            texture = np.vstack([band, texture])
        stretch = float(np.exp(rng.normal(0, 0.12)))
        return cv2.resize(texture, None, fx=stretch, fy=1 / stretch)

    def _draw_grey_texture(self, rng: Random) -> Pixels:
        """One of the recognizer's grey plates, which have backgrounds, captions and stickers."""
        texture = partial(crop_background, self._images, rng=rng)
        readable = rng.random() > 0.12 or not self._typefaces.unread
        drawn = (painted.draw_grey_plate(rng, self._typefaces, texture, readable) for _ in range(2))
        plate = min(drawn, key=lambda plate: abs(plate.aspect - 2.1))
        return _to_sprite(plate.pixels, plate.aspect * rng.lognormvariate(-0.05, 0.2))
