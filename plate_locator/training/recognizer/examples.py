"""Examples for the recognizer: a real or rendered plate, photographed and then rectified."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np

from ...imaging.arrays import Floats, Pixels
from ...imaging.pyramid import Pyramid, pad_image
from ...reading import rectification
from ...reading.alphabet import ALPHABET, MAX_LENGTH
from ...synthetic.grey_plates import draw_grey_plate
from ...synthetic.texts import generate_symmetric_text
from ...synthetic.typefaces import Typefaces
from ..flat_plates import FlatPlate
from ..images import TrainingImage, crop_background
from .camera import draw_pose, simulate_camera
from .framing import (
    compute_min_visibility,
    draw_crop_corners,
    draw_edge_frame,
    draw_frame,
    perturb_corners,
    transform_points,
)
from .mounting import PLATE_CORNERS, SCENE_WH, mount_plate, occlude_character, occlude_end
from .variants import flip_plate, replace_province

# A target's columns. The first are the network's own: the rejection logit and corner offsets.
CORNER_WEIGHT, UNCHECKED, ANY_PROVINCE, LENGTH, _TEXT = range(9, 14)
TEXT = slice(_TEXT, _TEXT + MAX_LENGTH)
# If every character's visible fraction exceeds _LEGIBLE_FRACTION, the target is the text. If any is
# under _CUT_FRACTION, it is rejection. In between there is no target.
_LEGIBLE_FRACTION, _CUT_FRACTION = 0.72, 0.45
_FLIPPED_FRACTION = 0.02
# Fractions of the located plates. A tight crop would not show the occluding object.
_END_HIDDEN, _AT_FRAME_EDGE = 0.08, 0.08
_COMMON_PROVINCE = "皖"
"""The province of nearly all real Chinese plates, which must not bias the network."""
# An input holds the two networks' crops side by side.
CROP_COLUMNS, WIDE_CROP_COLUMNS = (
    slice(rectification.CROP_WH[0] // 2),
    slice(rectification.CROP_WH[0] // 2, None),
)


@dataclass
class ExampleSources:
    """What examples are made from."""

    typefaces: Typefaces
    images: Sequence[TrainingImage]
    alphabet: str = ALPHABET
    real: Sequence[tuple[float, Sequence[FlatPlate]]] = ()
    """Kinds of real plate, each with its fraction of the examples. The rest are rendered."""
    varies_provinces: bool = False
    """Whether real Chinese plates get rendered provinces. It assumes the public set's layout."""


def draw_example(sources: ExampleSources, rng: Random) -> tuple[Pixels, Floats]:
    """The network's input, and its target."""
    plate, as_crop = _choose_plate(sources, rng), rng.random() < 0.33
    rendered, choice = plate.characters is not None, 1 if as_crop else rng.random()
    if plate.text and choice < _END_HIDDEN:
        plate = occlude_end(plate, partial(crop_background, sources.images, rng=rng), rng)
    elif plate.text and rng.random() < _FLIPPED_FRACTION:
        plate = flip_plate(plate, rng.random() < 0.6, min_asymmetric=2)
    is_at_edge = _END_HIDDEN <= choice < _END_HIDDEN + _AT_FRAME_EDGE
    # Real plates come with a camera's faults already, the small ones with as many as they can bear.
    degradation = 1.0 if rendered else min(0.8, plate.size / 110)
    minimum = 22 + 14 / plate.aspect + len(plate.text or "") * 0.4 if rendered else 34
    minimum += 8 * plate.has_fine_detail
    size = (
        minimum * (105 / minimum) ** rng.random() ** 0.8 if plate.size > 45 else rng.uniform(65, 90)
    )
    corners = draw_pose(rng, size, plate.aspect, rng.choice((1, 1.3, 2.4)) if as_crop else 0.7)
    estimate = (
        draw_crop_corners(corners, rendered, rng)
        if as_crop
        else perturb_corners(corners, rendered, rng)
    )

    if is_at_edge:
        frame, estimate = draw_edge_frame(estimate, corners, rng)
    else:
        frame = draw_frame(estimate, corners, as_crop, rng)
    corners, estimate = corners - frame[:2], estimate - frame[:2]
    width, height = np.clip(frame[2:] - frame[:2], 4, 700).astype(int).tolist()
    pixels = simulate_camera(
        plate.pixels, plate.corners, corners, (width, height), degradation, rng
    )
    margin = 32 * is_at_edge
    pyramid = Pyramid(pad_image(pixels, margin))
    inputs = [
        rectification.standardise_crop(
            rectification.rectify_crop(pyramid, estimate + margin, size_wh)
        )
        for size_wh in (rectification.CROP_WH, rectification.WIDE_CROP_WH)
    ]

    to_view = np.linalg.inv(rectification.compute_crop_matrix(estimate))
    target = np.zeros(TEXT.stop, np.float32)
    quadrilateral = (
        transform_points(corners, to_view) - rectification.PLATE_IN_CROP
    ) / rectification.CROP_WH
    target[rectification.CORNER_OFFSETS] = quadrilateral.ravel()
    target[CORNER_WEIGHT] = 1 if rendered else 0.3 * bool(plate.text) * plate.checked
    seen = compute_min_visibility(plate, corners, (width, height), to_view)
    if plate.text is None or seen < _CUT_FRACTION:
        target[rectification.REJECTION_LOGIT] = 1
    elif seen > _LEGIBLE_FRACTION:
        target[LENGTH] = len(plate.text)
        target[_TEXT : _TEXT + len(plate.text)] = [
            1 + sources.alphabet.index(c) for c in plate.text
        ]
        target[UNCHECKED] = not plate.checked
        is_common = not rendered and plate.text[0] == _COMMON_PROVINCE
        target[ANY_PROVINCE] = is_common and rng.random() < 0.5
    return np.hstack(inputs), target


def _choose_plate(sources: ExampleSources, rng: Random) -> FlatPlate:
    choice = rng.random()
    for fraction, plates in sources.real:
        if choice < fraction and plates:
            plate = rng.choice(plates)
            is_common = sources.varies_provinces and (plate.text or "")[:1] == _COMMON_PROVINCE
            is_varied = is_common and rng.random() < 0.55
            return replace_province(plate, sources.typefaces, rng) if is_varied else plate
        choice = choice - fraction if choice >= fraction else 1
    scene = crop_background(sources.images, SCENE_WH, rng)
    if rng.random() < 0.025:
        return FlatPlate(scene, PLATE_CORNERS, None, rng.uniform(1.5, 4.5))
    readable = rng.random() > 0.06 or not sources.typefaces.unread
    texture = partial(crop_background, sources.images, rng=rng)
    symmetric_text = generate_symmetric_text(rng) if readable and rng.random() < 0.014 else None
    grey_plate = draw_grey_plate(rng, sources.typefaces, texture, readable, symmetric_text)
    mount_plate(scene, grey_plate, sources.typefaces, rng)
    hidden = rng.random() < 0.012
    if hidden:
        occlude_character(scene, grey_plate.characters, rng)
    text = None if hidden else grey_plate.text
    plate = FlatPlate(
        scene,
        PLATE_CORNERS,
        text,
        grey_plate.aspect,
        characters=grey_plate.characters,
        has_fine_detail=grey_plate.has_fine_detail,
    )
    # Such texts are also shown unflipped, so that only the one character tells them apart.
    return flip_plate(plate, True, 0) if symmetric_text and rng.random() < 0.5 else plate
