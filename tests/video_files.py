"""Writes and reads video files, for tests and benchmarks."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from plate_locator.extras import import_extra
from plate_locator.imaging.arrays import Pixels

FPS = 30


def write_video(path: Path, frames: Iterable[Pixels], size_wh: tuple[int, int]) -> None:
    av = import_extra("av", extra="video")
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", FPS, {"preset": "superfast", "crf": "20"})
        stream.codec_context.width, stream.codec_context.height = size_wh
        for pixels in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        file.mux(stream.encode())


def read_video(path: Path) -> Iterator[Any]:
    with import_extra("av", extra="video").open(str(path)) as file:
        yield from (frame.to_ndarray(format="bgr24") for frame in file.decode(video=0))
