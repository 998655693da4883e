"""Muon for the convolutions, and AdamW for the biases, the norms and the heads."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

_WEIGHT_DECAY = 0.05
_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.775, 2.0315)


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Without hardware for it, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class Optimiser:
    """torch's own Muon always works in bfloat16, and takes a second a step where that is slow."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._kernels = [p for p in network.parameters() if p.ndim == 4 and len(p) > 16]
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        others = [p for p in network.parameters() if all(p is not k for k in self._kernels)]
        self._adam = torch.optim.AdamW(others, weight_decay=0.0)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            if kernel.grad is None:
                continue
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            update = _orthogonalise_matrix(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This scale gives steps as large as AdamW's, so that one rate serves both.
            scale = 0.2 * max(update.shape) ** 0.5
            kernel.mul_(1 - rate * _WEIGHT_DECAY).sub_(
                update.view(kernel.shape), alpha=rate * scale
            )
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._network.zero_grad()

    def get_state(self) -> list[Any]:
        return [self._momenta, self._adam.state_dict()]

    def load_state(self, state: list[Any]) -> None:
        momenta, adam = state
        for own, saved in zip(self._momenta, momenta, strict=True):
            own.copy_(saved)
        self._adam.load_state_dict(adam)


def _orthogonalise_matrix(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring every singular value near 1 (Jordan et al., 2024)."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise_matrix(matrix.T).T.contiguous()
    near = matrix / matrix.norm().clamp(min=1e-7)
    if has_bfloat16(matrix.device):
        near = near.bfloat16()
    first, third, fifth = _QUINTIC
    for _ in range(5):
        gram = near @ near.T
        near = torch.addmm(near, gram.addmm(gram, gram, beta=third, alpha=fifth), near, beta=first)
    return near
