import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from plate_locator import Locator, Models, OptionError
from plate_locator.models.model_set import SHIPPED_MODELS

DETECTOR = ("evidence.onnx", "verifier.onnx")


def make_model_directory(path, *names, **changes):
    """Shipped networks; and the shipped manifest's parts that are named, changed as given."""
    for name in names:
        shutil.copy(SHIPPED_MODELS / name, path)
    if changes:
        shipped = json.loads((SHIPPED_MODELS / "manifest.json").read_text("utf-8"))
        parts = {part: shipped[part] | changed for part, changed in changes.items()}
        (path / "manifest.json").write_text(json.dumps(parts), "utf-8-sig")
    return path


def test_directory_of_two_networks_and_no_manifest_works_as_the_shipped_set(
    tmp_path, locator, jpeg
):
    own = Locator(models=make_model_directory(tmp_path, *DETECTOR), read=True)
    assert own.locate(jpeg) == locator.locate(jpeg, read=True)


def test_thresholds_and_score_weights_come_with_the_networks(tmp_path, jpeg, expected):
    tuning = {"min_score": 0.1, "belief_power": 3, "fitness_power": 2}
    own = Locator(models=make_model_directory(tmp_path, *DETECTOR, detector=tuning))
    assert own.threshold() == 0.1
    assert 0.1 <= own.locate(jpeg).plates[0].score < expected.plates[-1].score


def test_alphabet_comes_with_the_recognizer(tmp_path, locator, jpeg):
    swapped = locator.models.recognizer_tuning.alphabet.translate(str.maketrans("T", "Ж"))
    own = Locator(
        models=make_model_directory(tmp_path, "reader.onnx", reader={"alphabet": swapped})
    )
    assert "Ж7311" in [plate.text for plate in own.locate(jpeg, read=True).plates]


@pytest.mark.parametrize(
    ("name", "outputs"), [("evidence.onnx", (1, 1, 8, 8)), ("verifier.onnx", (1, 14))]
)
def test_network_with_wrong_output_shape_is_rejected_by_name(tmp_path, name, outputs):
    declare, zeros = helper.make_tensor_value_info, np.zeros(outputs, np.float32)
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["output"], value=numpy_helper.from_array(zeros))],
        "old",
        [declare("input", TensorProto.UINT8, None)],
        [declare("output", TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (make_model_directory(tmp_path, *DETECTOR) / name).write_bytes(model.SerializeToString())
    with pytest.raises(OptionError, match=f"{name} does not have the output shape"):
        Models.load(tmp_path)


@pytest.mark.parametrize(
    ("names", "changes", "cause"),
    [
        ((), {}, "not a directory that holds"),
        (DETECTOR[:1], {}, r"verifier\.onnx"),
        (("reader.onnx",), {}, "its alphabet"),
        (("reader.onnx",), {"reader": {"alphabet": "AB"}}, "2 characters"),
        (DETECTOR, {"reader": {"alphabet": "AB"}}, "2 characters"),  # its recognizer was deleted
        (DETECTOR, {"detector": {"min_scor": 0.2}}, "min_scor"),
    ],
)
def test_incomplete_model_set_is_rejected(tmp_path, names, changes, cause):
    with pytest.raises(OptionError, match=cause):
        Models.load(make_model_directory(tmp_path, *names, **changes))


def test_set_trained_with_0_2_loads_and_uses_only_its_own_networks(models_of_0_2, jpeg):
    own = Locator(models=models_of_0_2, read=True)
    assert own.models.large_verifier is own.models.verifier
    assert own.models.large_recognizer_path is None
    assert {plate.text for plate in own.locate(jpeg).plates} == {"T7311", "CGK8839"}
