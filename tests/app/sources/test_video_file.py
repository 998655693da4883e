import random
from functools import cache

import pytest

from app.sources.frames import SourceError
from app.sources.video_file import get_video_duration, read_video_frames
from tests.support import run_cli, run_ffmpeg

FPS, SECONDS = 25, 8
H264 = "-c:v libx264 -preset veryfast -c:a aac"
RECIPES = {
    "h264.mp4": f"{H264} -movflags faststart",
    "fragments.mp4": f"{H264} -movflags frag_keyframe+empty_moov",
    "h265.mp4": "-c:v libx265 -preset ultrafast -x265-params log-level=none -movflags faststart",
    "vp9.mp4": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -threads 1 -an -movflags faststart",
    "h264.mkv": H264,
    "vp8.webm": "-c:v libvpx -deadline realtime -cpu-used 16 -threads 1 -an",
    "h264.ts": H264,
    "h264.flv": H264,
    "mjpeg.avi": "-c:v mjpeg -an",
    "mpeg4.avi": "-c:v mpeg4 -bf 2 -an",
    "mpeg2.mpg": "-c:v mpeg2video -bf 2",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Makes one of `RECIPES`, with a key frame a second."""
    folder = tmp_path_factory.mktemp("videos")
    source = f"-f lavfi -i testsrc2=s=160x96:r={FPS}:d={SECONDS} -f lavfi -i sine=d={SECONDS}"
    return cache(lambda name: run_ffmpeg(source, f"-g {FPS}", RECIPES[name], folder / name))


def read(path):
    """The time of every frame, and the loss or None."""
    losses = []
    times = [frame.seconds for frame in read_video_frames(path, 1000, losses.append)]
    return times, losses[0] if losses else None


def spoilt(path, folder, start, filler):
    data = bytearray(path.read_bytes())
    data[start : start + len(filler)] = filler[: len(data) - start]
    (folder / path.name).write_bytes(data)
    return folder / path.name


def assert_loss_is_told(path):
    times, loss = read(path)
    lost = SECONDS - len(times) / FPS
    assert lost > 0
    assert loss.seconds == pytest.approx(lost, abs=0.15)
    return times, loss


@pytest.mark.parametrize("name", RECIPES)
def test_an_intact_video(made, name):
    times, loss = read(made(name))
    assert (len(times), loss) == (FPS * SECONDS, None)
    assert get_video_duration(made(name)) == pytest.approx(SECONDS, abs=0.2)
    assert len(list(read_video_frames(made(name), 5))) in (5 * SECONDS, 5 * SECONDS + 1)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("filler", [bytes, random.Random(0).randbytes], ids=["zeros", "noise"])
def test_decoding_continues_past_damage_and_reports_the_loss(made, tmp_path, name, filler):
    size = made(name).stat().st_size
    times, loss = assert_loss_is_told(spoilt(made(name), tmp_path, size // 3, filler(size // 12)))
    assert loss.seconds < 3
    assert len(times) > 5 * FPS
    assert not loss.cut_short


def test_joined_recordings_whose_tracks_are_numbered_differently(made, tmp_path):
    first = made("h264.ts")
    second = run_ffmpeg("-i", first, "-c copy -mpegts_start_pid 512", tmp_path / "second.ts")
    (joined := tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    times, loss = read(joined)
    assert (len(times), loss) == (2 * FPS * SECONDS, None)


def test_one_damaged_frame(made, tmp_path):
    data = made("mjpeg.avi").read_bytes()
    start = data.index(b"\xff\xd8", len(data) // 2)
    filler = bytes(data.index(b"\xff\xd9", start) - start)
    times, loss = read(spoilt(made("mjpeg.avi"), tmp_path, start, filler))
    assert (len(times), loss.seconds) == (FPS * SECONDS - 1, pytest.approx(1 / FPS))


@pytest.mark.parametrize("into_the_index", [0, 8, 24])
def test_only_the_damaged_fragment_is_lost(made, tmp_path, into_the_index):
    data = made("fragments.mp4").read_bytes()
    start = data.index(b"moof", len(data) // 3) - 4 + into_the_index
    _, loss = assert_loss_is_told(spoilt(made("fragments.mp4"), tmp_path, start, bytes(512)))
    assert loss.seconds == pytest.approx(1)


@pytest.mark.parametrize("name", RECIPES)
def test_an_end_that_was_never_written(made, tmp_path, name):
    size = made(name).stat().st_size
    times, loss = read(spoilt(made(name), tmp_path, size * 3 // 4, bytes(size)))
    assert loss.seconds == pytest.approx(SECONDS - len(times) / FPS, rel=0.4)


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "h264.ts"])
def test_a_video_that_is_cut_short(made, tmp_path, name):
    data = made(name).read_bytes()
    (cut := tmp_path / name).write_bytes(data[: len(data) * 3 // 5 + 1])
    times, loss = read(cut)
    assert "cut short" in str(loss)
    if name not in ("fragments.mp4", "mpeg2.mpg"):  # these state no length
        assert loss.seconds == pytest.approx(SECONDS - len(times) / FPS, abs=0.15)


ODD_BUT_INTACT = {
    "trimmed": ("-ss 5.9 -i", "-t 1.5 -c copy"),
    "long sound": ("-i", "-f lavfi -i anullsrc=r=96000:cl=mono:d=60 -map 1 -map 0:v -c:v copy"),
    "start offset": ("-i", "-c copy -output_ts_offset 100"),
    "late video": ("-f lavfi -i sine=d=13 -itsoffset 5 -i", "-map 0 -map 1:v -c:v copy"),
    "variable rate": ("-i", "-vf select='lt(t,1)+gt(t,5)*not(mod(n,5))' -fps_mode vfr"),
}


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
@pytest.mark.parametrize("kind", ODD_BUT_INTACT)
@pytest.mark.slow
def test_an_odd_but_intact_video_has_lost_nothing(made, tmp_path, kind, suffix):
    before, after = ODD_BUT_INTACT[kind]
    path = run_ffmpeg(before, made("h264.mp4"), after, "-c:a aac", tmp_path / f"odd{suffix}")
    times, loss = read(path)
    assert len(times) > 20
    assert loss is None


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_makers_trailer_is_no_loss(made, tmp_path, name):
    before, after = ODD_BUT_INTACT["variable rate"]
    path = run_ffmpeg(before, made("h264.mp4"), after, "-c:a aac", tmp_path / name)
    path.write_bytes(path.read_bytes() + b"\1\2\3\4SEFT" * 8)
    assert read(path)[1] is None


def test_calibrate_reports_the_loss(made, tmp_path):
    path = spoilt(made("h264.mp4"), tmp_path, made("h264.mp4").stat().st_size // 2, bytes(8192))
    done = run_cli("calibrate", path, "--out", tmp_path / "gate.json")
    assert "s of its 8.00 s could not be read" in done.stderr


def test_a_video_with_nothing_left(made, tmp_path):
    data = made("h264.mp4").read_bytes()
    with pytest.raises(SourceError, match=r"no frame|not a video"):
        read(spoilt(made("h264.mp4"), tmp_path, data.index(b"mdat") + 4, bytes(len(data))))
