"""The blocks that all three networks are built from."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_Pair = tuple[int, int]


def build_conv_block(
    inputs: int,
    outputs: int,
    stride: int | _Pair = 1,
    *,
    kernel: _Pair = (3, 3),
    padding: _Pair | None = None,
) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU. The default padding keeps the size."""
    padding = padding or (kernel[0] // 2, kernel[1] // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int, kernel: _Pair = (3, 3)) -> None:
        super().__init__()
        self.layer = build_conv_block(channels, channels, kernel=kernel)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.layer(x))


def compute_binary_divergence(logits: Tensor, reference: Tensor) -> Tensor:
    """For each logit, the Kullback-Leibler divergence from `reference`."""
    entropy, probabilities = functional.binary_cross_entropy_with_logits, reference.sigmoid()
    return entropy(logits, probabilities, reduction="none") - entropy(
        reference, probabilities, reduction="none"
    )
