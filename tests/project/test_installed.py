"""The product as users get it: installed in a clean environment, and run outside the checkout."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import httpx
import pytest

from plate_locator.synthetic.sequences import Visit
from tests.processes import ROOT, build_environment, find_free_port, run_service
from tests.support import KEY, PAGES, SAMPLES, make_gate, require_programs, skip_unless

pytestmark = pytest.mark.slow

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
RELEASE = "eae3d63bbc202f341a7ffb87fc9904ce0aa5d566"
UNDER_THE_GPL = "av", "pillow_heif"  # their wheels hold such encoders
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_command(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def get_dockerfile_instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


def copy_build_context(directory):
    """What the Dockerfile's first stage copies."""
    for line in get_dockerfile_instruction("COPY"):
        for name in line.split()[:-1] if "--from" not in line else ():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                ROOT / name, directory / name
            )
    return directory


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = copy_build_context(tmp_path_factory.mktemp("wheel"))
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", ".", cwd=directory)
    return next(directory.glob("*.whl"))


def test_wheel_holds_every_file_of_both_packages(wheel):
    expected = {
        f"{installed}/{path.relative_to(ROOT / directory)}"
        for directory, installed in (
            ("plate_locator", "plate_locator"),
            ("app", "plate_locator_app"),
        )
        for path in (ROOT / directory).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {"plate_locator/py.typed", "plate_locator/models/evidence.onnx"} <= expected
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == expected


def test_readmes_install_commands_work_from_a_git_url(tmp_path):
    skip_unless((ROOT / ".git").exists(), "a git checkout")
    blocks = re.findall(r"```sh no-run\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (commands,) = (block for block in blocks if "$SOURCE" in block)
    path = f"{Path(sys.executable).resolve().parent}:{os.environ['PATH']}"  # has python3.14
    variables = build_environment({}) | {"SOURCE": f"git+{ROOT.as_uri()}", "PATH": path}
    script = f'{commands}plate-locator locate --read "{SAMPLES}/two-cars.jpg"'
    assert "CGK8839" in run_command("bash", "-ec", script, cwd=tmp_path, env=variables)
    assert any(tmp_path.glob("plates/lib/*/site-packages/plate_locator_app/web/samples/*.jpg"))


def list_packages(venv):
    return {path.name.split("-")[0] for path in venv.glob("lib/*/site-packages/*.dist-info")}


def test_base_install_is_light_and_names_the_extra_that_it_lacks(tmp_path, wheel):
    run_command(sys.executable, "-m", "venv", venv := tmp_path / "venv")
    run_command(venv / "bin/pip", "install", "--no-compile", wheel)
    assert "onnxruntime" in list_packages(venv)
    assert not list_packages(venv) & {"torch", "scipy", "matplotlib", "tqdm", *UNDER_THE_GPL}
    program = venv / "bin/plate-locator"
    assert "CGK8839" in run_command(program, "locate", "--read", SAMPLES / "two-cars.jpg")
    for extra in ("calibrate", "train"):
        command = program, extra, SAMPLES, "--out", tmp_path / extra
        refused = subprocess.run(command, capture_output=True, text=True)
        assert f'pip install ".[{extra}]"' in refused.stderr


def test_dockerfiles_commands(tmp_path, jpeg):
    venv = copy_build_context(tmp_path) / "venv"
    (install,) = get_dockerfile_instruction("RUN")
    run_command(
        "sh",
        "-c",
        install.replace("/opt/venv", str(venv)).replace("python", sys.executable, 1),
        cwd=tmp_path,
    )
    assert {"onnxruntime", "matplotlib"} <= list_packages(venv)
    assert not list_packages(venv) & {"torch", *UNDER_THE_GPL}
    assert get_dockerfile_instruction("USER") == ["10001:10001"]

    program, *arguments = (
        word
        for name in ("ENTRYPOINT", "CMD")
        for word in json.loads(get_dockerfile_instruction(name)[0])
    )
    start = venv / "bin" / program, *arguments
    variables = dict(each.split("=") for each in shlex.split(get_dockerfile_instruction("ENV")[0]))
    keyless = subprocess.run(start, env=variables, capture_output=True, text=True, timeout=60)
    assert "without a key" in keyless.stderr

    python, *health = json.loads(get_dockerfile_instruction("HEALTHCHECK")[0].partition("CMD")[2])
    port = find_free_port()
    check = {
        "args": [venv / "bin" / python, *health],
        "env": build_environment({"port": port}),
        "capture_output": True,
    }
    with run_service(tmp_path, start, port=port, api_keys=KEY, workers=1) as server:
        assert subprocess.run(**check).returncode == 0
        assert (
            len(
                httpx.post(f"{server.url}/v1/locate", content=jpeg, auth=("", KEY)).json()["plates"]
            )
            == 2
        )
    assert subprocess.run(**check).returncode == 1


@pytest.fixture(scope="module")
def installed(tmp_path_factory, wheel):
    """The wheel's programs, a running service, and the files that the examples read."""
    gate, directory = make_gate(), tmp_path_factory.mktemp("installed")
    run_command(sys.executable, "-m", "venv", directory / "venv")
    run_command(directory / "venv/bin/pip", "install", f"{wheel}[calibrate,video]")
    files = directory / "files"
    shutil.copytree(SAMPLES, files / "test_images")
    for name in ("app", "frames"):
        (files / name).mkdir()
    (files / "app/__init__.py").write_text("raise SystemExit('this is the wrong app')")
    for number in range(60):
        cv2.imwrite(str(files / f"frames/{number:03}.jpg"), gate.draw_snapshot().image)
    video = cv2.VideoWriter(
        str(files / "gate.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (1280, 720)
    )
    for scene in gate.draw_video([Visit(0, 0)], 4, 10):
        video.write(scene.image)
    video.release()
    with run_service(
        directory, (directory / "venv/bin/plate-locator", "serve"), api_keys=KEY
    ) as server:
        yield directory / "venv/bin", server, files


def run_examples(page, installed, directory):
    """All but those marked `no-run`, beside an `app` package of the user's own.

    A page's Python examples are one program.
    """
    programs, server, files = installed
    shutil.copytree(files, directory, dirs_exist_ok=True)
    examples = EXAMPLE.findall(page.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}"))
    scripts = [code for language, code in examples if language == "sh"]
    require_programs(*(name for name in ("curl", "tesseract") if f"{name} " in "".join(scripts)))
    variables = build_environment({}) | {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "KEY": KEY,
        "PYTHONPATH": str(directory),
    }
    for script in scripts:
        output = run_command("bash", "-eo", "pipefail", "-c", script, cwd=directory, env=variables)
        assert '"error"' not in output
    program = "\n".join(code for language, code in examples if language == "python")
    run_command(programs / "python", "-c", program, cwd=directory)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda page: page.name
)
def test_docs_examples_run(installed, tmp_path, page):
    run_examples(page.read_text(), installed, tmp_path)


def read_released_pages():
    """The text of each page that had examples, or none if git cannot give it."""
    command = "git", "archive", "--format=zip", RELEASE, "README.md", "docs"
    done = shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True)
    if not done or done.returncode:
        return [pytest.param(None, id="none")]
    archive = zipfile.ZipFile(io.BytesIO(done.stdout))
    texts = {
        name: archive.read(name).decode() for name in archive.namelist() if name.endswith(".md")
    }
    return [pytest.param(text, id=name) for name, text in texts.items() if EXAMPLE.search(text)]


@pytest.mark.parametrize("page", read_released_pages())
def test_released_manuals_examples_still_run(request, tmp_path, page):
    skip_unless(page, f"git history that reaches commit {RELEASE[:7]}")
    run_examples(page, request.getfixturevalue("installed"), tmp_path)
