"""From a PyTorch network to an int8 ONNX file that takes bytes."""

import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from ..imaging.arrays import Floats, Pixels
from ..inference.inputs import UNIT, ZERO


def to_float(inputs: Pixels) -> Floats:
    return (inputs.astype(np.float32) - ZERO) / UNIT


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Sequence[Pixels]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Floats] | None:
        batch = next(self._batches, None)
        if batch is None:
            return None
        batch = batch.copy()
        batch.flat[:2] = 0, 255  # the full range, so the input's scale comes out as 1 / UNIT
        return {"input": to_float(batch)}


def export_network(network: torch.nn.Module, samples: Sequence[Pixels], path: Path) -> None:
    """Quantise by the ranges that `samples`, which are training batches, reach."""
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # the tracing exporter is deprecated, but needs no more packages
        plain, quantised = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        torch.onnx.export(
            network.eval(),
            (torch.from_numpy(to_float(samples[0][:2])),),
            plain,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {0: "batch", 1: "rows", 2: "columns"}},
            opset_version=17,
            dynamo=False,
        )
        quantization.quantize_static(
            plain,
            quantised,
            _Samples(samples),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu", "Add"],
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
            # Without VNNI, x86 adds pairs of u8 x s8 products in 16 bits, which saturate unless
            # the weights keep to 7 bits.
            reduce_range=True,
            extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.2},
        )
        onnx.save(_remove_input_quantisation(onnx.load(quantised)), quantised)
        quantised.replace(path)


def _remove_input_quantisation(model: onnx.ModelProto) -> onnx.ModelProto:
    """Drop the step that quantises the input: the locator hands over bytes already."""
    graph = model.graph
    first = next(node for node in graph.node if node.op_type == "QuantizeLinear")
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    scale, zero = (constants[name].item() for name in first.input[1:])
    if zero != ZERO or not np.isclose(scale, 1 / UNIT):
        raise RuntimeError(f"the input was quantised with scale {scale} and zero {zero}")
    for node in graph.node:
        node.input[:] = [first.input[0] if name == first.output[0] else name for name in node.input]
    graph.node.remove(first)
    graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    del graph.value_info[:]
    return model
