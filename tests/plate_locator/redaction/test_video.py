import json
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest

from plate_locator import MissingExtraError, Redactor, Result, VideoError
from plate_locator.imaging.boxes import compute_sizes
from plate_locator.imaging.pyramid import Pyramid
from plate_locator.redaction.detector import RedactionDetector
from plate_locator.redaction.video.propagation import MaskPropagator
from plate_locator.redaction.video.track import FrameMasks
from tests.measures.sequences import KINDS, Subject, render_stills
from tests.support import TWO_CARS, run_ffmpeg
from tests.video_files import read_video, write_video

SIZE_WH = (480, 270)
BOX = np.array([0, 0, 100, 30])
SUBJECT = Subject(TWO_CARS, np.array([890.0, 511, 1045, 547]), "")


@pytest.fixture(scope="module")
def redactor(locator):
    return Redactor(locator)


def render_video(path, kind, count, size_wh=SIZE_WH):
    """Each frame's plate."""
    frames = list(render_stills(kind, [SUBJECT], count, size_wh))
    write_video(path, (frame.pixels for frame in frames), size_wh)
    return [frame.box for frame in frames]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    return path, render_video(path, "pan", 12)


def list_unmasked_frames(frames, boxes):
    def is_unmasked(pixels, box):
        left, top, right, bottom = box.clip(0).round().astype(int)
        part = pixels[top:bottom, left:right].astype(int)
        return part.size and (np.abs(part - 96) > 16).mean() > 0.1

    return [n for n, each in enumerate(zip(frames, boxes, strict=True)) if is_unmasked(*each)]


def decode_with_ffmpeg(path, directory):
    """The frames as FFmpeg's own program shows them, rotated and all."""
    run_ffmpeg("-i", path, "-fps_mode passthrough -pix_fmt rgb24", directory / "%03d.png")
    return [cv2.imread(str(each)) for each in sorted(directory.glob("*.png"))]


def probe_file(path):
    command = "ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_format", path
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def read_timestamps(path):
    with av.open(str(path)) as file:
        return [frame.time for frame in file.decode(video=0)]


def read_audio(path):
    with av.open(str(path)) as file:
        return [(bytes(p), p.pts * float(p.time_base)) for p in file.demux(audio=0) if p.size]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "cuts"])
@pytest.mark.slow
def test_masks_propagate_both_ways_from_sparse_detections(redactor, tmp_path, monkeypatch, kind):
    boxes = render_video(tmp_path / "in.mp4", kind, 30, (640, 360))
    seen = {"approach": [24], "fast pass": [14], "occlusion": [2, 27], "shake": [15]}[kind]
    run, numbers = RedactionDetector.detect_plates, iter(range(30))

    def miss_most_frames(detector, picture, effort):
        sees = next(numbers) in seen
        return run(detector, picture, effort) if sees else Result(*picture.size_wh, ())

    monkeypatch.setattr(RedactionDetector, "detect_plates", miss_most_frames)
    redactor.video(tmp_path / "in.mp4", tmp_path / "out.mp4", jobs=1)
    bare = list_unmasked_frames(read_video(tmp_path / "out.mp4"), boxes)
    assert [number for number in bare if compute_sizes(boxes[number]) >= 6] == []


def test_plate_in_one_frame_is_masked_and_other_scenes_are_not(redactor, tmp_path):
    still = next(render_stills("pan", [SUBJECT], 2, SIZE_WH))
    blank = np.full_like(still.pixels, 200)
    write_video(tmp_path / "in.mp4", [blank] * 5 + [still.pixels] + [blank] * 5, SIZE_WH)
    done = redactor.video(tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert (done.frames, done.covered_frames) == (11, 1)
    assert 5 not in list_unmasked_frames(read_video(tmp_path / "out.mp4"), [still.box] * 11)


def propagate_masks(frames, xyxy, observations):
    """Each frame's masks, for a confident plate that is detected only in the first few."""
    follower = MaskPropagator()
    for number, (grey, follows_cut) in enumerate(frames):
        found = [xyxy(number)] * (number < observations)
        shot = FrameMasks(Pyramid(grey), number / 30, follows_cut)
        follower.add_frame(shot, np.reshape(found, (-1, 4)), [True] * len(found))
    return [np.reshape(shot.masks, (-1, 4)) for shot in follower.recent]


@pytest.mark.parametrize(("is_cut", "most_frames"), [(True, 0), (False, 46)])
def test_mask_does_not_drift_along_weak_matches(is_cut, most_frames):
    rng = np.random.default_rng(0)
    scene, other = (cv2.GaussianBlur(rng.normal(0, 200, (480, 640)), (0, 0), 3) for _ in "ab")
    moving = [np.roll(scene, (8 * n, 12 * n), (0, 1)) for n in range(4)]
    greys = [(128 + each).astype(np.uint8) for each in [*moving, *[moving[-1] + other] * 70]]
    frames = [(grey, is_cut and number == 4) for number, grey in enumerate(greys)]
    covers = propagate_masks(frames, lambda n: np.array([100.0 + 12 * n, 100 + 8 * n] * 2) + BOX, 4)
    assert all(map(len, covers[:4]))
    assert sum(map(bool, map(len, covers[4:]))) in range(most_frames // 2, most_frames + 1)
    assert max(compute_sizes(np.vstack(covers))) < 3 * compute_sizes(BOX)


def test_low_confidence_detection_propagates_through_the_look_back_window(bgr):
    follower, pyramid = MaskPropagator(), Pyramid(bgr[..., 1].copy())
    for number in range(46):
        found = np.reshape([SUBJECT.box] * (number == 45), (-1, 4))
        follower.add_frame(FrameMasks(pyramid, number / 30, False), found, [False] * len(found))
    follower.propagate_backwards()
    assert all(shot.masks for shot in follower.recent)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_audio_and_variable_timing_are_kept(redactor, clip, tmp_path, suffix):
    uneven = "-vf settb=1/1000,setpts=N*N*7+N*20 -fps_mode passthrough -enc_time_base 1/1000"
    source = run_ffmpeg(
        "-i", clip[0], "-f lavfi -i sine=d=1.2", uneven, "-c:a aac", tmp_path / f"a{suffix}"
    )
    reports = []
    redactor.video(source, target := tmp_path / f"b{suffix}", progress=lambda *a: reports.append(a))
    assert len(set(np.diff(read_timestamps(source)).round(3))) > 5
    assert (read_timestamps(target), read_audio(target)) == (
        read_timestamps(source),
        read_audio(source),
    )
    before, after = (float(probe_file(each)["format"]["duration"]) for each in (source, target))
    assert after == pytest.approx(before, abs=0.03)
    assert [done for done, _ in reports] == list(range(1, 13))
    assert not list_unmasked_frames(read_video(target), clip[1])


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("transpose=clock", "-display_rotation 90"),
        ("transpose=cclock", "-display_rotation -90"),
        ("hflip,vflip", "-display_rotation 180"),
        ("hflip", "-display_hflip"),
    ],
)
@pytest.mark.slow
def test_rotation_is_kept_and_zones_are_upright(locator, clip, tmp_path, stored, shown):
    rotated = run_ffmpeg("-i", clip[0], f"-vf {stored}", tmp_path / "turned.mp4")
    source = run_ffmpeg(f"{shown} -i", rotated, "-c copy", tmp_path / "in.mp4")
    corner = [(0, 0), (100, 0), (100, 40), (0, 40)]
    done = Redactor(locator, add=[corner]).video(source, tmp_path / "out.mp4")
    before, after = (probe_file(each)["streams"][0] for each in (source, tmp_path / "out.mp4"))
    assert (after["side_data_list"], after["width"]) == (before["side_data_list"], before["width"])
    assert (done.width, done.height) == SIZE_WH
    frames = decode_with_ffmpeg(tmp_path / "out.mp4", tmp_path)
    assert not list_unmasked_frames(frames, clip[1])
    assert not list_unmasked_frames(frames, [np.array([0, 0, 100, 40])] * 12)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mov", "-c:v libx265 -x265-params log-level=none -pix_fmt yuv420p10le"),
        ("a.mp4", "-vf setsar=4/3,setparams=color_trc=bt709:colorspace=bt709"),
        ("a.mkv", "-c:v ffv1 -pix_fmt bgr0 -vf format=bgr0,crop=479:269:0:0"),
        ("a.mp4", "-c:a pcm_alaw -f mov"),  # as security cameras export
        ("a.m2ts", "-c:v libx264 -c:a pcm_bluray -ar 48000"),
        ("a.avi", "-c:v mjpeg -q:v 3 -c:a pcm_s16le"),
        ("a.avi", "-c:v libx264 -c:a mp2"),
        ("a.webm", "-c:v libvpx-vp9 -cpu-used 8 -c:a libopus"),
        *((name, "-q:v 3") for name in ("a.ts", "a.mpg", "a.flv")),
    ],
)
@pytest.mark.slow
def test_other_formats(redactor, clip, tmp_path, name, options):
    source = run_ffmpeg("-i", clip[0], "-f lavfi -i sine=d=0.4", options, tmp_path / name)
    redactor.video(source, target := tmp_path / "out" / name)
    assert not list_unmasked_frames(read_video(target), clip[1])
    starts = [time - n / 30 for n, time in enumerate(read_timestamps(target)) if time is not None]
    assert np.ptp(starts) < 0.002
    before, after = (
        sorted(probe_file(each)["streams"], key=lambda stream: stream["codec_type"] != "video")
        for each in (source, target)
    )
    kept = ["width", "height", "color_transfer", "sample_aspect_ratio"]
    for field in kept + ["pix_fmt"] * name.endswith("mov"):
        assert after[0].get(field) == before[0].get(field) or field not in before[0]
    assert after[1]["codec_name"] == before[1]["codec_name"]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mkv", "pcm_alaw"), ("a.mkv", "pcm_mulaw -ac 2"), ("a.mkv", "wmav2"), ("a.mov", "g726")],
)
def test_audio_that_cannot_be_copied_keeps_its_samples_and_start_time(
    redactor, tmp_path, name, codec
):
    inputs = "-f lavfi -i color=s=64x64:r=5:d=0.6 -itsoffset 0.2 -f lavfi -i sine=d=0.4:r=8000"
    source = run_ffmpeg(inputs, f"-c:v libx264 -c:a {codec}", tmp_path / name)
    redactor.video(source, target := tmp_path / "out" / name)
    before, after = (
        run_ffmpeg("-i", each, "-f s16le", tmp_path / "raw").read_bytes()
        for each in (source, target)
    )
    assert before == after
    assert len(after) >= 2 * 0.4 * 8000
    assert read_audio(target)[0][1] == pytest.approx(read_audio(source)[0][1], abs=0.07)


def test_joined_recordings_keep_every_frame_in_step_with_the_audio(redactor, clip, tmp_path):
    part = run_ffmpeg("-i", clip[0], "-f lavfi -i sine=d=0.6 -c:v copy", tmp_path / "a.ts")
    (source := tmp_path / "in.ts").write_bytes(part.read_bytes() * 3)
    redactor.video(source, target := tmp_path / "out.ts")
    assert not list_unmasked_frames(read_video(target), clip[1] * 3)
    assert [data for data, _ in read_audio(target)] == [data for data, _ in read_audio(part)] * 3
    audio_starts = [time for _, time in read_audio(target)][:: len(read_audio(part))]
    assert np.ptp(np.subtract(read_timestamps(target)[::12], audio_starts)) < 0.03


def test_joined_recording_whose_tracks_have_other_numbers_is_kept(redactor, clip, tmp_path):
    parts = [
        run_ffmpeg(
            "-i", clip[0], f"-bf 0 -mpegts_start_pid {number}", tmp_path / "a.ts"
        ).read_bytes()
        for number in (256, 512, 256)
    ]
    (source := tmp_path / "in.ts").write_bytes(b"".join(parts))
    assert redactor.video(source, tmp_path / "out.ts").frames == 36


def test_audio_that_cannot_be_copied_is_left_out_only_if_none_is_lost(redactor, clip, tmp_path):
    def add_spatial_audio(tracks):
        sine = "-f lavfi -i sine=d=0.4 -map 0"
        path = run_ffmpeg("-i", clip[0], sine, tracks, "-c:v copy", tmp_path / "in.mov")
        path.write_bytes(path.read_bytes().replace(b"alac", b"apac"))
        return path

    source = add_spatial_audio("-map 1 -map 1 -c:a:0 aac -c:a:1 alac")
    redactor.video(source, target := tmp_path / "out.mov")
    assert read_audio(target) == read_audio(source)
    with pytest.raises(VideoError, match="sound cannot be copied"):
        redactor.video(add_spatial_audio("-map 1 -c:a alac"), target)
    declared = "-f lavfi -i sine=d=0.4 -c:v copy -c:a aac -bsf:a noise=drop=1"
    source = run_ffmpeg("-i", clip[0], declared, tmp_path / "in.ts")
    assert len(probe_file(source)["streams"]) == 2
    assert redactor.video(source, tmp_path / "out.ts").frames == 12


def test_late_second_audio_track_is_not_dropped_silently(redactor, tmp_path):
    source = run_ffmpeg(
        "-f lavfi -i color=s=64x64:r=5:d=20 -f lavfi -i sine=d=20",
        "-itsoffset 15 -f lavfi -i sine=d=5 -map 0 -map 1 -map 2 -c:a aac",
        tmp_path / "in.ts",
    )
    with pytest.raises(VideoError, match="starting late"):
        redactor.video(source, tmp_path / "out.ts")


def test_other_streams_and_metadata_are_dropped(locator, clip, tmp_path):
    (subtitles := tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:00,300\nsecret\n")
    source = run_ffmpeg(
        *("-i", clip[0], "-f lavfi -i sine=d=0.4 -i", subtitles, "-i", TWO_CARS),
        "-map 0 -map 1 -map 2 -map 3 -c:v copy -c:s mov_text -disposition:v:1 attached_pic",
        "-bsf:v:0 h264_metadata=sei_user_data=086f3693-b7b3-4f2c-9653-21492feee5b8+secret",
        "-metadata title=secret -metadata:s handler_name=secret -metadata:s:a language=deu",
        "-metadata location=+51.5000-000.1200/ -metadata creation_time=2020-01-02T03:04:05Z",
        tmp_path / "in.mp4",
    )
    for keep in (False, True):
        Redactor(locator, keep_location=keep).video(source, target := tmp_path / "out.mp4")
        found = probe_file(target)
        assert [each["codec_type"] for each in found["streams"]] == ["video", "audio"]
        assert found["streams"][1]["tags"]["language"] == "deu"
        assert b"secret" not in target.read_bytes()
        assert ("+51.5000" in str(found), "2020-01-02" in str(found)) == (keep, keep)


def test_unsupported_videos_are_rejected(redactor, clip, tmp_path):
    whole = run_ffmpeg("-i", clip[0], "-c copy -movflags faststart", tmp_path / "whole.mp4")
    (tmp_path / "cut.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    run_ffmpeg("-i", clip[0], "-map 0 -map 0 -c copy", tmp_path / "two.mp4")
    run_ffmpeg("-f lavfi -i sine=d=0.1", tmp_path / "sound.mp4")
    faded = "-vf format=rgba,colorchannelmixer=aa=0.5 -c:v png"
    run_ffmpeg("-i", clip[0], faded, tmp_path / "alpha.mov")
    causes = {
        "cut.mp4": "truncated",
        "list.mp4": "cannot read",
        "absent.mp4": "No such file",
        "two.mp4": "2 video tracks",
        "sound.mp4": "no video track",
        "alpha.mov": "transparency",
    }
    for name, cause in causes.items():
        with pytest.raises(VideoError, match=cause):
            redactor.video(tmp_path / name, tmp_path / "out" / name)
    assert not list(tmp_path.glob("out/*"))
    for target, cause in ((whole, "overwrite the input"), (tmp_path / "a.txt", "must end in")):
        with pytest.raises(VideoError, match=cause):
            redactor.video(whole, target)


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.flv", "a.mpg"])
@pytest.mark.parametrize("is_cut", [True, False], ids=["cut", "zeroed"])
def test_frames_are_not_dropped_silently(redactor, clip, tmp_path, name, is_cut):
    data = run_ffmpeg("-i", clip[0], "-g 2 -q:v 3", source := tmp_path / name).read_bytes()
    at, gap = len(data) // 3 + 101, len(data) // 4
    source.write_bytes(data[:at] + (b"" if is_cut else bytes(gap) + data[at + gap :]))
    with pytest.raises(VideoError, match=r"truncated or damaged.*saves what is left"):
        redactor.video(source, tmp_path / "out" / name)


def test_preallocated_space_is_not_damage(redactor, clip, tmp_path):
    source = run_ffmpeg("-i", clip[0], "-c copy", tmp_path / "a.ts")
    source.write_bytes(source.read_bytes() + bytes(188 * 100))
    assert redactor.video(source, tmp_path / "b.ts").frames == 12


def test_interrupted_run_leaves_the_earlier_file(redactor, clip, tmp_path):
    def raise_interrupt(done, total):
        assert total == 12
        if done == 6:
            raise KeyboardInterrupt

    (target := tmp_path / "out.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        redactor.video(clip[0], target, progress=raise_interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_without_pyav_the_error_names_the_extra(redactor, clip, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[video\]"'):
        redactor.video(clip[0], tmp_path / "out.mp4")
