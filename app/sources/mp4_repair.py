"""Repairs MP4 files: FFmpeg stops at a fragment whose index is damaged, and loses later ones."""

import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from plate_locator.video.mp4 import find_damaged_fragments, is_mp4

from .frames import SourceError


@contextmanager
def repair_mp4(path: Path) -> Iterator[Path]:
    """`path`, or for an MP4 file with damaged fragments, a temporary copy that skips those.

    Raises:
        SourceError: The file cannot be read, or there is no disk space for the copy.
    """
    with ExitStack() as stack:
        try:
            with path.open("rb") as file:
                spans = list(find_damaged_fragments(file)) if is_mp4(file.read(8)) else []
            if spans:
                directory = stack.enter_context(tempfile.TemporaryDirectory())
                path = shutil.copyfile(path, Path(directory, "repaired.mp4"))
                with path.open("r+b") as copy:
                    for start, end in spans:
                        copy.seek(start)
                        copy.write(struct.pack(">I4sQ", 1, b"free", end - start))
        except OSError as error:
            raise SourceError(f"cannot read or repair the video: {error.strerror}") from None
        yield path
