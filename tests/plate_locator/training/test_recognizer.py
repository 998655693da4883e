import importlib.util
from random import Random

import cv2
import numpy as np
import pytest

from plate_locator.datasets.coco import read_coco
from plate_locator.inference.network import load_network
from plate_locator.models.model_set import SHIPPED_MODELS
from plate_locator.reading import rectification
from plate_locator.reading.alphabet import ALPHABET, MAX_LENGTH, fold, normalise
from plate_locator.reading.decoding import Decoder
from plate_locator.reading.formats import get_formats, load_shipped_formats
from plate_locator.synthetic import grey_plates
from plate_locator.synthetic.texts import generate_plate_text
from plate_locator.synthetic.typefaces import Typefaces
from plate_locator.training.flat_plates import read_crops
from plate_locator.training.images import load_image
from plate_locator.training.recognizer import camera, examples
from plate_locator.training.recognizer.examples import (
    CROP_COLUMNS,
    LENGTH,
    TEXT,
    WIDE_CROP_COLUMNS,
    ExampleSources,
    draw_example,
)
from plate_locator.training.recognizer.pseudo_labels import assign_pseudo_labels
from tests.support import SAMPLES, skip_unless


def require_torch():
    skip_unless(importlib.util.find_spec("torch"), "the extra `train`")


@pytest.fixture
def crops_folder(tmp_path, locator, bgr):
    """One plate with its text, the same without, the same with a wrong one, and a blank."""
    directory = tmp_path / "crops"
    directory.mkdir()
    (found,) = (each for each in locator.locate(bgr, read=True).plates if each.text == "CGK8839")
    target = np.float32([[13, 7], [147, 7], [147, 57], [13, 57]])
    matrix = cv2.getPerspectiveTransform(np.float32(found.corners), target)
    cv2.imwrite(str(directory / "a.png"), cv2.warpPerspective(bgr, matrix, (160, 64)))
    cv2.imwrite(str(directory / "b.png"), np.full((64, 160), 90, np.uint8))
    rows = "a.png,cgk-8839,source", "a.png,,", "a.png,CGK883,model", "b.png,,"
    lines = ["file,text,labelled_by,width,height", *(f"{row},120,30" for row in rows)]
    (directory / "labels.csv").write_text("\n".join(lines))
    return directory


@pytest.mark.parametrize("region", load_shipped_formats())
def test_rendered_texts_fit_the_formats_that_reading_uses(region):
    rng, formats = Random(0), get_formats((region,), ())
    for _ in range(20):
        text = normalise(generate_plate_text(rng, region)[1])
        spelling, factor = formats.weigh_text(
            fold(text), {n: c in "OI" for n, c in enumerate(text)}
        )
        assert (spelling, factor > 1, len(text) <= MAX_LENGTH) == (text, True, True)


def test_targets_match_the_examples(monkeypatch):
    """The shipped recognizer is the oracle: it agrees only with correct texts and corners.

    It cannot read stacked letters or through the strongest blur, so both are turned off.
    """

    def simulate_clean_camera(flat, plate, corners, size_wh, _degradation, rng):
        return camera.simulate_camera(flat, plate, corners, size_wh, 0, rng)

    monkeypatch.setattr(examples, "simulate_camera", simulate_clean_camera)
    monkeypatch.setattr(grey_plates, "_STACKED_FRACTION", 0)
    rng, decode = Random(0), Decoder(ALPHABET)
    sources = ExampleSources(Typefaces([], rng), [load_image(each) for each in read_coco(SAMPLES)])
    inputs, targets = map(
        np.stack, zip(*(draw_example(sources, rng) for _ in range(1200)), strict=True)
    )
    outputs = load_network(SHIPPED_MODELS / "reader.onnx")(inputs[:, :, CROP_COLUMNS])
    labelled_count, refused = targets[:, LENGTH] > 0, targets[:, rectification.REJECTION_LOGIT] > 0
    agreed = [
        fold("".join(ALPHABET[int(number) - 1] for number in target[TEXT] if number))
        in decode(
            output[rectification.CORNER_OFFSETS.stop :].reshape(rectification.POSITION_COUNT, -1)
        )
        for output, target in zip(outputs[labelled_count], targets[labelled_count], strict=True)
    ]
    assert np.mean(agreed) > 0.8
    assert 0.05 < refused.mean() < 0.2
    assert np.mean(outputs[refused, rectification.REJECTION_LOGIT] > 0) > 0.7
    quadrilaterals = (
        outputs[labelled_count, rectification.CORNER_OFFSETS],
        targets[labelled_count, rectification.CORNER_OFFSETS],
    )
    assert np.corrcoef(*(each.ravel() for each in quadrilaterals))[0, 1] > 0.8


def test_wide_crop_shows_the_same_region_as_the_narrow_one():
    rng = Random(0)
    sources = ExampleSources(Typefaces([], rng), [load_image(each) for each in read_coco(SAMPLES)])
    correlations = []
    for _ in range(50):
        inputs = draw_example(sources, rng)[0].mean(axis=2)
        narrow, wide = inputs[:, CROP_COLUMNS], inputs[:, WIDE_CROP_COLUMNS]
        resized = cv2.resize(wide, narrow.shape[::-1], interpolation=cv2.INTER_AREA)
        correlations.append(np.corrcoef(narrow.ravel(), resized.ravel())[0, 1])
    assert np.median(correlations) > 0.98


def test_pseudo_labels_accept_confident_texts_and_reject_illegible_ones(crops_folder):
    plates = assign_pseudo_labels(read_crops(crops_folder), SHIPPED_MODELS)
    assert [plate.text for plate in plates] == ["CGK8839"] * 3 + [None]
    assert [plate.checked for plate in plates[:3]] == [True, False, False]


def test_gradient_is_right_when_confusables_are_merged():
    require_torch()
    import torch

    torch.manual_seed(0)
    from plate_locator.training.recognizer import networks

    logits = torch.randn(
        1, rectification.POSITION_COUNT, 1 + len(ALPHABET), dtype=torch.double, requires_grad=True
    )
    target = torch.zeros(1, TEXT.stop)
    target[0, LENGTH : LENGTH + 4] = torch.tensor([3, 1, 2, 25])

    def compute_loss(logits):
        return networks._compute_ctc_loss(networks._merge_confusables(logits.softmax(2)), target)

    assert torch.autograd.gradcheck(compute_loss, logits, fast_mode=True)


def test_extended_alphabet_starts_with_the_shipped_outputs():
    require_torch()
    import torch

    from plate_locator.training.export import to_float
    from plate_locator.training.onnx_import import ExportedNetwork, import_weights
    from plate_locator.training.recognizer.networks import RecognizerNetwork, add_classes

    rng, path = Random(0), SHIPPED_MODELS / "reader.onnx"
    sources = ExampleSources(Typefaces([], rng), [load_image(each) for each in read_coco(SAMPLES)])
    batch = np.stack([draw_example(sources, rng)[0][:, CROP_COLUMNS] for _ in range(48)])
    network = RecognizerNetwork(len(ALPHABET) + 3)
    inputs = torch.tensor(to_float(batch))
    import_weights(network, ExportedNetwork(path, lambda layers: add_classes(layers, 3)), inputs)
    own, shipped = network.eval()(inputs).detach().numpy(), load_network(path)(batch)
    assert (
        np.corrcoef(
            own[:, rectification.REJECTION_LOGIT], shipped[:, rectification.REJECTION_LOGIT]
        )[0, 1]
        > 0.99
    )
    own, shipped = (
        each[:, rectification.CORNER_OFFSETS.stop :]
        .reshape(48, rectification.POSITION_COUNT, -1)
        .argmax(axis=2)
        for each in (own, shipped)
    )
    assert (own == shipped)[shipped > 0].mean() > 0.95
