"""Finds the images among files and directories, and records why any other file is skipped."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from plate_locator.imaging.formats import (
    FORMAT_NAMES,
    SIGNATURE_BYTES,
    SUFFIXES,
    has_image_signature,
)
from plate_locator.paths import is_regular_file
from plate_locator.redaction.video.writer import CONTAINERS

from .console import printable

MANIFEST_SUFFIX = ".plate-locator"
"""Of the hidden file that lists the outputs written to a directory among the inputs."""
_RAW = ".3fr .arw .cr2 .cr3 .crw .dng .gpr .iiq .nef .nrw .orf .pef .raf .raw .rw2 .srw .x3f"
_OTHER_IMAGES = ".exr .hdr .insp .j2k .jp2 .jxl .jxr .pbm .pcx .pgm .pnm .ppm .psd .qoi .tga"
_OTHER_VIDEOS = ".264 .265 .360 .asf .dav .dv .h264 .h265 .hevc .insv .mjpeg .mxf .ogv .vob .wmv"
_MAX_LISTED = 100


class SkipReason(Enum):
    """Why a directory's entry was skipped."""

    UNSUPPORTED = "a picture in a format that does not open; export it as JPEG"
    UNSUPPORTED_VIDEO = "a video in a format that cannot be redacted; export it as MP4"
    VIDEO = "a video"
    NOT_AN_IMAGE = "not a picture"
    UNREADABLE = "cannot be read; check its permissions"
    HIDDEN = "hidden"
    LINK = "a link to a folder"
    EARLIER_OUTPUT = "written by an earlier run"


_REASON_BY_SUFFIX = dict.fromkeys(f"{_RAW} {_OTHER_IMAGES}".split(), SkipReason.UNSUPPORTED)
_REASON_BY_SUFFIX |= dict.fromkeys(_OTHER_VIDEOS.split(), SkipReason.UNSUPPORTED_VIDEO)
_REASON_BY_SUFFIX |= dict.fromkeys(CONTAINERS, SkipReason.VIDEO)
_ALWAYS_LISTED = (SkipReason.UNSUPPORTED, SkipReason.UNSUPPORTED_VIDEO, SkipReason.VIDEO)


@dataclass(frozen=True)
class Input:
    path: Path
    name: Path
    """Its path relative to the directory that was given, or else its file name."""
    problem: str = ""
    """Why a directory gave no images."""

    @property
    def is_video(self) -> bool:
        return not self.problem and self.path.suffix.lower() in CONTAINERS


@dataclass(frozen=True)
class DiscoveredInputs:
    inputs: list[Input]
    skipped: dict[SkipReason, list[Path]]

    def describe_skipped(self) -> Iterator[str]:
        """Lists every image and video. Other files are listed up to `_MAX_LISTED`."""
        for reason in SkipReason:
            paths = self.skipped.get(reason, [])
            listed = paths if reason in _ALWAYS_LISTED else paths[:_MAX_LISTED]
            yield from (f"passed over {printable(path)}: {reason.value}" for path in listed)
            if len(paths) > len(listed):
                yield f"passed over {len(paths) - len(listed)} more: {reason.value}"


def find_images(
    paths: Sequence[Path],
    is_earlier_output: Callable[[Path], bool] = lambda _: False,
    include_videos: bool = False,
) -> DiscoveredInputs:
    """Files as given, and the images below each directory in name order."""

    def get_skip_reason(path: Path) -> SkipReason | None:
        reason = _classify_path(path)
        if reason and not (include_videos and reason is SkipReason.VIDEO):
            return reason
        return SkipReason.EARLIER_OUTPUT if is_earlier_output(path) else None

    discovered = DiscoveredInputs([], {})
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - if inaccessible, reading it gives the cause
            discovered.inputs.append(Input(path, Path(path.name)))
            continue
        count = len(discovered.inputs)
        _scan_directory(path, Path(), get_skip_reason, discovered)
        if len(discovered.inputs) == count:
            discovered.inputs.append(Input(path, path, f"the folder holds no {FORMAT_NAMES} file"))
    return discovered


def _scan_directory(
    root: Path,
    subdirectory: Path,
    get_skip_reason: Callable[[Path], SkipReason | None],
    discovered: DiscoveredInputs,
) -> None:
    try:
        with os.scandir(root / subdirectory) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError as error:
        discovered.inputs.append(
            Input(root / subdirectory, subdirectory, f"cannot read the folder: {error.strerror}")
        )
        return
    for entry in entries:
        name = subdirectory / entry.name
        if entry.name.startswith(".") and entry.name.endswith(MANIFEST_SUFFIX):
            continue
        if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
            _scan_directory(root, name, get_skip_reason, discovered)
        elif reason := get_skip_reason(root / name):
            discovered.skipped.setdefault(reason, []).append(root / name)
        else:
            discovered.inputs.append(Input(root / name, name))


def _classify_path(path: Path) -> SkipReason | None:
    suffix = path.suffix.lower()
    if path.name.startswith("."):  # such as macOS's "._" resource files
        return SkipReason.HIDDEN
    if os.path.isdir(path):  # noqa: PTH112
        return SkipReason.LINK
    if suffix in _REASON_BY_SUFFIX:  # by name, since raw files start like a TIFF
        return _REASON_BY_SUFFIX[suffix]
    try:
        return None if suffix in SUFFIXES or _has_image_signature(path) else SkipReason.NOT_AN_IMAGE
    except OSError:
        return SkipReason.UNREADABLE


def _has_image_signature(path: Path) -> bool:
    if not is_regular_file(path):  # opening a named pipe would wait for ever
        return False
    with path.open("rb") as file:
        return has_image_signature(file.read(SIGNATURE_BYTES))
