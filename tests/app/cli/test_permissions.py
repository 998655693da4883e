"""A path that may not be read is reported as such, and never taken for a missing one."""

import json
import re
import shutil

import httpx
import pytest

from tests.processes import ROOT, run_service, wait_until
from tests.sites import open_site
from tests.support import TWO_CARS, get_unprivileged_command, run_cli


@pytest.fixture
def deny_access():
    """Takes every permission from a path, until the test ends."""
    paths = []

    def deny(path):
        paths.append(path)
        path.chmod(0)
        return path

    yield deny
    for path in paths:
        path.chmod(0o700)


@pytest.fixture
def private(tmp_path, deny_access):
    (directory := tmp_path / "private").mkdir()
    return deny_access(directory)


def run_unprivileged(*args, **options):
    return run_cli(*args, command=get_unprivileged_command(), **options)


@pytest.mark.parametrize(
    ("arguments", "setting"),
    [
        ("backup --out {out}", "data"),
        ("export --out {out}", "data"),
        ("watch {private}/gate.mp4", None),
        ("watch {private}/gate.mp4", "profiles"),
        ("calibrate {private}/frames --out {out}", None),
        ("evaluate {private}/labels", None),
        ("locate test_images/two-cars.jpg --models {private}", None),
    ],
)
def test_a_command_names_the_permission_error(private, tmp_path, arguments, setting):
    arguments = arguments.format(private=private, out=tmp_path / "out").split()
    done = run_unprivileged(*arguments, settings={setting: private / "a"} if setting else {})
    assert done.returncode == 2
    assert "Permission denied" in done.stderr
    assert "Traceback" not in done.stderr


def test_unreadable_yolo_labels_are_not_taken_for_images_without_plates(tmp_path, deny_access):
    for name in ("images", "labels"):
        (tmp_path / name).mkdir()
    shutil.copy(TWO_CARS, tmp_path / "images/a.jpg")
    (tmp_path / "labels/a.txt").write_text("0 0.5 0.5 0.1 0.1")
    deny_access(tmp_path / "labels")
    done = run_unprivileged("evaluate", tmp_path)
    assert done.returncode == 2
    assert re.search(r"cannot read \S+a.txt: Permission denied", done.stderr)


@pytest.mark.parametrize("layout", ["coco", "yolo"])
def test_an_unreadable_split_is_reported(tmp_path, private, layout):
    (split := tmp_path / "valid").mkdir()
    shutil.copy(TWO_CARS, split / "a.jpg")
    if layout == "coco":
        labels = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": []}
        (split / "_annotations.coco.json").write_text(json.dumps(labels))
    else:
        (split / "a.txt").write_text("0 0.5 0.5 0.1 0.1")
    assert f"left out {private}: Permission denied" in run_unprivileged("evaluate", tmp_path).stderr


def test_an_unreadable_file_is_not_called_a_non_image(tmp_path, deny_access):
    shutil.copy(TWO_CARS, tmp_path)
    deny_access(shutil.copy(TWO_CARS, tmp_path / "frame.bin"))
    assert "frame.bin: cannot be read" in run_unprivileged("locate", tmp_path).stderr


def test_a_service_that_may_not_read_its_database_acknowledges_no_push(tmp_path, deny_access, jpeg):
    with open_site(data=tmp_path / "data") as site:
        site.record_vehicle("gate", "AB123")
    deny_access(tmp_path / "data")
    with run_service(tmp_path, (*get_unprivileged_command(), "serve"), workers=1) as server:
        reply = httpx.post(f"{server.url}/v1/cameras/gate/frames", content=jpeg)
        assert reply.status_code == 503
        wait_until(lambda: "cannot be used (Permission denied)" in server.log.read_text())
        wait_until(lambda: "cannot read unstored events" in server.log.read_text())


def test_a_service_with_an_inaccessible_home_still_takes_pushes(
    tmp_path, private, monkeypatch, jpeg
):
    monkeypatch.setenv("XDG_STATE_HOME", str(private))
    with run_service(
        tmp_path, (*get_unprivileged_command(), "serve"), workers=1, data=""
    ) as server:
        assert httpx.post(f"{server.url}/v1/cameras/gate/frames", content=jpeg).status_code == 200
    assert '"error"' not in server.log.read_text()


def test_the_source_uses_no_path_test_that_hides_errors():
    """plate_locator/paths.py has the replacements."""
    sources = [path for name in ("app", "plate_locator") for path in (ROOT / name).rglob("*.py")]
    pattern = re.compile(r"\.(exists|is_file|is_dir)\(\)")
    assert sources
    assert [path for path in sources if pattern.search(path.read_text())] == []
