import json
import shutil

import cv2
import pytest

from plate_locator import Profile
from plate_locator.models.model_set import SHIPPED_MODELS
from tests.rtsp_camera import write_h264
from tests.support import SAMPLES, make_gate, parse_json_lines, require_programs, run_cli


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    gate, folder = make_gate(), tmp_path_factory.mktemp("frames")
    for number in range(60):
        scene = gate.draw_snapshot()
        cv2.imwrite(str(folder / f"{number:03}-{len(scene.boxes)}.jpg"), scene.image)
    return folder


@pytest.mark.slow
def test_from_a_directory_to_a_profile_in_use(frames, tmp_path):
    profile = tmp_path / "gate.json"
    done = run_cli("calibrate", frames, "--out", profile)
    assert "vehicles kept 100.0%" in done.stdout
    assert "speed-up" in done.stdout
    assert "<h1>Calibration of gate</h1>" in profile.with_suffix(".html").read_text()
    plain, profiled = (
        parse_json_lines(run_cli("locate", "--json", frames, *more).stdout)
        for more in ([], ["--profile", profile])
    )
    for without, within in zip(plain, profiled, strict=True):
        cars = int(within["file"].removesuffix(".jpg")[-1])
        assert len(without["plates"]) <= len(within["plates"]) == cars

    profile.write_text(edited := profile.read_text().replace("lane 1", "entrance"))
    assert "--overwrite" in run_cli("calibrate", frames, "--out", profile).stderr
    assert profile.read_text() == edited


@pytest.mark.slow
def test_from_a_video(frames, tmp_path):
    require_programs("ffmpeg")
    write_h264(
        tmp_path / "gate.mp4",
        (cv2.imread(str(path)) for path in sorted(frames.iterdir())),
        (1280, 720),
        2,
    )
    assert (
        run_cli("calibrate", tmp_path / "gate.mp4", "--out", tmp_path / "gate.json").returncode == 0
    )
    assert len(Profile.load(tmp_path / "gate.json").lanes) == 2


def test_a_refusal_writes_nothing(tmp_path):
    done = run_cli("calibrate", SAMPLES, "--out", tmp_path / "gate.json")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "Give " in done.stderr


@pytest.mark.slow
def test_the_networks_given_are_the_ones_used(frames, tmp_path):
    """These have a threshold that no plate reaches."""
    models = shutil.copytree(SHIPPED_MODELS, tmp_path / "models")
    manifest = json.loads((models / "manifest.json").read_text())
    manifest["detector"]["min_score"] = 1
    (models / "manifest.json").write_text(json.dumps(manifest))
    (few := tmp_path / "few").mkdir()
    for path in sorted(frames.iterdir())[:6]:
        shutil.copy(path, few)
    done = run_cli("calibrate", few, "--models", models, "--out", tmp_path / "gate.json")
    assert "too few plates: 0 different" in done.stderr
