import json
import shutil

from plate_locator import Locator, Profile
from plate_locator.models.model_set import SHIPPED_MODELS
from tests.support import SAMPLES, TWO_CARS, run_cli


def label(folder, result, width=1280):
    """Labels the sample with what was found in it."""
    shutil.copy(TWO_CARS, folder / "a.jpg")
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": width, "height": 720}],
        "annotations": [
            {"image_id": 1, "bbox": list(vars(plate.box).values()), "text": plate.text}
            for plate in result.plates
        ],
    }
    (folder / "annotations.json").write_text(json.dumps(content))


def test_the_samples():
    figures = json.loads(run_cli("evaluate", SAMPLES, "--json").stdout)
    assert (figures["photos"], figures["recall"], figures["alarms"]) == (12, 100, 0)


def test_texts_are_read_and_scored_only_where_labels_have_them(tmp_path, locator, expected):
    label(tmp_path, expected)
    heading = run_cli("evaluate", tmp_path).stdout.splitlines()[0].split()
    assert heading == ["group", "photos", "plates", "AP50", "AP75", "recall", "precision", "alarms"]
    label(tmp_path, locator.locate(TWO_CARS, read=True))
    figures = json.loads(run_cli("evaluate", tmp_path, "--json").stdout)
    assert (figures["texts"], figures["exact"], figures["folded"]) == (2, 100, 100)


def test_labels_for_another_size_stop_it(tmp_path, expected):
    label(tmp_path, expected, width=640)
    done = run_cli("evaluate", tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "is 1280x720, but its labels are for an image of size 640x720" in done.stderr


def test_a_profile_brings_the_threshold_that_locate_uses(tmp_path, expected):
    label(tmp_path, expected)
    models = shutil.copytree(SHIPPED_MODELS, tmp_path / "models")
    manifest = json.loads((models / "manifest.json").read_text())
    manifest["detector"]["min_score"] = 1  # so that plates are reported only within lanes
    (models / "manifest.json").write_text(json.dumps(manifest))
    frame = {"width": 1280, "height": 720}
    lane = {"name": "all", "region": {"x": 0, "y": 0, **frame}, "min_size": 30, "max_size": 200}
    (profile := tmp_path / "gate.json").write_text(
        Profile(version=1, frame=frame, lanes=[lane]).to_json()
    )
    assert len(Locator(profile=profile, models=models).locate(TWO_CARS).plates) == 2
    for more, recall in (([], 0), (["--profile", profile], 100)):
        done = run_cli("evaluate", tmp_path, "--json", "--models", models, *more)
        assert json.loads(done.stdout)["recall"] == recall
