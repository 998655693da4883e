"""The recognizer's two networks and their loss."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...reading import rectification
from ...reading.alphabet import ALPHABET, CONFUSABLES, PROVINCES
from ..layers import Residual, build_conv_block, compute_binary_divergence
from ..onnx_import import Layers
from .examples import ANY_PROVINCE, CORNER_WEIGHT, LENGTH, TEXT, UNCHECKED

_AFTER_CLASSES = 1 + 8  # at each position: a rejection logit, and corner features
_MAX_PSEUDO_LABEL_LOSS = 6.0
"""A model's label that costs more than this (a negative log-likelihood) is probably wrong."""
_MISREAD_LOSS = 2.5  # at this cost the network has preferred some other text


class _Attention(nn.Module):
    """Lets each position attend to the entire plate, to distinguish the text from smaller print."""

    def __init__(self, width: int, head_count: int, adds_position: bool) -> None:
        super().__init__()
        self._head_count = head_count
        position = nn.Parameter(0.1 * torch.randn(1, width, 1, rectification.POSITION_COUNT))
        self.position = position if adds_position else None
        projection = nn.Conv2d(width, 64 * head_count, 1, bias=False)
        self.project = nn.Sequential(projection, nn.BatchNorm2d(64 * head_count))
        self.mix = build_conv_block(32 * head_count, width, kernel=(1, 1))

    def forward(self, x: Tensor) -> Tensor:
        if self.position is not None:
            x = x + self.position.to(x.dtype)
        heads = (
            self.project(x)
            .permute(0, 2, 3, 1)
            .reshape(-1, rectification.POSITION_COUNT, self._head_count, 64)
        )
        queries, keys, values = heads.transpose(1, 2).split([16, 16, 32], dim=3)
        gathered = (queries @ keys.transpose(2, 3) / 4).softmax(dim=3) @ values
        gathered = gathered.transpose(1, 2).reshape(
            -1, 1, rectification.POSITION_COUNT, 32 * self._head_count
        )
        return torch.add(x, self.mix(gathered.permute(0, 3, 1, 2)))


class RecognizerNetwork(nn.Module):
    """Reduces a crop to two rows of 32 positions, and reads them as one sequence.

    It is trained with connectionist temporal classification (CTC), so it needs no row count or
    character positions. The large network takes the wide crop.
    """

    def __init__(self, characters: int, is_large: bool = False) -> None:
        super().__init__()
        self._classes = classes = 1 + characters
        self._width = width = 192 if is_large else 128
        if is_large:
            stem = [
                build_conv_block(4, 32),
                build_conv_block(32, 96, (2, 3), kernel=(4, 5), padding=(1, 1)),
            ]
            body = [Residual(96), build_conv_block(96, 128, (2, 1)), *map(Residual, [128] * 3)]
        else:
            stem = [build_conv_block(4, 64, 2, kernel=(4, 4), padding=(1, 1))]
            body = [Residual(64), build_conv_block(64, 96, (2, 1)), Residual(96)]
        last = build_conv_block(
            128 if is_large else 96, width, (2, 1), kernel=(4, 3), padding=(0, 1)
        )
        self.rows = nn.Sequential(*stem, *body, last)
        self.line = nn.Sequential(Residual(width, kernel=(1, 5)))
        for index in range(3 if is_large else 1):
            self.line.append(_Attention(width, 4 if is_large else 2, adds_position=not index))
            self.line.append(Residual(width, kernel=(1, 3)))
        self.head = nn.Linear(width, classes + _AFTER_CLASSES)
        self.outline = nn.Linear(8 * rectification.POSITION_COUNT, 8)
        with torch.no_grad():
            self.head.weight *= 0.15 if is_large else 0.3
            self.head.bias[0], self.head.bias[classes] = 5, -6  # mostly blanks; few rejections
            self.outline.weight *= 0.1

    def forward(self, crop: Tensor) -> Tensor:
        """The columns of `reading.rectification`; characters are logits while training."""
        rows = self.rows(crop.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        line = self.line(
            rows.reshape(-1, 1, rectification.POSITION_COUNT, self._width).permute(0, 3, 1, 2)
        )
        with torch.autocast(crop.device.type, enabled=False):
            features = (
                line.permute(0, 2, 3, 1)
                .reshape(-1, rectification.POSITION_COUNT, self._width)
                .float()
            )
            characters, rejections, corner_features = self.head(features).split(
                [self._classes, 1, 8], dim=2
            )
            corners = 0.02 * self.outline(corner_features.flatten(1))
        characters = characters if self.training else characters.softmax(dim=2)
        return torch.cat([rejections.logsumexp(dim=1), corners, characters.flatten(1)], dim=1)


def add_classes(layers: Layers, by: int) -> Layers:
    """Adds `by` character classes, each initialised to the mean of the existing ones."""

    def insert_rows(rows: Tensor) -> Tensor:
        new = rows[1:-_AFTER_CLASSES].mean(dim=0).expand(by, *rows.shape[1:])
        return torch.cat([rows[:-_AFTER_CLASSES], new, rows[-_AFTER_CLASSES:]])

    *body, (weight, bias), corners = layers
    return [*body, (insert_rows(weight), insert_rows(bias)), corners]


@cache
def _build_merge_matrix(count: int, device: torch.device, *groups: str) -> Tensor:
    """The matrix that gives each character of a group the whole group's probability."""
    matrix = torch.eye(count)
    for group in groups:
        classes = torch.tensor([1 + ALPHABET.index(char) for char in group])
        matrix[classes[:, None], classes] = 1
    return matrix.to(device)


def _merge_confusables(probabilities: Tensor) -> Tensor:
    confusables = map("".join, CONFUSABLES.items())
    return probabilities @ _build_merge_matrix(
        probabilities.shape[2], probabilities.device, *confusables
    ).to(probabilities.dtype)


def _get_logits(outputs: Tensor) -> Tensor:
    return outputs[:, rectification.CORNER_OFFSETS.stop :].reshape(
        len(outputs), rectification.POSITION_COUNT, -1
    )


def _compute_ctc_loss(probabilities: Tensor, targets: Tensor) -> Tensor:
    """Each text's negative log-likelihood. Rows of `probabilities` need not sum to 1."""
    logs = (probabilities + 1e-20).log().transpose(0, 1)
    positions = torch.full((len(targets),), rectification.POSITION_COUNT)
    texts, lengths = targets[:, TEXT].long(), targets[:, LENGTH].long()
    cost = functional.ctc_loss(logs, texts, positions, lengths, reduction="none")
    # PyTorch's gradient takes each row for a softmax, and has exp(logs) added. This takes it away.
    totals = logs.exp().sum(dim=(0, 2))
    return cost - totals + totals.detach()


def compute_recognizer_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    unchecked, any_province = (targets[:, column] > 0 for column in (UNCHECKED, ANY_PROVINCE))
    probabilities = _get_logits(outputs).softmax(dim=2)
    # Pseudo-labels are unreliable about O/0 and I/1, so each pair is one class for them.
    probabilities = torch.where(
        unchecked[:, None, None], _merge_confusables(probabilities), probabilities
    )
    provinces_merged = probabilities @ _build_merge_matrix(
        probabilities.shape[2], probabilities.device, PROVINCES
    )
    probabilities = torch.where(any_province[:, None, None], provinces_merged, probabilities)
    cost, has_text = _compute_ctc_loss(probabilities, targets), targets[:, LENGTH] > 0
    misread = has_text & (cost.detach() > _MISREAD_LOSS)
    cost = torch.where(
        unchecked, _MAX_PSEUDO_LABEL_LOSS - functional.softplus(_MAX_PSEUDO_LABEL_LOSS - cost), cost
    )
    cost = 8 * (cost / 8).log1p()  # or the plates that nobody could read would drown the rest

    refused = targets[:, rectification.REJECTION_LOGIT] > 0
    # A pseudo-label may be of a plate in another script, so it never overrules a rejection.
    doubted = unchecked & (misread | (outputs[:, rectification.REJECTION_LOGIT] > 0))
    rejection = functional.binary_cross_entropy_with_logits(
        outputs[:, rectification.REJECTION_LOGIT],
        (refused | misread).float(),
        (refused | (has_text & ~doubted)).float(),
    )
    errors = (
        (outputs[:, rectification.CORNER_OFFSETS] - targets[:, rectification.CORNER_OFFSETS])
        .abs()
        .mean(dim=1)
    )
    return (
        (cost * has_text).mean()
        + 1.5 * rejection
        + 18 * (errors * targets[:, CORNER_WEIGHT]).mean()
    )


def compute_recognizer_distillation_loss(outputs: Tensor, reference: Tensor) -> Tensor:
    now, before = (_get_logits(each).log_softmax(dim=2) for each in (outputs, reference))
    texts = functional.kl_div(now, before, reduction="none", log_target=True).sum(dim=(1, 2))
    rejections = compute_binary_divergence(
        outputs[:, rectification.REJECTION_LOGIT], reference[:, rectification.REJECTION_LOGIT]
    )
    moved = (outputs - reference)[:, rectification.CORNER_OFFSETS].abs().mean(dim=1)
    return (texts + 1.5 * rejections + 18 * moved).mean()
