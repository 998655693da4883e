"""`redact` on videos, and on folders that mix them with pictures."""

import shutil
import signal
import subprocess
import time

import pytest
from PIL import Image

from tests.processes import COMMAND, ROOT
from tests.support import parse_json_lines, run_cli, run_ffmpeg
from tests.video_files import read_video, write_video


@pytest.fixture
def folder(tmp_path, bgr):
    (folder := tmp_path / "in").mkdir()
    car = bgr[400:640, 800:1120].copy()
    write_video(folder / "b.MP4", [car] * 6, (320, 240))
    image = Image.fromarray(car[..., ::-1])
    image.save(folder / "a.jpg")
    image.save(folder / "d.tif", save_all=True, append_images=[image])
    return folder


def test_a_mixed_directory_is_redacted_in_order(folder):
    (folder / "c.mkv").write_text("not a video")
    zone = "0,0 40,0 40,40 0,40"
    done = run_cli("redact", "--json", folder, "--out", out := folder / "out", "--add", zone)
    picture, video, bad, pages = parse_json_lines(done.stdout)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "3 done, 1 failed")
    assert video["video"] == {"width": 320, "height": 240, "frames": 6, "covered_frames": 6}
    assert "cannot read the video" in bad["error"]
    assert ("pages" in picture, len(pages["pages"])) == (False, 2)
    assert sorted(path.name for path in out.iterdir()) == ["a.jpg", "b.MP4", "d.tif"]
    for frame in read_video(out / "b.MP4"):
        assert max(frame[114:144, 92:242].std(), frame[:32, :32].std()) < 3


def test_a_video_is_replaced_only_when_asked_and_is_then_no_input(folder):
    for name in ("a.jpg", "d.tif"):
        (folder / name).unlink()
    command = "redact", folder, "--out", folder / "out"
    assert "plates covered in 6 of 6 frames" in run_cli(*command).stdout
    assert "give --overwrite" in run_cli(*command).stdout
    assert run_cli(*command, "--overwrite").returncode == 0
    assert [path.name for path in (folder / "out").iterdir()] == ["b.MP4"]
    assert "overwrite an input" in run_cli("redact", folder / "b.MP4", "--out", folder).stderr


def test_a_stopped_run_leaves_no_file(folder, tmp_path):
    source = run_ffmpeg("-stream_loop 2000 -i", folder / "b.MP4", "-c copy", tmp_path / "long.mp4")
    shutil.rmtree(folder)
    command = [*COMMAND, "redact", source, "--out", out := tmp_path / "out"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(out.glob(".*.part")):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert "stopped before" in process.communicate(timeout=60)[1]
    assert (process.returncode, list(out.iterdir())) == (143, [])
