"""Video sequences made by moving a camera over real images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from plate_locator import Picture
from plate_locator.imaging.arrays import Floats, Pixels
from plate_locator.imaging.boxes import (
    clip_boxes,
    compute_bounds,
    compute_sizes,
    to_corners,
    to_cxcywh,
)

KINDS = ("approach", "fast pass", "occlusion", "cuts", "shake")
FRAMES = 40
SIZE_WH = (1280, 720)
GRAIN = 2.5  # grey levels


@dataclass(frozen=True)
class Subject:
    """An image, and a plate in it that the recognizer can read."""

    path: Path
    box: Floats
    text: str


@dataclass(frozen=True)
class Still:
    pixels: Pixels
    box: Floats
    text: str


def _compute_camera_pose(
    kind: str, fraction: float, rng: np.random.Generator
) -> tuple[Floats, float, float]:
    """The plate's position in fractions of the frame, its size at 720p, and a roll."""
    if kind == "approach":  # from illegible to near, ever faster
        return np.array([0.5 - 0.3 * fraction**2, 0.4 + 0.4 * fraction**2]), 7 * 13**fraction, 0
    if kind == "fast pass":  # across the frame in half a second
        return np.array([2.7 * fraction - 0.85, 0.6]), 45, 0
    if kind == "shake":
        return rng.normal(0.5, (0.012, 0.02)), 36, rng.normal(0, 1.5)
    return np.array([0.35 + 0.3 * fraction, 0.55]), 40, 0


def crop_window(pixels: Pixels, xyxy: Floats) -> Pixels:
    height, width = pixels.shape[:2]
    left, top, right, bottom = clip_boxes(xyxy, (width, height)).round().astype(int)
    return pixels[top:bottom, left:right]


def render_stills(
    kind: str,
    subjects: Sequence[Subject],
    count: int,
    size_wh: tuple[int, int],
    grain: float = GRAIN,
) -> Iterator[Still]:
    """`cuts` goes to the next subject after 1, 2, 3... frames. Other kinds show the first."""
    rng = np.random.default_rng(0)
    images = [Picture(subject.path).bgr() for subject in subjects]
    noise = rng.normal(0, grain, (size_wh[1] + 64, size_wh[0] + 64, 1)).repeat(3, 2).round()
    noise = noise.astype(np.int8)
    for number in range(count):
        which = int((2 * number + 0.25) ** 0.5 - 0.5) % len(subjects) if kind == "cuts" else 0
        subject, fraction = subjects[which], number / (count - 1)
        position, size, roll = _compute_camera_pose(kind, fraction, rng)
        scale = size * size_wh[1] / 720 / float(compute_sizes(subject.box))
        centre = to_cxcywh(subject.box)[:2]
        matrix = cv2.getRotationMatrix2D(centre.tolist(), roll, scale).astype(float)
        matrix[:, 2] += position * size_wh - centre
        image = (
            cv2.GaussianBlur(images[which], (0, 0), 0.4 / scale) if scale < 0.7 else images[which]
        )
        pixels = cv2.warpAffine(image, matrix, size_wh, borderValue=(40, 50, 45))
        box = compute_bounds(to_corners(subject.box) @ matrix[:, :2].T + matrix[:, 2])
        if kind == "occlusion":  # a post as wide as the plate passes in front of it
            width = box[2] - box[0]
            left = box[0] + width * (2 - 4 * fraction)
            post = crop_window(pixels, np.array([left, 0, left + width, size_wh[1]]))
            post[...] = cv2.resize(image[::8, :24], post.shape[1::-1]) // 4
        x, y = rng.integers(64, size=2)
        specks = noise[y : y + size_wh[1], x : x + size_wh[0]]
        yield Still(cv2.add(pixels, specks, dtype=cv2.CV_8U), box, subject.text)
