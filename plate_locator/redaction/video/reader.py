"""Reads a video file's frames and audio through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import VideoError
from ...extras import import_extra
from ...imaging.formats import check_size
from ...paths import is_regular_file, path_exists
from ...video.container_validation import inspect_container
from .timeline import Timeline

# Not playlists, which would have FFmpeg open whatever files and addresses they name.
_OPENING = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv", "protocol_whitelist": "file"}
# PyAV skips tracks that appear part way through, as those of a joined recording may.
_OPENING_TS = _OPENING | {"merge_pmt_versions": "1"}
_DAMAGED = "the video is truncated or damaged (`ffmpeg -i VIDEO whole.mp4` saves what is left)"
_USUAL_FPS = 25
_UNKNOWN_AUDIO = (
    "the video's sound cannot be copied, being of an unknown kind or starting late "
    "(`ffmpeg -i VIDEO -an -c copy silent.mp4` leaves it out)"
)


@contextmanager
def translate_ffmpeg_errors(problem: str) -> Iterator[None]:
    av = import_extra("av", extra="video")
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"{problem}: {error.strerror}") from None


def _is_supported_audio(audio: Any) -> bool:
    return bool(audio.codec_context and audio.codec_context.sample_rate)


class VideoReader:
    """An open video, which must be closed.

    Raises:
        VideoError: It cannot be read, is damaged, or has not exactly one video track.
    """

    def __init__(self, path: Path) -> None:
        self._av = import_extra("av", extra="video")
        self._path = path
        self.first = self._read_first_frame()
        """Only a decoded frame tells the rotation and colours for certain."""
        if inspect_container(path).has_lost_data:
            raise VideoError(_DAMAGED)
        self.container = self._open_container()
        self.video = self._get_video_stream(self.container)
        self.video.codec_context.thread_type = "AUTO"
        self.rate = self.video.guessed_rate or _USUAL_FPS
        self.audio_streams = [
            each for each in self.container.streams.audio if _is_supported_audio(each)
        ]
        """Excludes an iPhone's spatial audio, and a track that a camera declares and leaves empty.
        """
        matrix = self.first.side_data.get("DISPLAYMATRIX")
        self.matrix: list[int] | None = matrix and np.frombuffer(matrix, np.int32).tolist()

    def close(self) -> None:
        self.container.close()

    @property
    def frame_count(self) -> int | None:
        """By the file's index, or else estimated from its length."""
        seconds = (self.container.duration or 0) / self._av.time_base
        return self.video.frames or round(seconds * float(self.video.guessed_rate or 0)) or None

    def read_frames(self, on_audio: Callable[[Any], None]) -> Iterator[Any]:
        """PyAV's frames, with increasing timestamps. Audio packets go to the callback."""
        usual = max(1, round(1 / float(self.rate) / float(self.video.time_base)))
        last = None
        for frame in self._decode_frames(on_audio):
            if frame.pts is None:
                frame.pts = 0 if last is None else last + usual
            elif last is not None and frame.pts <= last:
                frame.pts = last + 1
            last, frame.duration = frame.pts, frame.duration or usual
            yield frame

    def _decode_frames(self, on_audio: Callable[[Any], None]) -> Iterator[Any]:
        packets, timeline = 0, Timeline()
        # A track of an unknown kind is left out only beside one that is copied.
        audio = self.container.streams.audio
        audio_streams = (
            [each for each in audio if each.codec_context] if self.audio_streams else audio
        )
        copied = {each.index for each in self.audio_streams}
        with translate_ffmpeg_errors(_DAMAGED):
            for packet in self.container.demux(self.video, *audio_streams):
                timeline.repair_timestamps(packet)
                if packet.stream.index != self.video.index:
                    if packet.stream.index in copied:
                        on_audio(packet)
                    elif packet.size:
                        raise VideoError(_UNKNOWN_AUDIO)
                    continue
                packets += packet.size > 0
                for frame in packet.decode():
                    # AVI has only decoding timestamps, and FFmpeg infers presentation ones out of
                    # order.
                    if self.container.format.name == "avi":
                        frame.pts = frame.dts
                    yield frame
        if "mp4" in self.container.format.name and packets < len(self.video.index_entries):
            raise VideoError(f"{_DAMAGED}: it stops after {packets} frames")

    def _open_container(self) -> Any:
        with translate_ffmpeg_errors("cannot read the video"):
            if path_exists(self._path) and not is_regular_file(self._path):
                raise VideoError("cannot read the video: it is a directory or a device, not a file")
        with translate_ffmpeg_errors(
            "cannot read the video as MP4, MOV, MKV, WebM, AVI, MPEG or FLV"
        ):
            container = self._av.open(url := f"file:{self._path}", container_options=_OPENING)
            if container.format.name != "mpegts":
                return container
            container.close()
            return self._av.open(url, container_options=_OPENING_TS)

    def _get_video_stream(self, container: Any) -> Any:
        kinds = self._av.stream.Disposition
        stills = kinds.attached_pic | kinds.timed_thumbnails
        tracks = [each for each in container.streams.video if not each.disposition & stills]
        if len(tracks) > 1:
            raise VideoError(f"the file has {len(tracks)} video tracks: save each as its own file")
        if not (tracks and tracks[0].codec_context):
            raise VideoError("the file has no video track that can be decoded")
        check_size(tracks[0].codec_context.width, tracks[0].codec_context.height)
        return tracks[0]

    def _read_first_frame(self) -> Any:
        with self._open_container() as container, translate_ffmpeg_errors(_DAMAGED):
            for frame in container.decode(self._get_video_stream(container)):
                return frame
        raise VideoError("the video has no frames")
