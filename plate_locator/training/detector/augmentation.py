"""Random changes of viewpoint, weather and camera."""

import math

import cv2
import numpy as np

from ...imaging.arrays import Floats, Pixels

MAX_TILT = math.radians(58)
"""The maximum tilt of a positive example's text, upright or upside down."""
_LEVELS = np.arange(256) / 255
_TEXTURE = 512


def build_rotation_matrix(angle: float) -> Floats:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin], [sin, cos]])


def compute_tilt(across: Floats) -> float:
    """A line's angle to the horizontal, from 0 to a right angle."""
    return math.atan2(abs(across[1]), abs(across[0]))


def draw_view_matrix(rng: np.random.Generator, steep: float) -> Floats:
    """A 2x2 transform. With probability `steep` it has a large tilt or an oblique viewpoint."""
    choice, mirror, flip = rng.random(3).tolist()
    angle, lean, slope = (rng.normal(0, (0.1, 0.08, 0.08)) * (rng.random() < 0.5)).tolist()
    narrow = math.exp(rng.normal(0, 0.14))
    if choice < 0.6 * steep:
        angle = rng.uniform(-MAX_TILT, MAX_TILT)
    elif choice < steep:
        angle, slope, narrow = rng.normal(0, 0.25), rng.normal(0, 0.35), rng.uniform(0.55, 1)
    side = np.array([[narrow, lean], [slope * narrow, 1 / narrow]])
    return (
        build_rotation_matrix(angle + math.pi * (flip < 0.13))
        @ side
        * (-1 if mirror < 0.3 else 1, 1)
    )


def _draw_rain(rng: np.random.Generator) -> Floats:
    """Streaks of one random slant, thickness and density, from 0 to 1."""
    streaks = np.zeros((_TEXTURE, _TEXTURE), np.uint8)
    thickness, slant = int(rng.choice((1, 1, 1, 2, 3))), rng.normal(0, 0.35)
    length = rng.uniform(5, 25) * thickness
    for _ in range(int(rng.uniform(0.04, 0.35) * streaks.size / (length * thickness))):
        start = rng.uniform(-20, _TEXTURE, 2)
        ends = np.array([start, start + np.array([slant, 1]) * length * rng.uniform(0.5, 1.5)])
        top, bottom = ends.astype(int).tolist()
        cv2.line(streaks, top, bottom, (rng.uniform(90, 255),), thickness)
    return cv2.GaussianBlur(streaks.astype(np.float32) / 255, (0, 0), 0.5 * thickness)


class Camera:
    """Degrades patches as light, weather, lenses, sensors and encoders do."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._noise = rng.standard_normal((_TEXTURE, _TEXTURE), np.float32)
        self._rains = [_draw_rain(rng) for _ in range(16)]

    def __call__(self, patch: Pixels, subject: Floats, max_blur: float, clear: bool) -> Pixels:
        """Shadows and smears are fitted to `subject`, the `cxcywh` of what the patch shows.

        Only a `clear` subject gets rain or motion blur, which would make a poor one unrecognisable.
        """
        rng = self._rng
        tone, invert, blur, noise, encode, shade, weather, blot = rng.random(8).tolist()
        if blot < 0.1:
            self._add_occlusion(patch, subject)
        if shade < 0.1:
            light = cv2.resize(rng.uniform(0.4, 1.3, (3, 4)).astype(np.float32), patch.shape[::-1])
            patch = cv2.multiply(patch, light, dtype=cv2.CV_8U)
        elif shade < 0.3:
            patch = self._add_shadow(patch, subject)
        if blur < 0.13:
            patch = cv2.GaussianBlur(patch, (0, 0), rng.uniform(0.3, max_blur))
        elif blur < 0.33 and clear:  # motion
            length = 2 * round(subject[2] * rng.uniform(0.03, 0.14)) + 1
            patch = cv2.blur(patch, (length, 1) if blur < 0.315 else (1, 3))
        elif 0.33 <= blur < 0.39:  # sharpening
            patch = cv2.addWeighted(patch, 1.7, cv2.blur(patch, (3, 3)), -0.7, 0)
        if weather < 0.2 and clear:
            rain = self._crop_texture(self._rains[rng.integers(len(self._rains))], patch)
            fraction, bright = rng.uniform(0.4, 1), rng.uniform(25, 130)
            patch = cv2.addWeighted(
                patch, fraction, rain, bright, 170 * (1 - fraction), dtype=cv2.CV_8U
            )
        gain = 1.0
        if tone < 0.75:
            gain = rng.uniform(0.15, 0.6) if tone < 0.12 else rng.uniform(0.65, 1.4)
            curve = _LEVELS ** math.exp(rng.normal(0, 0.35)) * gain
            curve += rng.uniform(-0.05, 0.05 + max(0, 1 - gain) * 0.6)
            curve = 1 - curve if invert < 0.06 else curve
            patch = cv2.LUT(patch, (curve.clip(0, 1) * 255).astype(np.uint8))
        if noise < 0.25:
            grain = self._crop_texture(self._noise, patch)
            patch = cv2.addWeighted(
                patch, 1, grain, rng.uniform(1, 2 + 5 * gain), 0, dtype=cv2.CV_8U
            )
        return self._compress_jpeg(patch) if encode < 0.16 else patch

    def reduce_resolution(self, patch: Pixels, reduction: float) -> Pixels:
        """Downscales by `reduction` and upscales again, as a low-resolution stream would."""
        size_wh = [max(4, round(side / reduction)) for side in patch.shape[::-1]]
        small = cv2.resize(cv2.blur(patch, (3, 3)) if reduction > 2.5 else patch, size_wh)
        small = self._compress_jpeg(small) if self._rng.random() < 0.5 else small
        return cv2.resize(small, patch.shape[::-1])

    def _add_occlusion(self, patch: Pixels, subject: Floats) -> None:
        """Something flat hides a little of the subject, or of what is around it."""
        rng = self._rng
        x, y = (subject[:2] + subject[2:] * rng.uniform(-0.7, 0.7, 2)).tolist()
        width, height = (subject[2:] * rng.uniform((0.1, 0.2), (0.3, 0.9))).tolist()
        corners = (x, y), (width, height), rng.normal(0, 25)
        cv2.ellipse(patch, corners, (rng.uniform(0, 255),), -1, cv2.LINE_AA)

    def _add_shadow(self, patch: Pixels, subject: Floats) -> Pixels:
        """The hard edge of a shadow crosses the subject."""
        rng = self._rng
        angle = rng.uniform(0, 2 * math.pi)
        if rng.random() < 0.4:
            angle = math.pi * rng.integers(2) + rng.normal(0, 0.05)
        through = subject[:2] + subject[2:] * rng.uniform(-0.4, 0.4, 2)
        half_plane = (
            np.array([[-1, 0], [1, 0], [1, 1], [-1, 1]]) * 400 @ build_rotation_matrix(angle)
            + through
        )
        light = np.full_like(patch, 255)
        cv2.fillConvexPoly(light, half_plane.astype(np.int32), (rng.uniform(45, 140),), cv2.LINE_AA)
        return cv2.multiply(patch, cv2.blur(light, (int(rng.integers(1, 4)),) * 2), scale=1 / 255)

    def _crop_texture(self, texture: Floats, patch: Pixels) -> Floats:
        top, left = self._rng.integers(0, _TEXTURE - max(patch.shape), 2)
        return texture[top : top + patch.shape[0], left : left + patch.shape[1]]

    def _compress_jpeg(self, patch: Pixels) -> Pixels:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(self._rng.integers(25, 85))]
        data = cv2.imencode(".jpg", patch, quality)[1]
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE))
