import shutil
import subprocess

import pytest

from tests.support import SAMPLES, skip_unless

RELEASE_0_2 = "eae3d63"


@pytest.fixture(scope="session")
def models_of_0_2(tmp_path_factory):
    """That release's shipped set, which has the format of every set that was trained with it."""
    directory = tmp_path_factory.mktemp("models-0.2")
    for name in ("evidence.onnx", "verifier.onnx", "reader.onnx", "manifest.json"):
        command = "git", "show", f"{RELEASE_0_2}:plate_locator/models/{name}"
        done = shutil.which("git") and subprocess.run(command, cwd=SAMPLES, capture_output=True)
        skip_unless(done and not done.returncode, f"git history that reaches commit {RELEASE_0_2}")
        (directory / name).write_bytes(done.stdout)
    return directory
