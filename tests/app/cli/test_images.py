import os
import pty
import shutil
import subprocess
import threading
from contextlib import suppress

import cv2
import numpy as np
import pytest
from PIL import Image

from app.cli.locator_options import create_locator
from app.cli.main import build_parser
from tests.processes import COMMAND, ROOT
from tests.support import SAMPLES, TWO_CARS, parse_json_lines, run_cli

ONE_CAR = SAMPLES / "one-car.jpg"
HEIC = ROOT / "tests/plate_locator/imaging/two-cars-turned.heic"


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def test_json_is_the_librarys(expected):
    done = run_cli("locate", "--json", TWO_CARS)
    (line,) = parse_json_lines(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert line["plates"] == expected.to_dict()["plates"]


def test_a_bad_file_is_reported_in_input_order(tmp_path, jpeg):
    (cut := tmp_path / "cut.jpg").write_bytes(jpeg[:9000])
    (empty := tmp_path / "nothing").mkdir()
    done = run_cli(
        "locate", "--json", ONE_CAR, cut, tmp_path / "gone.jpg", empty, "x" * 5000, TWO_CARS
    )
    first, *bad, last = parse_json_lines(done.stdout)
    assert (done.returncode, len(first["plates"]), len(last["plates"])) == (1, 1, 2)
    for line, cause in zip(bad, ("truncated", "No such file", "holds no", "too long"), strict=True):
        assert cause in line["error"]


def test_a_long_run_keeps_its_order_and_shows_progress(tmp_path):
    for number in range(120):
        copy(
            SAMPLES / ("two-cars-small.jpg" if number % 3 else "no-car.jpg"),
            tmp_path / "day" / f"{number:03}.JPG",
        )
    (tmp_path / "day" / "._000.JPG").write_text("macOS")
    (tmp_path / "notes.txt").write_text("not a picture")
    screen, terminal = pty.openpty()
    shown = []

    def watch_screen():  # a terminal that nobody reads fills up, and blocks the command
        with suppress(OSError):
            while chunk := os.read(screen, 10_000):
                shown.append(chunk)

    (watcher := threading.Thread(target=watch_screen, daemon=True)).start()
    done = run_cli(
        "locate", "--json", tmp_path, capture_output=False, stdout=subprocess.PIPE, stderr=terminal
    )
    os.close(terminal)
    watcher.join(30)
    assert [len(line["plates"]) for line in parse_json_lines(done.stdout)] == [0, 2, 2] * 40
    assert b"/120" in b"".join(shown)


def test_the_table_escapes_control_characters_in_names(tmp_path):
    copy(ONE_CAR, tmp_path / os.fsdecode(b"a\x1b[2J\n\xff.jpg"))
    heading, row = run_cli("locate", tmp_path).stdout.splitlines()
    assert heading.split() == ["file", "score", "x", "y", "width", "height"]
    assert "\x1b" not in row


def test_options_reach_the_locator():
    zone = "0,0 640,0 640,720 0,720"
    (line,) = parse_json_lines(
        run_cli("locate", "--json", "--preset", "fast", "--exclude", zone, TWO_CARS).stdout
    )
    assert [plate["box"]["x"] > 640 for plate in line["plates"]] == [True]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--min-score", "70"], "min_score"),
        (["--include", "1,2 3"], "pixel points"),
        (["--profile", "none.json"], "cannot read the profile"),
        (["--models", "none"], "cannot read"),
        (["--jobs", "0"], "count"),
        (["--read", "--regions", "de,zz"], "zz"),
        (["--read", "--pattern", "@@(#"], "pattern"),
    ],
)
def test_bad_options_stop_the_command(args, cause):
    done = run_cli("locate", *args, TWO_CARS)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_closed_pipe_is_no_error():
    process = subprocess.Popen(
        [*COMMAND, "locate", SAMPLES], stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=ROOT
    )
    process.stdout.close()
    assert process.stderr.read() == b""


def test_redacted_files_are_upright_and_without_metadata(tmp_path, locator):
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8825)[2] = (51.0, 30.0, 0.0)
    Image.open(TWO_CARS).rotate(90, expand=True).save(
        source := tmp_path / "phone.JPG", exif=exif, comment="secret"
    )
    assert run_cli("redact", source, "--out", tmp_path / "out").returncode == 0
    (written,) = (tmp_path / "out").iterdir()
    with Image.open(written) as image:
        assert (written.name, image.format, image.size) == ("phone.JPG", "JPEG", (1280, 720))
        assert not image.getexif()
        assert "comment" not in image.info
    for plate in locator.locate(source).plates:
        left, top, right, bottom = plate.box.xyxy
        assert cv2.imread(str(written))[top:bottom, left:right].std() < 2


@pytest.mark.parametrize("command", ["redact", "draw"])
def test_inputs_of_one_name_all_survive(tmp_path, command):
    sources = [
        copy(ONE_CAR, tmp_path / name)
        for name in ("a/car.jpg", "b/CAR.jpg", "c/car-2.jpg", "d/car.jpg")
    ]
    assert run_cli(command, *sources, "--out", tmp_path / "out").returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "car.jpg",
        "CAR-3.jpg",
        "car-2.jpg",
        "car-4.jpg",
    }


def test_crops_of_images_that_differ_only_in_suffix(tmp_path):
    copy(TWO_CARS, tmp_path / "in/car.jpg")
    copy(ONE_CAR, tmp_path / "in/car.jpeg")
    assert run_cli("crop", tmp_path / "in", "--out", tmp_path / "out").returncode == 0
    assert len(list((tmp_path / "out").iterdir())) == 3


@pytest.mark.parametrize(
    ("command", "name"), [("redact", "car.jpg"), ("draw", "car.jpg"), ("crop", "car-plate2.png")]
)
def test_no_input_is_overwritten(tmp_path, jpeg, command, name):
    sources = {copy(TWO_CARS, tmp_path / "in" / each) for each in ("car.jpg", name)}
    (tmp_path / "link").symlink_to(tmp_path / "in")
    done = run_cli(command, *sources, "--out", tmp_path / "link", "--overwrite")
    assert done.returncode == 2
    assert "overwrite an input" in done.stderr
    assert [path.read_bytes() for path in (tmp_path / "in").iterdir()] == [jpeg] * len(sources)


def test_an_earlier_output_is_replaced_only_when_asked(tmp_path):
    source = copy(ONE_CAR, tmp_path / "sub/car.jpg")
    args = ("redact", tmp_path, "--out", tmp_path / "out")
    assert [run_cli(*args).returncode for _ in range(2)] == [
        0,
        0,
    ]  # the same again, and out/ is no input
    first = (tmp_path / "out/sub/car.jpg").read_bytes()
    copy(TWO_CARS, source)
    assert "--overwrite" in run_cli(*args).stdout
    assert (tmp_path / "out/sub/car.jpg").read_bytes() == first
    assert run_cli(*args, "--overwrite").returncode == 0
    assert [path.name for path in (tmp_path / "out").rglob("*")] == ["sub", "car.jpg"]


@pytest.mark.parametrize("name", ["three-cars.jpg", "no-car.jpg"])
def test_explain_saves_a_figure(tmp_path, name):
    assert run_cli("explain", SAMPLES / name, "--out", tmp_path / "how.png").returncode == 0
    assert cv2.imread(str(tmp_path / "how.png")).shape[1] > 1500


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_every_format_in_a_directory_is_redacted(tmp_path, expected):
    copy(HEIC, tmp_path / "in/a.HEIC")
    copy(HEIC, tmp_path / "in/no-suffix")
    copy(TWO_CARS, tmp_path / "in/a.jpg")
    for name in ("b.avif", "c.gif", "d.mpo"):
        Image.open(TWO_CARS).save(tmp_path / "in" / name, speed=10)
    done = run_cli("redact", "--json", tmp_path / "in", "--out", out := tmp_path / "out")
    assert (done.returncode, done.stderr) == (0, "")
    written = [os.path.relpath(line["written"][0], out) for line in parse_json_lines(done.stdout)]
    assert written == ["a-2.jpg", "a.jpg", "b.avif", "c.gif", "d.mpo", "no-suffix"]
    for name in written:
        for plate in expected.plates:
            assert np.std(Image.open(out / name).crop(plate.box.xyxy).convert("L")) < 2


@pytest.mark.parametrize(
    ("command", "name", "status"),
    [
        ("redact", "notes.txt", 0),
        ("redact", ".hidden.jpg", 0),
        ("redact", "clip.DAV", 1),
        ("draw", "clip.MP4", 0),
        ("draw", "raw.dng", 1),
    ],
)
def test_skipped_files_are_named_and_counted(tmp_path, command, name, status):
    copy(SAMPLES / "two-cars-small.jpg", tmp_path / "in/car.jpg")
    (tmp_path / "in" / name).write_text("something")
    done = run_cli(command, tmp_path / "in", "--out", tmp_path / "out")
    named, counted = done.stderr.splitlines()
    assert (done.returncode, counted) == (status, "1 done, 1 passed over")
    assert name in named


@pytest.mark.parametrize(
    ("command", "out", "original"),
    [
        ("redact", "best", "car.jpg"),
        ("draw", ".best", "car.jpg"),
        ("crop", "best", "car-plate7.png"),
    ],
)
def test_originals_in_the_output_directory_survive(tmp_path, jpeg, command, out, original):
    copy(ONE_CAR, tmp_path / "car.jpg")
    copy(TWO_CARS, tmp_path / out / original)
    for more in ([], ["--overwrite"]):
        done = run_cli(command, tmp_path, "--out", tmp_path / out, *more)
        assert (done.returncode, "--overwrite" in done.stdout + done.stderr) == (2, False)
    assert (tmp_path / out / original).read_bytes() == jpeg


def test_originals_in_the_output_directory_are_processed_and_outputs_are_not(tmp_path):
    copy(ONE_CAR, tmp_path / "a.jpg")
    copy(TWO_CARS, tmp_path / "best/b.jpg")
    for _ in range(2):
        assert run_cli("draw", tmp_path, "--out", tmp_path / "best").returncode == 0
        assert names(tmp_path / "best") == ["a.jpg", "b.jpg", "best/b.jpg"]


def test_stale_crops_are_deleted_only_with_overwrite(tmp_path):
    source, out = copy(TWO_CARS, tmp_path / "car.jpg"), tmp_path / "out"
    assert run_cli("crop", source, "--out", out).returncode == 0
    for name in ("car-plate9.png", "van-plate2.png"):
        copy(out / "car-plate1.png", out / name)
    copy(SAMPLES / "no-car.jpg", source)
    assert "--overwrite" in run_cli("crop", source, "--out", out).stdout
    assert len(names(out)) == 4
    copy(ONE_CAR, source)
    assert run_cli("crop", source, "--out", out, "--overwrite").returncode == 0
    assert names(out) == ["car-plate1.png", "van-plate2.png"]


def test_the_table_shows_the_text(locator):
    texts = [plate.text for plate in locator.locate(TWO_CARS, read=True).plates]
    heading, *rows = run_cli("locate", "--read", TWO_CARS).stdout.splitlines()
    assert [line.split()[-1] for line in (heading, *rows)] == ["text", *texts]


@pytest.mark.parametrize("flag", ["--regions=us", "--pattern=###@@@"])
def test_naming_a_format_turns_reading_on(flag):
    assert "081PPX" in run_cli("locate", flag, ONE_CAR).stdout


def test_reading_options_reach_the_locator():
    words = [
        "--read",
        "--regions",
        "de,pl",
        "--regions",
        "cz",
        "--pattern",
        "@{1,3}#",
        "--pattern=##",
    ]
    options = create_locator(build_parser().parse_args(["locate", *words, "a.jpg"])).options
    assert options.read
    assert (options.regions, options.patterns) == (("de", "pl", "cz"), ("@{1,3}#", "##"))
