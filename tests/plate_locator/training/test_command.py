import importlib.util
import json
import os
import shutil
import signal
import subprocess
from dataclasses import replace

import pytest

from plate_locator import Locator
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.coco_writer import write_coco
from plate_locator.models.model_set import DETECTOR_MODELS, RECOGNIZER_MODELS, SHIPPED_MODELS
from plate_locator.reading.alphabet import ALPHABET
from tests.processes import COMMAND, ROOT
from tests.support import SAMPLES, TWO_CARS, run_cli, skip_unless

BRIEFLY = "--length", "0.00001"


@pytest.fixture(autouse=True)
def torch():
    skip_unless(importlib.util.find_spec("torch"), "the extra `train`")


def run_train_command(directory, out, *options):
    return run_cli("train", directory, "--out", out, *options, timeout=1200)


def rewrite_labels(directory, change):
    directory.mkdir()
    write_coco([change(image) for image in read_coco(SAMPLES)], directory)
    return directory


def test_from_scratch_a_resumed_run_is_the_same_run(tmp_path):
    whole, resumed, options = tmp_path / "whole", tmp_path / "resumed", ("--from-scratch", *BRIEFLY)
    done = run_train_command(SAMPLES, whole, *options)
    assert done.returncode == 0, done.stderr
    assert "before" not in done.stdout
    assert Locator(models=whole).locate(TWO_CARS, read=True).width == 1280
    assert "--overwrite" in run_train_command(SAMPLES, whole, *options).stderr

    command = [*COMMAND, "train", SAMPLES, "--out", resumed, *options]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, cwd=ROOT, start_new_session=True
    ) as process:
        next(line for line in process.stderr if "detector, round 3" in line)
        os.killpg(process.pid, signal.SIGKILL)
    assert not resumed.exists()
    assert "unfinished run" in run_train_command(SAMPLES, resumed, *options, "--seed", "1").stderr
    assert "detector, round 2" not in run_train_command(SAMPLES, resumed, *options).stderr
    for name in DETECTOR_MODELS + RECOGNIZER_MODELS:
        assert (resumed / name).read_bytes() == (whole / name).read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "whole"]

    # Untrained networks find and read nothing, so fine-tuning cannot make them worse.
    tuned = tmp_path / "tuned"
    done = run_train_command(SAMPLES, tuned, "--models", whole, *BRIEFLY)
    assert done.returncode == 0, done.stdout + done.stderr
    for name in ("verifier-large.onnx", "reader-large.onnx"):
        assert (tuned / name).read_bytes() != (whole / name).read_bytes()


def test_fine_tuning_needs_no_font_and_does_not_forget(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path))  # where Pillow looks for fonts
    done = run_train_command(SAMPLES, tmp_path / "models", *BRIEFLY)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("before") == done.stdout.count("after") == 2
    plates = Locator(models=tmp_path / "models").locate(TWO_CARS, read=True).plates
    assert len(plates) == 2
    assert "CGK8839" in [plate.text for plate in plates]
    for name in ("evidence.onnx", "verifier.onnx"):
        old, new = (directory / name for directory in (SHIPPED_MODELS, tmp_path / "models"))
        assert (old.read_bytes() != new.read_bytes()) == (name != "evidence.onnx")  # no gain


def test_fine_tuning_continues_from_a_set_trained_with_0_2(tmp_path, models_of_0_2):
    done = run_train_command(
        SAMPLES, out := tmp_path / "models", "--models", models_of_0_2, *BRIEFLY
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert {path.name for path in out.iterdir()} == {path.name for path in models_of_0_2.iterdir()}
    assert (out / "verifier.onnx").read_bytes() != (models_of_0_2 / "verifier.onnx").read_bytes()
    plates = Locator(models=out).locate(TWO_CARS, read=True).plates
    assert "CGK8839" in [plate.text for plate in plates]


def test_new_character_widens_the_alphabet_and_is_learnt(tmp_path):
    def add_omega(image):
        return replace(image, texts=tuple(text.replace("8", "ω") for text in image.texts))

    done = run_train_command(
        rewrite_labels(tmp_path / "set", add_omega),
        tmp_path / "models",
        "--only=reader",
        "--length=0.1",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the alphabet gains Ω" in done.stderr
    manifest = json.loads((tmp_path / "models/manifest.json").read_text())
    assert (manifest["reader"]["alphabet"], "detector" in manifest) == (ALPHABET + "Ω", False)
    recognizer = Locator(models=tmp_path / "models", read=True)
    plates = [
        plate for image in read_coco(SAMPLES) for plate in recognizer.locate(image.path).plates
    ]
    assert any("Ω" in (plate.text or "") for plate in plates)


def test_worse_result_is_not_written(tmp_path, monkeypatch):
    from plate_locator.training import config, run
    from plate_locator.training.recognizer import recipe

    monkeypatch.setattr(recipe, "_FINE_TUNING", config.Schedule(10, 0.5, (1.0,)))  # ruinous
    shutil.copytree(SHIPPED_MODELS, out := tmp_path / "models")
    outcomes, asked = [], config.TrainingConfig(models=out, only="reader")
    assert not run.run_training(read_coco(SAMPLES), out, asked, outcomes.append)
    assert outcomes[0].after.correct < outcomes[0].before.correct
    assert (out / "reader.onnx").read_bytes() == (SHIPPED_MODELS / "reader.onnx").read_bytes()
    assert list(tmp_path.iterdir()) == [out]


def test_recognizer_without_validation_texts_is_not_trained(tmp_path):
    directory = rewrite_labels(tmp_path / "set", lambda p: replace(p, texts=(None,) * len(p.texts)))
    done = run_train_command(directory, tmp_path / "models", "--only=reader", "--plates", tmp_path)
    assert (done.returncode, "a text to judge" in done.stderr) == (2, True), done.stderr
    assert list(tmp_path.iterdir()) == [directory]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda p: replace(p, texts=(None,) * len(p.texts)), ["--only=reader"], "with a text"),
        (lambda p: replace(p, model_boxes=True), ["--only=detector"], "model-labelled"),
        (lambda p: replace(p, size_wh=(10, 10)), [], "was it resized?"),
        (lambda p: replace(p, path=p.path.with_suffix(".png")), [], ".png"),
        (lambda p: p, ["--unread", "thai"], "no image is of the group 'thai'"),
    ],
)
def test_unusable_labels_are_rejected(tmp_path, change, options, message):
    done = run_train_command(
        rewrite_labels(tmp_path / "set", change), tmp_path / "models", *options
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["set"]
