"""Starts a PyTorch network from an exported one, so that training can go on from it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from ..errors import OptionError

_KERNEL_RMS = 0.1  # about where weight decay holds a kernel, so that steps have their usual effect
Layers = list[tuple[Tensor, Tensor]]
"""The weights and the bias of each convolution and linear layer, in order."""


@dataclass(frozen=True)
class ExportedNetwork:
    path: Path
    """An exported network."""
    adapt: Callable[[Layers], Layers] = list


def has_same_layers(network: nn.Module, path: Path) -> bool:
    """Whether the file at `path` was exported from a network of this architecture."""
    shapes = [each.weight.shape for each in _list_layers(network)]
    return shapes == [weight.shape for weight, _ in _read_layers(path)[0]]


def _list_layers(network: nn.Module) -> list[nn.Conv2d | nn.Linear]:
    return [each for each in network.modules() if isinstance(each, nn.Conv2d | nn.Linear)]


def _read_layers(path: Path) -> tuple[Layers, list[Tensor]]:
    """Its layers, and the other constants that it adds."""
    graph = onnx.load(path).graph
    arrays = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    layers: Layers = []
    added, matrix = [], None
    for node in graph.node:
        values = [torch.tensor(arrays.get(name, np.nan)).float() for name in node.input]
        if node.op_type == "QLinearConv":
            input_scale, kernel, scale, bias = (values[index] for index in (1, 3, 4, 8))
            layers.append((kernel * scale.reshape(-1, 1, 1, 1), bias * scale * input_scale))
        elif node.op_type == "Gemm":
            layers.append((values[1], values[2]))
        elif node.op_type == "MatMul" and values[1].ndim:  # a linear layer at every position
            matrix = values[1].T
        elif node.op_type == "QLinearAdd":
            for constant, scale, zero in (values[:3], values[3:6]):
                if constant.ndim and matrix is not None:
                    layers.append((matrix, (constant - zero) * scale))
                    matrix = None
                elif constant.ndim:
                    added.append((constant - zero) * scale)
    return layers, added


@torch.no_grad()
def import_weights(network: nn.Module, start: ExportedNetwork, inputs: Tensor) -> None:
    """Gives the network the exported one's function.

    The export folded each batch normalisation into its convolution. They are parted again by the
    statistics that `inputs`, a large training batch, have at that layer.
    """
    modules, layers = list(network.modules()), _list_layers(network)
    others = [each for name, each in network.named_parameters() if name.endswith("position")]
    saved, added = _read_layers(start.path)
    saved = start.adapt(saved)
    own, other = [*(each.weight for each in layers), *others], [*(w for w, _ in saved), *added]
    if [each.shape for each in own] != [each.shape for each in other]:
        raise OptionError(f"cannot start from {start.path}: its layers are not this version's")
    for parameter, constant in zip(others, added, strict=True):
        parameter.copy_(constant)
    folded: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    for layer, (weight, bias) in zip(layers, saved, strict=True):
        if layer.bias is not None:
            layer.weight.copy_(weight)
            layer.bias.copy_(bias)
        else:
            gain = weight.square().mean(dim=(1, 2, 3)).sqrt().clamp(min=1e-8) / _KERNEL_RMS
            layer.weight.copy_(weight / gain.reshape(-1, 1, 1, 1))
            folded[modules[modules.index(layer) + 1]] = gain, bias

    def unfold_batch_norm(norm: nn.Module, arguments: tuple[Tensor]) -> None:
        assert isinstance(norm, nn.BatchNorm2d)
        variance, mean = torch.var_mean(arguments[0], dim=(0, 2, 3))
        gain, bias = folded[norm]
        norm.running_mean, norm.running_var = mean, variance
        norm.weight.copy_(gain * (variance + norm.eps).sqrt())
        norm.bias.copy_(bias + gain * mean)

    hooks = [norm.register_forward_pre_hook(unfold_batch_norm) for norm in folded]
    network.eval()(inputs)
    for hook in hooks:
        hook.remove()
    network.train()
