"""The detector's networks and losses. Inputs are (batch, rows, columns, channels), as in OpenCV."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...detection import heatmap, verifier
from ...detection.bands import CHANNELS
from ..layers import Residual, build_conv_block, compute_binary_divergence
from .crops import CORNER_WEIGHT, PLATE_WEIGHT


class _Upsample(nn.Module):
    """Nearest-neighbour enlargement. onnxruntime's Resize takes twice as long as two Gathers."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return functional.interpolate(x, scale_factor=2)
        x = x.permute(0, 2, 3, 1)
        for axis in (2, 1):
            x = x.index_select(axis, torch.arange(2 * x.shape[axis]) // 2)
        return x.permute(0, 3, 1, 2)


class HeatmapNetwork(nn.Module):
    """Detail at an eighth of the atlas's size, plus the surroundings at a sixteenth.

    64 channels fill onnxruntime's int8 kernel, which computes that many outputs at a time.
    """

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(
            build_conv_block(CHANNELS, 32, 2), build_conv_block(32, 64, 2), Residual(64)
        )
        self.surroundings = nn.Sequential(
            build_conv_block(64, 64, 2), Residual(64), Residual(64), _Upsample()
        )
        head = nn.Conv2d(64, heatmap.OUTPUTS, 1)
        nn.init.constant_(head.bias, -4.0)  # type: ignore[arg-type]  # few cells are plate
        self.head = nn.Sequential(Residual(64), head)

    def forward(self, bands: Tensor) -> Tensor:
        """Logits while training, and otherwise the heatmap and the small-object scores."""
        detail = self.detail(bands.permute(0, 3, 1, 2))
        logits: Tensor = self.head(detail + self.surroundings(detail)).permute(0, 2, 3, 1)
        return logits if self.training else logits.sigmoid()


def compute_heatmap_loss(logits: Tensor, targets: Tensor) -> Tensor:
    entropies = functional.binary_cross_entropy_with_logits(
        logits, targets[:, 0], targets[:, 1], reduction="none"
    )
    target, weight = targets[:, 0, ..., :-1], targets[:, 1, ..., :-1]
    found = logits[..., :-1].sigmoid() * weight
    dice = (2 * (found * target).sum() + 1) / (found.sum() + (target * weight).sum() + 1)
    return 10 * entropies[..., :-1].mean() + 1 - dice + 4 * entropies[..., -1].mean()


def compute_heatmap_distillation_loss(logits: Tensor, reference: Tensor) -> Tensor:
    divergence = compute_binary_divergence(logits, reference)
    return 40 * divergence[..., :-1].mean() + 10 * divergence[..., -1].mean()


@dataclass(frozen=True)
class VerifierArchitecture:
    """Each stage halves the resolution, and then has residual layers."""

    channel_counts: tuple[int, ...]
    residual_counts: tuple[int, ...]
    hidden_size: int


SMALL_VERIFIER = VerifierArchitecture((32, 64, 64, 128), (0, 1, 2, 1), 128)
LARGE_VERIFIER = VerifierArchitecture((32, 64, 128, 192), (2, 3, 4, 2), 192)
SINGLE_VERIFIER = VerifierArchitecture((32, 64, 96), (1, 2, 2), 192)
"""The architecture of a set trained with 0.2, where one network runs both passes."""


class VerifierNetwork(nn.Module):
    def __init__(self, architecture: VerifierArchitecture) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        rows, columns, channels = verifier.INPUT_SHAPE
        for outputs, residual_count in zip(
            architecture.channel_counts, architecture.residual_counts, strict=True
        ):
            layers += (
                build_conv_block(channels, outputs, 2),
                *map(Residual, [outputs] * residual_count),
            )
            rows, columns, channels = rows // 2, columns // 2, outputs
        self.features = nn.Sequential(
            *layers,
            nn.Conv2d(channels, architecture.hidden_size, (rows, columns), bias=False),
            nn.BatchNorm2d(architecture.hidden_size),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Linear(architecture.hidden_size, verifier.OUTPUTS)
        with torch.no_grad():  # start from "the candidate is right"
            self.head.weight *= 0.1
            self.head.bias[verifier.CORNERS] = torch.tensor([-1, -1, 1, -1, 1, 1, -1, 1]) / 2

    def forward(self, crops: Tensor) -> Tensor:
        features = self.features(crops.permute(0, 3, 1, 2)).flatten(1)
        with torch.autocast(crops.device.type, enabled=False):  # bfloat16 is too coarse for an edge
            outputs: Tensor = self.head(features.float())
        return outputs


def compute_verifier_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits
    is_plate = targets[:, verifier.PLATE_LOGIT]
    plate = entropy(outputs[:, verifier.PLATE_LOGIT], is_plate, targets[:, PLATE_WEIGHT])

    weight = targets[:, CORNER_WEIGHT]
    corners, truth = (each[:, verifier.CORNERS].reshape(-1, 4, 2) for each in (outputs, targets))
    true_box = _compute_bounds(truth)
    # L1 follows the median, past careless labels. It is measured in plate widths and heights.
    sides = (true_box[:, 2:] - true_box[:, :2]).clamp(min=0.3)
    distance = ((corners - truth) / sides[:, None]).abs().mean(dim=(1, 2))

    overlap = _compute_iou(_compute_bounds(corners.detach()), true_box)
    fit = entropy(outputs[:, verifier.IOU_LOGIT], (2 * overlap - 1).clamp(0, 1), weight)
    column = verifier.UPSIDE_DOWN_LOGIT
    way_up = entropy(outputs[:, column], targets[:, column], (weight > 0).float())
    return plate + 0.5 * fit + 0.6 * way_up + 10 * (distance * weight).mean()


def compute_verifier_distillation_loss(outputs: Tensor, reference: Tensor) -> Tensor:
    divergence, is_plate = (
        compute_binary_divergence(outputs, reference),
        reference[:, verifier.PLATE_LOGIT].sigmoid(),
    )
    moved = (outputs - reference)[:, verifier.CORNERS].abs().mean(dim=1)
    of_a_plate = (
        divergence[:, verifier.IOU_LOGIT] + divergence[:, verifier.UPSIDE_DOWN_LOGIT] + 10 * moved
    )
    return (2 * divergence[:, verifier.PLATE_LOGIT] + is_plate * of_a_plate).mean()


def _compute_bounds(corners: Tensor) -> Tensor:
    return torch.cat([corners.amin(dim=1), corners.amax(dim=1)], dim=1)


def _compute_iou(first: Tensor, second: Tensor) -> Tensor:
    shared = torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])
    both = shared.clamp(min=0).prod(dim=1)
    total = sum((box[:, 2:] - box[:, :2]).clamp(min=0).prod(dim=1) for box in (first, second))
    return both / (total - both + 1e-6)
