"""Streams and files whose frame size changes, or whose first keyframe comes late."""

from contextlib import contextmanager
from functools import cache

import cv2
import pytest

from app.sources.rtsp_messages import Splitter
from app.sources.video_file import read_video_frames
from app.streams.probe import probe_camera
from plate_locator import ImageTooLargeError, Picture
from tests.rtsp_servers import build_stream_url, get_udp_settings, run_mediamtx, run_rtsp_proxy
from tests.support import TWO_CARS, parse_json_lines, run_cli, run_ffmpeg

TCP = ["rtspTransports: [tcp]"]
H265_VPS = b"\x40\x01\x0c\x01"  # the start of the parameter set that precedes a keyframe
SIZES = [(160, 96), (320, 176), (96, 128)]
ENCODERS = {
    "h264": "-c:v libx264 -preset veryfast -pix_fmt yuv420p",
    "h265": "-c:v libx265 -preset ultrafast -pix_fmt yuv420p "
    "-x265-params log-level=none:open-gop=0:scenecut=0:repeat-headers=1",
    "mpeg4": "-c:v mpeg4 -bsf:v dump_extra",
    "mjpeg": "-c:v mjpeg -pix_fmt yuvj420p -huffman default -force_duplicated_matrix 1",
}


def get_size(frame):
    return frame.pixels.shape[1::-1]


def join_videos(parts, path):
    (listing := path.with_suffix(".txt")).write_text("".join(f"file {p.name}\n" for p in parts))
    return run_ffmpeg("-f concat -i", listing, "-c copy", path)


@pytest.fixture(scope="module")
def make_resizing_video(tmp_path_factory):
    """Ten frames, at 25 a second, of each of `SIZES`."""
    directory = tmp_path_factory.mktemp("sizes")

    @cache
    def encode_parts(codec):
        suffix = ".avi" if codec == "mjpeg" else ".ts"
        pattern = "-f lavfi -i testsrc2=r=25:d=0.4:s={}x{}"
        return [
            run_ffmpeg(
                pattern.format(*size), ENCODERS[codec], directory / f"{codec}{size[0]}{suffix}"
            )
            for size in SIZES
        ]

    return lambda codec, suffix: join_videos(encode_parts(codec), directory / f"{codec}{suffix}")


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [("h264", ".ts"), ("h264", ".mp4"), ("h265", ".mkv"), ("mpeg4", ".ts"), ("mjpeg", ".avi")],
)
def test_file_frames_keep_their_own_size_and_time(make_resizing_video, codec, suffix):
    losses = []
    frames = list(read_video_frames(make_resizing_video(codec, suffix), 1000, losses.append))
    assert list(map(get_size, frames)) == [size for size in SIZES for _ in range(10)]
    assert [frame.seconds for frame in frames] == pytest.approx([n / 25 for n in range(30)])
    assert all(frame.pixels.std() > 30 for frame in frames)
    assert losses == []


def test_a_long_sequence_parameter_set_is_found(make_resizing_video, tmp_path):
    """Scaling lists can make one hundreds of bytes long. The decoder ignores this padding."""
    path = run_ffmpeg("-i", make_resizing_video("h264", ".ts"), "-c copy", tmp_path / "a.h264")
    picture_parameter_set = b"\0\0\0\1\x68"
    assert path.read_bytes().count(picture_parameter_set) >= len(SIZES)
    padded = path.read_bytes().replace(picture_parameter_set, b"\x80" * 400 + picture_parameter_set)
    path.write_bytes(padded)
    assert set(map(get_size, read_video_frames(path, 1000))) == set(SIZES)


def test_a_later_frame_over_the_pixel_limit_is_refused(make_resizing_video, monkeypatch):
    monkeypatch.setattr("plate_locator.imaging.formats.MAX_PIXELS", 20_000)
    with pytest.raises(ImageTooLargeError):
        list(read_video_frames(make_resizing_video("h264", ".ts"), 1000))


@pytest.mark.parametrize(
    ("codec", "transport"), [("h264", "tcp"), ("h265", "udp"), ("mpeg4", "tcp")]
)
@pytest.mark.slow
def test_stream_frames_follow_a_size_change_without_reconnecting(
    attempt, make_resizing_video, codec, transport
):
    video = make_resizing_video(codec, ".mp4")
    settings = TCP if transport == "tcp" else get_udp_settings()
    with run_mediamtx(video.parent, settings, video=video) as port:
        frames = attempt(build_stream_url(port), count=40)
    assert not isinstance(frames, str), frames
    assert set(map(get_size, frames)) == set(SIZES)


@pytest.mark.parametrize("encoder", [ENCODERS["mjpeg"], "-c:v libvpx -deadline realtime -g 5"])
def test_other_codecs_are_decoded_over_rtsp(attempt, tmp_path, encoder):
    video = run_ffmpeg("-f lavfi -i testsrc2=s=160x96:d=1", encoder, tmp_path / "a.mkv")
    with run_mediamtx(tmp_path, TCP, video=video) as port:
        assert set(map(get_size, attempt(build_stream_url(port), count=3))) == {(160, 96)}


def test_watch_events_give_the_size_of_their_own_frame(tmp_path):
    cv2.imwrite(str(tmp_path / "empty.png"), cv2.imread(str(TWO_CARS))[:180, :320] * 0)
    parts = [
        run_ffmpeg("-loop 1 -r 10 -t 0.5 -i", image, ENCODERS["h264"], tmp_path / f"{index}.ts")
        for index, image in enumerate([tmp_path / "empty.png", TWO_CARS])
    ]
    events = parse_json_lines(
        run_cli("watch", join_videos(parts, tmp_path / "a.ts"), "--read").stdout
    )
    assert "CGK8839" in [event["text"] for event in events]
    assert all(event["image"] == {"width": 1280, "height": 720} for event in events)


@contextmanager
def serve_long_gop(directory, seconds, behaviour):
    """A camera that a client joins just after a keyframe. Yields its URL and the methods requested.

    `behaviour` is what it does in the `seconds` until the next: it sends `undecodable` H.265
    frames, stays `silent`, or sends H.264 frames with `no size` in the SDP.
    """
    encoder = ENCODERS["h264" if behaviour == "no size" else "h265"]
    pattern = f"-f lavfi -i testsrc2=s=160x96:r=10:d={seconds}"
    video = run_ffmpeg(pattern, encoder, "-g 9999 -bf 0", directory / "a.ts")
    splitter, methods, first_timestamp, has_keyframe = Splitter(), [], None, False

    def filter_packets(data):
        nonlocal first_timestamp, has_keyframe
        while data:
            size = 4 + int.from_bytes(data[2:4])
            packet, data = data[:size], data[size:]
            first_timestamp = first_timestamp or (packet[1] == 0 and packet[8:12])
            if packet[8:12] != first_timestamp:
                has_keyframe |= H265_VPS in packet
                yield packet if has_keyframe or behaviour != "silent" else b""

    def rewrite(data):
        return b"".join(
            b"".join(filter_packets(part))
            if isinstance(part, bytes)
            else bytes(part).replace(b"sprop-", b"other-" if behaviour == "no size" else b"sprop-")
            for part in splitter.feed(data)
        )

    with (
        run_mediamtx(directory, TCP, "open", video) as behind,
        run_rtsp_proxy(lambda method, *_: methods.append(method), behind, rewrite) as port,
    ):
        yield build_stream_url(port, path="open"), methods


@pytest.mark.slow
@pytest.mark.parametrize("behaviour", ["undecodable", "silent", "no size"])
def test_a_late_keyframe_is_awaited_on_one_connection(tmp_path, behaviour):
    """25 s is over FFmpeg's timeouts for opening and reading together."""
    with serve_long_gop(tmp_path, 25, behaviour) as (url, methods):
        assert Picture(probe_camera(url)).size_wh == (160, 96)
    assert methods.count("PLAY") == 1


@pytest.mark.parametrize("behaviour", ["undecodable", "silent"])
def test_a_stream_with_no_keyframe_times_out_with_that_cause(
    attempt, tmp_path, monkeypatch, behaviour
):
    for module in ("rtsp_camera", "live_capture"):
        monkeypatch.setattr(f"app.sources.{module}.KEYFRAME_TIMEOUT_SECONDS", 1)
    with serve_long_gop(tmp_path, 20, behaviour) as (url, _):
        assert "no decodable keyframe in 1 s" in attempt(url)
