"""How `make` finds the required Python, on a PATH whose `python3` has another version."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from uv import find_uv_bin

from tests.processes import ROOT
from tests.support import require_programs

VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.fixture
def programs(tmp_path):
    """The only directory on the PATH. Its `python3` fails the version check."""
    require_programs("make")
    (directory := tmp_path / "bin").mkdir()
    for name in ("make", "cat", "touch"):
        (directory / name).symlink_to(shutil.which(name))
    (directory / "python3").symlink_to(shutil.which("false"))
    return directory


def make_environment(programs):
    venv = programs.with_name("venv")
    command = "make", f"VENV={venv}", f"{venv}/.python-{VERSION}"
    variables = os.environ | {"PATH": str(programs), "MAKEFLAGS": "", "PYTHON": ""}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    return done, venv


@pytest.mark.slow
@pytest.mark.parametrize("supplier", ["python", "uv"])
def test_environment_of_another_version_is_replaced(programs, supplier):
    if supplier == "python":
        (programs / f"python{VERSION}").symlink_to(sys.executable)
    else:  # uv is told of an interpreter that is not on make's PATH, so it downloads none
        path = f"{sys.base_prefix}/bin"
        script = f'PATH="{path}" UV_PYTHON_DOWNLOADS=never exec "{find_uv_bin()}" "$@"'
        (programs / "uv").write_text(f"#!/bin/sh\n{script}\n")
        (programs / "uv").chmod(0o755)
    (stale := programs.with_name("venv") / "lib/python3.11").mkdir(parents=True)
    (stale.parents[1] / "pyvenv.cfg").write_text("version = 3.11.7\n")
    done, venv = make_environment(programs)
    assert done.returncode == 0, done.stderr
    assert f"(python {VERSION})" in subprocess.getoutput(f"'{venv}/bin/pip' --version")
    assert not stale.exists()

    stale.mkdir()  # an environment of the right version is kept, whoever made it
    (venv / f".python-{VERSION}").unlink()
    assert make_environment(programs)[0].returncode == 0
    assert stale.exists()


def test_missing_python_and_uv_give_install_instructions(programs):
    done, venv = make_environment(programs)
    assert done.returncode != 0
    assert f"Python {VERSION}" in (message := done.stderr.splitlines()[0])
    assert "install uv" in message
    assert not venv.exists()


def test_every_file_requires_the_same_python():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"].startswith(f">={VERSION},<")
    assert (ROOT / "Dockerfile").read_text().count(f"FROM python:{VERSION}-slim") == 2
    assert f"python{VERSION} -m venv" in (ROOT / "README.md").read_text()
