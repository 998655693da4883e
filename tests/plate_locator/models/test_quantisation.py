"""Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits, where large ones saturate."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array, to_array

from plate_locator.inference.network import Network
from plate_locator.models.model_set import SHIPPED_MODELS
from tests.support import require_programs

NETWORKS = sorted(SHIPPED_MODELS.glob("*.onnx"))
LARGEST_SAFE_WEIGHT = np.iinfo(np.int16).max // (2 * 255)


def list_int8_constants(model):
    return [each for each in model.graph.initializer if each.data_type == onnx.TensorProto.INT8]


@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: path.stem)
def test_no_stored_weight_can_saturate(path):
    weights = [to_array(each).astype(int) for each in list_int8_constants(onnx.load(path))]
    assert sum(each.size for each in weights) > 1000
    assert max(np.abs(each).max() for each in weights) <= LARGEST_SAFE_WEIGHT


def build_unsigned_network(model, path):
    """The same network with unsigned weights and zero points, whose sums no processor clips."""
    for constant in list_int8_constants(model):
        unsigned = (to_array(constant).astype(int) + 128).astype(np.uint8)
        constant.CopyFrom(from_array(unsigned, constant.name))
    onnx.save(model, path)
    return Network(path)


@pytest.mark.slow
def test_outputs_are_exact_without_vnni(tmp_path):
    """valgrind's processor has AVX2 and no VNNI, whatever the real one has."""
    require_programs("valgrind")
    exact = {}
    for path in NETWORKS:
        model = onnx.load(path)
        sides = model.graph.input[0].type.tensor_type.shape.dim
        rows = 24 if path.stem == "reader" else 32
        batch = np.random.default_rng(0).integers(0, 256, (1, rows, 64, sides[3].dim_value), "u1")
        np.save(tmp_path / f"{path.stem}-in.npy", batch)
        exact[path.stem] = build_unsigned_network(model, tmp_path / path.name)(batch)
    script = (
        "import pathlib, sys, numpy as np, onnxruntime as ort\n"
        "for path in map(pathlib.Path, sys.argv[1:]):\n"
        "    inputs = {'input': np.load(f'{path.stem}-in.npy')}\n"
        "    np.save(path.stem, ort.InferenceSession(path).run(['output'], inputs)[0])"
    )
    command = ["valgrind", "-q", "--tool=none", sys.executable, "-c", script, *NETWORKS]
    subprocess.run(
        command, check=True, cwd=tmp_path, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    )
    for name, output in exact.items():
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), output, rtol=1e-3, atol=1e-3)
