"""Feeds a GPU, which takes samples several times faster than the CPU cores draw them.

Recent samples stay in its memory and are drawn repeatedly, each time with new augmentation.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..inference.inputs import UNIT, ZERO
from .batches import Batch, BatchQueue

Augmentation = Callable[[Tensor], Tensor]
"""Maps a batch of network inputs to one with the same targets."""
BATCH_SIZE = 1024
_MAX_CAPACITY = 262_144
_MIN_SAMPLE_COUNT = 24_576


class ReplayBuffer:
    """A ring buffer of the newest samples from `queue`."""

    def __init__(self, queue: BatchQueue, device: torch.device, max_bytes: int) -> None:
        self._queue, self._device = queue, device
        first = queue.take_next()
        sample_bytes = sum(part[0].nbytes for part in first)
        self._capacity = min(_MAX_CAPACITY, max_bytes // sample_bytes)
        self._inputs, self._targets = (
            torch.from_numpy(part).new_empty((self._capacity, *part.shape[1:]), device=device)
            for part in first
        )
        self.sample_count = 0
        """How many samples it has received."""
        while self.sample_count < _MIN_SAMPLE_COUNT:
            self._add_batches([queue.take_next(), *queue.take_ready()])

    def draw_batch(self) -> tuple[Tensor, Tensor]:
        self._add_batches(self._queue.take_ready())
        size = min(self.sample_count, self._capacity)
        rows = torch.randint(size, (BATCH_SIZE,), device=self._device)
        return (self._inputs[rows].float() - ZERO) / UNIT, self._targets[rows]

    def _add_batches(self, batches: list[Batch]) -> None:
        for batch in batches:
            inputs, targets = (torch.from_numpy(part).to(self._device) for part in batch)
            rows = torch.arange(len(inputs), device=self._device)
            rows = (rows + self.sample_count) % self._capacity
            self._inputs[rows], self._targets[rows] = inputs, targets
            self.sample_count += len(inputs)


def augment_bands(bands: Tensor) -> Tensor:
    return bands + torch.randn_like(bands) * 0.12 * _draw_uniform(bands) ** 3


def augment_verifier_crops(crops: Tensor) -> Tensor:
    return _space_to_depth(_perturb_intensity(_depth_to_space(crops), max_overlay=0.35))


def augment_recognizer_crops(views: Tensor) -> Tensor:
    """Also distorts the characters' shapes and changes their stroke width."""
    images = _depth_to_space(views)
    count, _, height, width = images.shape
    field = torch.randn(count, 2, 4, 16, device=views.device) * 1.5 * _draw_strength(views, 0.5)
    field = functional.interpolate(field, (height, width), mode="bilinear")
    xs, ys = (2.0 * torch.arange(side, device=views.device) + 1 for side in (width, height))
    grid = torch.stack([(xs + field[:, 0]) / width, (ys[:, None] + field[:, 1]) / height], 3) - 1
    images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    sign = (_draw_uniform(views) - 0.5).sign()
    dilated = sign * functional.max_pool2d(sign * images, 3, 1, 1)
    images = images.lerp(dilated, 0.4 * _draw_strength(views, 0.25))
    return _space_to_depth(_perturb_intensity(images, max_overlay=0.2))


def _perturb_intensity(images: Tensor, max_overlay: float) -> Tensor:
    """Adds a faint, rotated copy of another sample, and changes the gamma, gain and noise."""
    overlay = images.roll(1, 0).flip(2, 3) * max_overlay * _draw_strength(images, 0.33)
    curvature = 0.16 * (_draw_uniform(images) - 0.5) * _draw_strength(images, 0.7)
    images = images + overlay + curvature * (images.square() - 1)
    noise = torch.randn_like(images) * 0.15 * _draw_uniform(images) ** 4
    return (images * (0.9 + 0.2 * _draw_uniform(images)) + noise).clamp(-4, 4)


def _draw_uniform(batch: Tensor) -> Tensor:
    return torch.rand(len(batch), 1, 1, 1, device=batch.device)


def _draw_strength(batch: Tensor, probability: float) -> Tensor:
    """For each sample: uniform in 0 to 1 with that probability, and otherwise 0."""
    return (1 - _draw_uniform(batch) / probability).clamp(min=0)


def _depth_to_space(inputs: Tensor) -> Tensor:
    """The inverse of `inference.inputs.space_to_depth`, as (batch, 1, height, width)."""
    return functional.pixel_shuffle(inputs.permute(0, 3, 1, 2), 2)


def _space_to_depth(images: Tensor) -> Tensor:
    return functional.pixel_unshuffle(images, 2).permute(0, 2, 3, 1).contiguous()
