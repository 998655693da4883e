"""Training examples for the verifier."""

import math

import numpy as np

from ...detection import verifier
from ...imaging.arrays import Floats, Pixels
from ...imaging.boxes import compute_bounds, compute_iou, rotate_corners_180, to_corners, to_xyxy
from ..images import MIN_CORNER_WEIGHT, TrainingImage
from .augmentation import MAX_TILT, Camera, build_rotation_matrix, compute_tilt, draw_view_matrix
from .sampling import Corpus

# A target has the verifier's columns (its FIT_LOGIT unused), then the weights of two losses.
PLATE_WEIGHT, CORNER_WEIGHT = verifier.OUTPUTS, verifier.OUTPUTS + 1
_UNIT_BOX = np.array([[-0.5, -0.5, 0.5, 0.5]])
_SUBJECT = np.concatenate(
    [np.divide(verifier.CROP_WH, 2), np.divide(verifier.CROP_WH, verifier.CROP_GROWTH)]
)
_SUBJECT_SIZE = math.sqrt(_SUBJECT[2] * _SUBJECT[3])
# A sideways plate is a negative: a rotated search region detects it with the right corners.
_SIDEWAYS_TILT = math.radians(72)
_SECOND_PASS_FRACTION = 0.42  # of the crops, which are rectified like the large verifier's


def draw_crop(corpus: Corpus, camera: Camera, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    target = np.zeros(CORNER_WEIGHT + 1, np.float32)
    target[PLATE_WEIGHT] = 1
    image, axes = (
        _draw_positive(corpus, target, rng) if rng.random() < 0.54 else _draw_negative(corpus, rng)
    )
    matrix = verifier.compute_crop_matrix(axes)
    step = verifier.compute_crop_step(matrix)
    crop = image.pyramid.sample_patch(matrix, verifier.CROP_WH, step * rng.uniform(0.8, 1.3))
    size = step * _SUBJECT_SIZE
    clear = size > 28
    if size > 34 and rng.random() < 0.22:  # most labelled plates are larger than a camera's
        crop, clear = camera.reduce_resolution(crop, _SUBJECT_SIZE / rng.uniform(9, 26)), False
    return verifier.standardise_crop(camera(crop, _SUBJECT, 1.6, clear)), target


def _get_box_axes(corners: Floats, view: Floats) -> Floats:
    """The axes, in the image, of the upright box that holds the corners in that view."""
    box = to_corners(compute_bounds(corners @ view.T))
    return verifier.compute_axes(box @ np.linalg.inv(view).T)


def _get_rectified_axes(corners: Floats, view: Floats) -> Floats:
    """The quadrilateral's own axes, mirrored or upside down if `view` is."""
    signs = np.sign([view[0, 0], view[0, 0] * np.linalg.det(view), 1]) + (view[0, 0] == 0)
    return verifier.compute_axes(corners) * signs[:, None]


def _jitter_axes(axes: Floats, amount: float, rng: np.random.Generator, skew: float = 0) -> Floats:
    x, y, width, height, lean, slope = rng.normal(0, amount, 6).tolist()
    change = [
        [math.exp(1.1 * width), 1.5 * skew * slope, 0],
        [0.6 * skew * lean, math.exp(1.3 * height), 0],
        [0.7 * x, 0.9 * y, 1],
    ]
    return np.array(change) @ axes


def _draw_positive(
    corpus: Corpus, target: Floats, rng: np.random.Generator
) -> tuple[TrainingImage, Floats]:
    """Fills `target`, and returns the image and the candidate's axes in it."""
    is_second_pass, choice, tilt = rng.random() < _SECOND_PASS_FRACTION, rng.random(), 0.0
    if corpus.true_positives and not is_second_pass and choice < 0.22:  # the swarm's own box
        image, index, found = corpus.true_positives.draw_item(rng)
        quadrilateral = image.quadrilaterals[index]
        axes = _jitter_axes(_get_box_axes(found, draw_view_matrix(rng, 0)), 0.06, rng)
    else:
        image, index = corpus.plates.draw_item(rng)
        quadrilateral = image.quadrilaterals[index]
        if is_second_pass:
            amount = (0.025, 0.05, 0.1)[rng.integers(3)]
            axes = _jitter_axes(
                _get_rectified_axes(quadrilateral, draw_view_matrix(rng, 0)), amount, rng, 1
            )
        else:
            view = draw_view_matrix(rng, 0.6 * bool(image.corner_weights[index]))
            view = build_rotation_matrix(math.pi / 2) @ view if choice > 0.975 else view
            tilt = compute_tilt(view @ verifier.compute_axes(quadrilateral)[0])
            axes = _jitter_axes(
                _get_box_axes(quadrilateral, view), (0.05, 0.1, 0.14, 0.24)[rng.integers(4)], rng
            )

    corners = (quadrilateral - axes[2]) @ np.linalg.inv(axes[:2])
    if np.linalg.det(axes[:2]) < 0:  # mirrored
        corners = corners[[1, 0, 3, 2]]
    if upside_down := corners[1, 0] + corners[2, 0] < corners[0, 0] + corners[3, 0]:
        corners = rotate_corners_180(corners)
    overlap = compute_iou(compute_bounds(corners)[None], _UNIT_BOX).item()
    target[verifier.PLATE_LOGIT] = overlap >= 0.3 and tilt < _SIDEWAYS_TILT
    target[PLATE_WEIGHT] = not (0.15 < overlap < 0.3 or MAX_TILT + 0.1 < tilt < _SIDEWAYS_TILT)
    target[verifier.UPSIDE_DOWN_LOGIT] = upside_down
    target[verifier.CORNERS] = corners.ravel()
    if overlap > 0.2 and tilt < _SIDEWAYS_TILT:
        target[CORNER_WEIGHT] = max(MIN_CORNER_WEIGHT, image.corner_weights[index])
    return image, axes


def _draw_negative(corpus: Corpus, rng: np.random.Generator) -> tuple[TrainingImage, Floats]:
    if corpus.false_positives and rng.random() < (0.88 if corpus.true_positives else 0.7):
        image, corners = corpus.false_positives.draw_item(rng)
        if rng.random() < _SECOND_PASS_FRACTION:
            return image, _jitter_axes(
                _get_rectified_axes(corners, draw_view_matrix(rng, 0)), 0.05, rng, 1
            )
        return image, _jitter_axes(_get_box_axes(corners, draw_view_matrix(rng, 0.35)), 0.08, rng)
    while True:
        image = corpus.images.draw_item(rng)
        frame = np.array(image.size_wh)
        size = max(10, frame.max() * 0.02 * 25 ** rng.random())
        root_aspect = rng.uniform(0.85, 2.2)
        box = to_xyxy(np.array([*rng.uniform(0, frame), size * root_aspect, size / root_aspect]))
        if compute_iou(box[None], np.vstack([image.boxes, image.ignored])).max(initial=0) < 0.1:
            return image, _get_box_axes(to_corners(box), draw_view_matrix(rng, 0.35))
