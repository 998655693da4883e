import importlib.util

import cv2
import numpy as np
import pytest

from plate_locator.datasets.coco import read_coco
from plate_locator.detection import verifier
from plate_locator.inference.inputs import ZERO
from plate_locator.inference.network import load_network
from plate_locator.models.model_set import SHIPPED_MODELS
from plate_locator.synthetic.samples import write_samples
from plate_locator.training.detector.augmentation import Camera
from plate_locator.training.detector.crops import CORNER_WEIGHT, draw_crop
from plate_locator.training.detector.patches import draw_patch
from plate_locator.training.detector.plate_textures import PlateTextures
from plate_locator.training.detector.sampling import Corpus
from plate_locator.training.detector.synthesis import synthesise_image
from plate_locator.training.images import load_image, wrap_rendered_image
from tests.processes import ROOT
from tests.support import SAMPLES, skip_unless


@pytest.fixture
def white_plate():
    grey = np.zeros((900, 900), np.uint8)
    corners = np.array([[[390, 425], [510, 440], [506, 480], [386, 465]]], np.float32)
    cv2.fillConvexPoly(grey, corners[0].astype(np.int32), 255)
    return Corpus([wrap_rendered_image(grey, corners + 0.5)])


class Unchanged(Camera):
    def __call__(self, patch, *_):
        return patch

    from_afar = __call__


@pytest.fixture(scope="module")
def unchanged():
    return Unchanged(np.random.default_rng(0))


def test_heatmap_and_small_object_targets_lie_on_the_plate(white_plate, unchanged):
    rng, brightness, hinted = np.random.default_rng(0), [], []
    for _ in range(120):
        bands, (expected, _) = draw_patch(white_plate, unchanged, rng)
        light = bands[..., 7].reshape(12, 4, 16, 4).swapaxes(1, 2).reshape(12, 16, 16)
        if expected[..., :-1].sum() > 40:
            brightness.append(np.average(light, weights=expected[..., :-1]))
        if expected[1:-1, 1:-1, -1].any():  # at the edge may lie only a corner of a tilted box
            hinted.append(light[expected[..., -1] > 0].max())
    assert min(len(brightness), len(hinted)) > 5
    assert np.median(brightness) > ZERO + 10  # black is ZERO - 64, and the edges are blurred
    assert min(hinted) > ZERO - 55


def test_verifier_targets_match_the_corners_at_any_tilt(white_plate, unchanged):
    rng, overlaps = np.random.default_rng(0), []
    for _ in range(200):
        crop, target = draw_crop(white_plate, unchanged, rng)
        if target[CORNER_WEIGHT]:
            seen = crop[..., 0] > (int(crop.min()) + int(crop.max())) / 2
            corners = (target[verifier.CORNERS].reshape(4, 2) / verifier.CROP_GROWTH + 0.5) * (
                64,
                32,
            )
            drawn = cv2.fillPoly(np.zeros(seen.shape, np.uint8), [corners.astype(np.int32)], 1) > 0
            overlaps.append((seen & drawn).sum() / (seen | drawn).sum())
            # Clockwise from the left, even where the view is mirrored or upside down.
            assert cv2.contourArea(corners.astype(np.float32), oriented=True) > 0
            assert corners[[1, 2], 0].sum() > corners[[0, 3], 0].sum()
    assert len(overlaps) > 60
    assert np.percentile(overlaps, 10) > 0.7


def test_verifier_target_encodes_orientation(white_plate, unchanged):
    image, _ = white_plate.plates.draw_item(rng := np.random.default_rng(0))
    image.grey[:400], image.grey[505:] = 128, 0  # a light sky above it
    said = []
    for _ in range(400):
        crop, target = draw_crop(white_plate, unchanged, rng)
        lighter_above = crop[:3].mean() - crop[-3:].mean()
        if target[CORNER_WEIGHT] and abs(lighter_above) > 10:
            said.append((bool(target[verifier.UPSIDE_DOWN_LOGIT]), bool(lighter_above < 0)))
    assert set(said) == {(False, False), (True, True)}


@pytest.mark.parametrize("name", ["evidence", "verifier"])
def test_network_started_from_the_shipped_one_gives_its_outputs(name):
    skip_unless(importlib.util.find_spec("torch"), "the extra `train`")
    import torch

    from plate_locator.training.detector import networks
    from plate_locator.training.export import to_float
    from plate_locator.training.onnx_import import ExportedNetwork, import_weights

    build, draw = {
        "evidence": (networks.HeatmapNetwork, draw_patch),
        "verifier": (lambda: networks.VerifierNetwork(networks.SINGLE_VERIFIER), draw_crop),
    }[name]
    corpus, rng = Corpus(list(map(load_image, read_coco(SAMPLES)))), np.random.default_rng(0)
    camera, network = Camera(rng), build()
    batch = np.stack([draw(corpus, camera, rng)[0] for _ in range(32)])
    inputs = torch.tensor(to_float(batch))
    import_weights(network, ExportedNetwork(path := SHIPPED_MODELS / f"{name}.onnx"), inputs)
    own, shipped = network.eval()(inputs).detach().numpy(), load_network(path)(batch)
    assert np.corrcoef(own.ravel(), shipped.ravel())[0, 1] > 0.99


def test_update_is_orthogonalised_without_bfloat16_too(monkeypatch):
    skip_unless(importlib.util.find_spec("torch"), "the extra `train`")
    import torch

    from plate_locator.training import optimiser

    monkeypatch.setattr(optimiser, "has_bfloat16", lambda _: False)
    torch.manual_seed(0)
    for shape in ((32, 288), (128, 64)):
        update = optimiser._orthogonalise_matrix(
            torch.randn(shape) * torch.linspace(0.1, 1, shape[1])
        )
        values = torch.linalg.svdvals(update)
        assert (update.dtype, update.shape) == (torch.float32, shape)
        assert 0.6 < values.min() < values.max() < 1.25


def test_samples_come_from_the_renderer(tmp_path):
    write_samples(tmp_path)
    for fresh, shipped in zip(read_coco(tmp_path), read_coco(SAMPLES), strict=True):
        np.testing.assert_allclose(fresh.boxes, shipped.boxes, atol=0.2)
    for sample in (ROOT / "app/web/samples").iterdir():
        assert sample.read_bytes() == (SAMPLES / sample.name).read_bytes()


def test_synthesis_keeps_labels_in_frame_and_the_original_intact():
    image = load_image(read_coco(SAMPLES)[6])
    before = image.grey.copy(), image.boxes.copy()
    image.set_estimated_corners(image.quadrilaterals)
    faces = PlateTextures([image], [np.full((30, 120, 4), 255, np.uint8)], 0)
    for seed in range(150):
        generated = synthesise_image(image, faces, np.random.default_rng(seed), real_fraction=0.5)
        assert len(generated.boxes) == len(generated.corners)
        assert (generated.boxes >= 0).all()
        assert (generated.boxes[:, 2:] <= generated.size_wh).all()
    assert (image.grey == before[0]).all()
    assert (image.boxes == before[1]).all()
