"""Widens the data: real images with rendered plates, hard negatives and light put into them."""

from dataclasses import replace

import cv2
import numpy as np

from ...imaging.arrays import Floats, Pixels
from ...imaging.boxes import (
    clip_boxes,
    compute_areas,
    compute_bounds,
    compute_intersections,
    compute_sizes,
    grow_boxes,
    to_corners,
    to_cxcywh,
)
from ...synthetic.compositing import draw_glow, draw_pose, erase_box, match_lighting, paste_sprite
from ...synthetic.hard_negatives import draw_badge, draw_grille, draw_overlay, draw_sign
from ...synthetic.random_choice import choose_item
from ...synthetic.scripts import LATIN
from ...synthetic.signs import draw_lamp, draw_street_sign
from ...synthetic.sprites import apply_weathering
from ..images import RENDERED, TrainingImage


def crop_image(image: TrainingImage, xyxy: Floats) -> TrainingImage:
    """A copy of part of an image. A plate that loses over half of its area is ignored."""
    left, top, right, bottom = clip_boxes(xyxy, image.size_wh).round().astype(int).tolist()
    size_wh, shift = (right - left, bottom - top), np.array([left, top] * 2, np.float32)
    boxes = clip_boxes(image.boxes - shift, size_wh)
    fraction = compute_areas(boxes) / compute_areas(image.boxes)
    corners = np.where(fraction[:, None, None] > 0.97, image.corners - shift[:2], np.nan)
    kept = fraction >= 0.5
    ignored = clip_boxes(np.vstack([image.ignored, image.boxes[~kept]]) - shift, size_wh)
    hard_negatives = clip_boxes(image.hard_negatives - shift, size_wh)
    return TrainingImage(
        image.grey[top:bottom, left:right].copy(),
        image.group,
        boxes[kept],
        corners[kept],
        ignored[compute_areas(ignored) > 0],
        hard_negatives[compute_areas(hard_negatives) > 16],
    )


def _paste_sprite(
    image: TrainingImage, sprite: Pixels, corners: Floats, light: Floats, rng: np.random.Generator
) -> None:
    paste_sprite(
        image.grey, match_lighting(image.grey, light, sprite, rng), corners, rng.uniform(0.3, 0.9)
    )


def _update_labels(image: TrainingImage, kept: Floats, corners: Floats) -> TrainingImage:
    """The image with the plates `kept`, and after them new ones at `corners`."""
    boxes = clip_boxes(compute_bounds(corners), image.size_wh)
    return replace(
        image,
        group=RENDERED,
        boxes=np.vstack([image.boxes[kept], boxes]),
        corners=np.vstack([image.corners[kept], corners]),
    )


def replace_plate(
    image: TrainingImage, index: int, texture: Pixels, rng: np.random.Generator
) -> TrainingImage:
    """A rendered plate in place of plate `index`. It becomes the last plate."""
    box = image.boxes[index]
    corners = draw_pose(
        rng, texture, to_cxcywh(box)[:2], float(compute_sizes(box)) * rng.uniform(0.7, 1.2)
    )
    lit = match_lighting(image.grey, box, texture, rng)
    image = replace(image, grey=image.grey.copy())
    erase_box(image.grey, grow_boxes(box, 1.06, 1.12))
    centre = corners.mean(axis=0)
    if rng.random() < 0.35:  # a holder, which is no part of the plate
        holder = np.full_like(texture, (*[int(rng.integers(0, 90))] * 3, 255))
        paste_sprite(
            image.grey, holder, centre + (corners - centre) * rng.uniform(1.04, (1.1, 1.25)), 0.6
        )
    elif rng.random() < 0.3:  # a recess of any brightness, wider than the plate
        level = int(np.clip(np.median(image.grey) + rng.normal(0, 50), 0, 255))
        half_growth = rng.uniform((1.1, 1.1), (1.7, 1.5)) / 2
        offsets = to_corners(np.concatenate([-half_growth, half_growth]))
        quadrilateral = centre + offsets @ (corners[[1, 3]] - corners[0])
        recess = apply_weathering(np.full_like(texture, (level, level, level, 255)), rng)
        paste_sprite(image.grey, recess, quadrilateral, rng.uniform(0.5, 2))
    paste_sprite(image.grey, lit, corners, rng.uniform(0.3, 0.9))
    return _update_labels(image, np.arange(len(image.boxes)) != index, corners[None])


def add_neighbour(
    image: TrainingImage, texture: Pixels, rng: np.random.Generator, below: bool = False
) -> TrainingImage:
    """Another rendered plate close beside or below the last one, if the frame has room."""
    box = image.boxes[-1]
    centre, sides = to_cxcywh(box).reshape(2, 2)
    corners = draw_pose(
        rng, texture, centre, float(compute_sizes(box)) * rng.uniform(0.85, 1.1), tilt=0.3
    )
    axis = int(below)
    reach = (sides[axis] + np.ptp(corners[:, axis])) / 2
    corners[:, axis] += choose_item(rng, (-1, 1)) * reach * rng.uniform(1.08 + 0.2 * below, 1.5)
    if not _is_free(image, compute_bounds(corners)):
        return image
    image = replace(image, grey=image.grey.copy())
    _paste_sprite(image, texture, corners, box, rng)
    return _update_labels(image, np.ones(len(image.boxes), bool), corners[None])


def add_random_plate(
    image: TrainingImage, texture: Pixels, size: float, rng: np.random.Generator
) -> TrainingImage:
    """Pastes a plate at a random position, so that detection does not rely on context alone."""
    for _ in range(6):
        corners = draw_pose(rng, texture, rng.uniform(0, image.size_wh), size)
        if _is_free(image, grow_boxes(box := compute_bounds(corners), 1.1, 1.2)):
            image = replace(image, grey=image.grey.copy())
            _paste_sprite(image, texture, corners, grow_boxes(box, 3, 5), rng)
            return _update_labels(image, np.ones(len(image.boxes), bool), corners[None])
    return image


def _is_free(image: TrainingImage, xyxy: Floats) -> bool:
    taken = np.vstack([image.boxes, image.ignored, image.hard_negatives])
    inside = (clip_boxes(xyxy, image.size_wh) == xyxy).all()
    return bool(inside and not compute_intersections(xyxy[None], taken).any())


def add_hard_negative(
    image: TrainingImage, kind: str, rng: np.random.Generator, text: str | None = None
) -> TrainingImage:
    """A hard negative of that `kind` where one might be, if there is room."""
    sprite = {
        "sign": lambda: draw_sign(rng, LATIN, text),
        "street sign": lambda: draw_street_sign(rng),
        "lamp": lambda: draw_lamp(rng),
        "badge": lambda: draw_badge(rng, LATIN),
        "grille": lambda: draw_grille(rng),
        "overlay": lambda: draw_overlay(rng, LATIN),
    }[kind]()
    frame = np.array(image.size_wh)
    for _ in range(12):
        centre, size = rng.uniform(0, frame), frame.max() * rng.uniform(0.04, 0.14)
        if kind in ("badge", "grille", "lamp") and len(image.boxes):  # on the car
            plate = image.boxes[compute_sizes(image.boxes).argmax()]
            centre = to_cxcywh(plate)[:2] + compute_sizes(plate) * rng.uniform(
                (-2.2, -1.8), (2.2, -0.2)
            )
            size = compute_sizes(plate) * rng.uniform(0.5, 1.0) * (1.5 if kind == "grille" else 1)
        elif kind == "overlay":
            centre[1] = frame[1] * choose_item(
                rng, (rng.uniform(0.02, 0.1), rng.uniform(0.9, 0.98))
            )
        corners = draw_pose(rng, sprite, centre, size, tilt=0 if kind == "overlay" else 0.6)
        box = compute_bounds(corners)
        if _is_free(image, box):
            image = replace(
                image, grey=image.grey.copy(), hard_negatives=np.vstack([image.hard_negatives, box])
            )
            if kind == "overlay":
                paste_sprite(image.grey, sprite, corners)
            else:
                _paste_sprite(image, sprite, corners, grow_boxes(box, 3, 5), rng)
            break
    return image


def simulate_infrared(image: TrainingImage, rng: np.random.Generator) -> TrainingImage:
    """As under an infrared lamp: a dark car, plates that glow, and headlights beside them."""
    light = np.full(image.grey.shape, rng.uniform(0.04, 0.3), np.float32)
    frame = image.grey.astype(np.float32)
    for box, corners in zip(image.boxes, image.corners, strict=True):
        left, top, right, bottom = box.astype(int)
        inside = frame[top:bottom, left:right]
        black, white = np.percentile(inside, (4, 92))
        inside[:] = np.clip((inside - black) / max(white - black, 8), 0, 1.1) * 210 + rng.uniform(
            20, 70
        )
        if np.isnan(corners).any():
            light[top:bottom, left:right] = 1
        else:
            cv2.fillConvexPoly(light, np.rint(corners - 0.5).astype(np.int32), (1,))
    frame *= cv2.GaussianBlur(light, (0, 0), 0.8)
    frame += rng.uniform(0, 0.35) * cv2.blur(cv2.blur(frame, (15, 15)), (15, 15))  # bloom
    grey = np.minimum(frame, 255).astype(np.uint8)
    lamps = [image.hard_negatives]
    for box in image.boxes:
        offset = compute_sizes(box) * rng.uniform((2.0, -1.4), (3.2, 0.1))
        radii = compute_sizes(box) * rng.uniform((0.3, 0.25), (0.75, 0.5))
        for side in (-1, 1):
            centre = to_cxcywh(box)[:2] + offset * (side, 1)
            lamp = np.concatenate([centre - radii, centre + radii]).astype(np.float32)
            if _is_free(image, lamp):
                draw_glow(grey, centre, radii, rng.uniform(0.6, 1.2))
                lamps.append(lamp[None])
    grey = np.clip(grey + rng.normal(4, rng.uniform(1, 4), grey.shape), 0, 255).astype(np.uint8)
    return replace(image, grey=grey, hard_negatives=np.vstack(lamps))


def occlude_plate(image: TrainingImage, index: int, rng: np.random.Generator) -> TrainingImage:
    """Something upright, a post or the next car, hides one end of plate `index`."""
    box, side = image.boxes[index], choose_item(rng, (0, 2))
    width, height = to_cxcywh(box)[2:]
    edge = box[side] + (1 - side) * width * rng.uniform(0.12, 0.4)
    ends = sorted((edge, edge + (side - 1) * width * rng.uniform(0.5, 1.5)))
    cover = np.array([ends[0], box[1] - 2 * height, ends[1], box[3] + 2 * height])
    if np.count_nonzero(compute_intersections(cover[None], image.boxes)) > 1:
        return image
    image = replace(
        image, grey=image.grey.copy(), boxes=image.boxes.copy(), corners=image.corners.copy()
    )
    surface = cv2.resize(rng.normal(rng.uniform(20, 220), 18, (9, 5)), (40, 80)).clip(0, 255)
    paste_sprite(
        image.grey,
        cv2.cvtColor(surface.astype(np.uint8), cv2.COLOR_GRAY2BGRA),
        to_corners(cover),
        0.7,
    )
    image.boxes[index, side], image.corners[index] = edge, np.nan
    return image


def fade_plate(image: TrainingImage, index: int, rng: np.random.Generator) -> TrainingImage:
    """The characters of plate `index` are nearly lost: to dirt, to glare or in the shade."""
    image = replace(image, grey=image.grey.copy())
    left, top, right, bottom = image.boxes[index].astype(int)
    part = image.grey[top:bottom, left:right]
    inside = cv2.fillConvexPoly(
        np.zeros(part.shape, np.float32),
        np.rint(image.quadrilaterals[index] - (left, top)).astype(np.int32),
        (rng.uniform(0.45, 0.8),),
    )
    fraction = cv2.blur(inside, (3, 3), borderType=cv2.BORDER_CONSTANT)
    part[:] = part + fraction * (np.percentile(part, rng.uniform(15, 97)) - part)
    return image


def crop_close_up(image: TrainingImage, index: int, rng: np.random.Generator) -> TrainingImage:
    """Cropped until plate `index` nearly fills the image."""
    box = image.boxes[index]
    return crop_image(
        image,
        box + np.tile(to_cxcywh(box)[2:], 2) * (-1, -1, 1, 1) * rng.uniform(0, (0.15, 0.3) * 2),
    )


def crop_at_plate(image: TrainingImage, index: int, rng: np.random.Generator) -> TrainingImage:
    """Cropped so that one edge touches plate `index` or takes up to 30% of it."""
    box, side = image.boxes[index], int(rng.integers(4))
    window = np.array([0, 0, *image.size_wh], np.float32)
    fraction = max(0, rng.uniform(-0.1, 0.3))
    window[side] = box[side] + fraction * (box[(side + 2) % 4] - box[side])
    return crop_image(image, window)
