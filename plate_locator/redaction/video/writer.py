"""The redacted video, written through PyAV. Only what is named here is carried over."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import VideoError
from ...extras import import_extra
from .frames import Frame, Orientation, get_planes
from .reader import VideoReader, translate_ffmpeg_errors

CONTAINERS = (
    dict.fromkeys((".mp4", ".m4v", ".3gp", ".lrv"), "mp4")
    | dict.fromkeys((".ts", ".mts", ".m2ts"), "mpegts")
    | dict.fromkeys((".mpg", ".mpeg"), "vob")
    | {".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
    | {".avi": "avi", ".flv": "flv"}
)
"""FFmpeg's name for the format of each suffix that can be written."""
# Each quality is a little above the encoder's default, since this is a second generation.
_ENCODERS = {
    "libx264": {"crf": "20"},
    "libx265": {"crf": "22", "preset": "fast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"crf": "28", "b": "0", "cpu-used": "4", "row-mt": "1"},
}
_HOLD_ROTATION = ("mp4", "mov", "matroska", "webm")
_PCM_CONTAINERS = ("mov", "matroska")  # audio that they cannot copy is stored as PCM
_COLOUR = ("colorspace", "color_range", "color_primaries", "color_trc")
_BT709, _LIMITED = 1, 1  # FFmpeg's numbers for a colour space and a range
_LOCATION_TAGS = ("creation_time", "location")
_APPLE_LOCATION = "com.apple.quicktime.location.ISO6709"
_UNWRITABLE = "cannot write the video"
_USE_MKV = "give it a name that ends in .mkv"


class VideoWriter:
    """An output file with the source's audio, timing, rotation and colours. It must be closed."""

    def __init__(
        self, path: Path, container: str, source: VideoReader, keep_location: bool
    ) -> None:
        self._av = import_extra("av", extra="video")
        self._first, self._time_base = source.first, source.video.time_base
        self._orientation = Orientation.from_matrix(source.matrix)
        self._durations: dict[int, int] = {}
        if self._orientation != Orientation() and container not in _HOLD_ROTATION:
            raise VideoError(f"that format cannot hold the video's rotation: {_USE_MKV}")
        if any(name.lower() == "alpha_mode" for name in source.video.metadata):
            raise _build_transparency_error()
        with translate_ffmpeg_errors(_UNWRITABLE):
            container = self._choose_container(source.audio_streams, container)
            self._file = self._av.open(
                f"file:{path}",
                "w",
                container,
                container_options=_get_muxer_options(source.audio_streams),
            )
            self._video = self._add_video(container, source)
            self._transcoded_indices: set[int] = set()
            self._audio_streams = {
                each.index: self._add_audio(each) for each in source.audio_streams
            }
            if keep_location:
                self._file.metadata.update(_select_location_tags(source.container.metadata))
            self._file.start_encoding()

    def convert_frame(self, decoded: Any) -> Frame:
        """A copy in the encoder's format. Captions and other side data are left behind."""
        has_alpha = any(part.is_alpha for part in decoded.format.components)
        if has_alpha and decoded.to_ndarray(format="rgba")[..., 3].min() < 255:
            raise _build_transparency_error()
        encoder = self._video.codec_context
        size_wh, name = (encoder.width, encoder.height), encoder.pix_fmt
        colours = {"dst_colorspace": "ITU709", "dst_color_range": _LIMITED} if self._is_rgb else {}
        converted = decoded.reformat(*size_wh, name, **colours)
        copy = self._av.VideoFrame(*size_wh, name)
        for plane, pixels in zip(get_planes(copy), get_planes(converted), strict=True):
            np.copyto(plane, pixels)
        copy.pts, copy.duration, copy.time_base = decoded.pts, decoded.duration, self._time_base
        return Frame(copy, decoded.pts * float(self._time_base), self._orientation)

    def write_frame(self, frame: Frame | None) -> None:
        """None ends the file."""
        if frame:
            self._durations[frame.stored.pts] = frame.stored.duration
        with translate_ffmpeg_errors(_UNWRITABLE):
            for packet in self._video.encode(frame and frame.stored):
                packet.duration = self._durations.pop(packet.pts, 0)  # the last frame needs it
                self._file.mux(packet)
            if not frame:
                self._file.close()

    def write_audio(self, packet: Any) -> None:
        stream = self._audio_streams[packet.stream.index]
        with translate_ffmpeg_errors("cannot copy the video's sound"):
            if packet.stream.index in self._transcoded_indices:
                for frame in packet.decode():
                    self._file.mux(stream.encode(frame))
            elif packet.size:  # each track ends with an empty one
                packet.stream = stream
                self._file.mux(packet)

    def close(self) -> None:
        with translate_ffmpeg_errors(_UNWRITABLE):
            self._file.close()

    @property
    def _is_rgb(self) -> bool:
        return bool(self._first.format.is_rgb or self._first.format.has_palette)

    def _choose_container(self, audio_streams: list[Any], container: str) -> str:
        """Security cameras and old phones put audio in MP4 that FFmpeg writes only as MOV."""
        if container in _PCM_CONTAINERS:
            return container
        with self._av.open(io.BytesIO(), "w", container) as trial, suppress(ValueError):
            for track in audio_streams:
                trial.add_stream_from_template(track, opaque=True)
            return container
        if container == "mp4":
            return "mov"
        raise VideoError(f"that format cannot hold the video's sound: {_USE_MKV}")

    def _add_video(self, container: str, source: VideoReader) -> Any:
        name, options = choose_encoder(container, source.video.codec_context.name)
        stream = self._file.add_stream(name, source.rate, options)
        encoder, first = stream.codec_context, self._first
        encoder.width, encoder.height = first.width, first.height
        encoder.pix_fmt = _choose_pixel_format(first, encoder.codec)
        encoder.time_base = stream.time_base = self._time_base
        encoder.thread_type, encoder.bit_rate = "AUTO", 0
        for field in _COLOUR:
            setattr(encoder, field, getattr(first, field))
        if self._is_rgb:
            encoder.colorspace, encoder.color_range = _BT709, _LIMITED
        if aspect := source.video.sample_aspect_ratio:
            encoder.sample_aspect_ratio = aspect
        if name == "libx265" and container in ("mp4", "mov"):
            encoder.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default
        if source.matrix:
            stream.set_display_matrix(source.matrix)
        return stream

    def _add_audio(self, track: Any) -> Any:
        """PyAV refuses to copy a codec that the container identifies only by a WAVE tag.

        That is G.711 in Matroska, or G.726 in MOV. It is stored as PCM, with the same samples.
        """
        try:
            stream = self._file.add_stream_from_template(track, opaque=True)
        except ValueError:
            decoder = track.codec_context
            encoder = "pcm_s16le" if decoder.format.bits <= 16 else "pcm_f32le"
            stream = self._file.add_stream(encoder, decoder.sample_rate, layout=decoder.layout)
            self._transcoded_indices.add(track.index)
        stream.metadata.clear()
        if track.language:
            stream.metadata["language"] = track.language
        return stream


def choose_encoder(container: str, codec: str) -> tuple[str, dict[str, str]]:
    """HEVC stays HEVC, WebM takes VP9, and all else becomes H.264."""
    name = "libx264"
    if container == "webm":
        name = "libvpx-vp9"
    elif codec == "hevc" and container in ("mp4", "mov", "matroska", "mpegts"):
        name = "libx265"
    # AVI has no times of display, so frames must be stored in their order.
    return name, _ENCODERS[name] | ({"bf": "0"} if container == "avi" else {})


def _get_muxer_options(audio_streams: list[Any]) -> dict[str, str]:
    """A plain transport stream would hold a camcorder's PCM as data that no player takes."""
    names = [track.codec_context.name for track in audio_streams]
    return {"mpegts_m2ts_mode": "1"} if "pcm_bluray" in names else {}


def _choose_pixel_format(frame: Any, codec: Any) -> str:
    """The frame's own, if the encoder takes it. Halved colour planes need even sides."""
    if frame.width % 2 or frame.height % 2:
        return "yuv444p"
    name = str(frame.format.name)
    is_taken = name in [each.name for each in codec.video_formats]
    return name if is_taken and name.startswith(("yuv4", "yuvj")) else "yuv420p"


def _select_location_tags(tags: dict[str, str]) -> dict[str, str]:
    tags = {"location": tags.get(_APPLE_LOCATION, "")} | {k.lower(): v for k, v in tags.items()}
    return {name: tags[name] for name in _LOCATION_TAGS if tags.get(name)}


def _build_transparency_error() -> VideoError:
    return VideoError("the video's transparency cannot be kept, and what it hides would show")
