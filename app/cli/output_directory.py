"""A batch's `--out` directory: each input's output path, and what may be replaced."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from plate_locator.paths import is_regular_file

from .file_checks import (
    OutputError,
    check_inputs_not_overwritten,
    check_not_replaced,
    write_atomically,
)
from .input_discovery import MANIFEST_SUFFIX, Input

_HEIC_AS_JPEG = dict.fromkeys((".heic", ".heif", ".hif"), ".jpg")  # its encoder is under the GPL
WRITTEN_AS = _HEIC_AS_JPEG | {".avif": ".jpg", ".mpo": ".jpg", ".gif": ".png"}
"""For `draw`: the AVIF encoder is slow, and a GIF would lose colours. `redact` keeps these."""
_CROP_NAME = re.compile(r"(.*)-plate[1-9]\d*\.png", re.DOTALL)


class OutputDirectory:
    """Where the outputs of `draw`, `crop` or `redact` go.

    A directory below an input directory may hold originals as well as earlier outputs. To
    distinguish them, a hidden manifest beside it records the digest of every output.
    """

    def __init__(self, directory: Path, input_paths: Sequence[Path], command: str, overwrite: bool):
        self._directory, self._as_crops, self._overwrite = directory, command == "crop", overwrite
        self._written_as = _HEIC_AS_JPEG if command == "redact" else WRITTEN_AS
        self._resolved = Path(os.path.realpath(directory))
        self._manifest = _get_manifest_path(directory, input_paths)
        self._digests: set[str] = set()
        self._old_crops: dict[str, list[Path]] = defaultdict(list)
        if self._manifest:
            with suppress(OSError):
                self._digests = set(self._manifest.read_text("ascii", "replace").split())

    def is_earlier_output(self, path: Path) -> bool:
        """Whether a file is in this directory, and has the content that an earlier run wrote."""
        with suppress(OSError):
            if self._digests and self._resolved in Path(os.path.realpath(path)).parents:
                return is_regular_file(path) and _compute_file_digest(path) in self._digests
        return False

    def plan_targets(self, inputs: Sequence[Input]) -> list[Path]:
        """A path for each input, of which a crop's is a variant.

        Raises:
            OutputError: An output would overwrite an input.
        """
        names = _make_names_unique(inputs, self._as_crops, self._written_as)
        targets = [self._directory / name for name in names]
        at_risk = targets
        if self._as_crops:
            self._find_old_crops({target.parent for target in targets})
            at_risk = [old for target in targets for old in self._old_crops[_get_crops_key(target)]]
        originals = [each.path for each in inputs]
        if self._manifest:  # discovery skips hidden and linked directories, which hold inputs too
            originals += [path for path in at_risk if not self.is_earlier_output(path)]
        check_inputs_not_overwritten(originals, at_risk)
        return targets

    def save_outputs(self, target: Path, files: Sequence[bytes], written: list[str]) -> None:
        """Writes one input's outputs, adding each to `written`, and removes its surplus crops."""
        paths, stale = [target], []
        if self._as_crops:
            paths = [target.with_name(f"{target.stem}-plate{n + 1}.png") for n in range(len(files))]
            old = self._old_crops[_get_crops_key(target)]
            stale = [
                path for path in old if path.name.startswith(target.stem) and path not in paths
            ]
        outputs = dict(zip(paths, files, strict=True))
        if not self._overwrite:
            for path in paths + stale:
                check_not_replaced(path, outputs.get(path))
        for path in stale:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise OutputError(f"cannot remove {path}: {error.strerror}") from None
        for path, data in outputs.items():
            write_atomically(path, data, overwrite=True)
            written.append(str(path))
            self._record_digest(hashlib.sha256(data).hexdigest())

    def check_target(self, target: Path) -> None:
        """For a video, before the work on it. Raises `OutputError` if it may not be written."""
        if not self._overwrite:
            check_not_replaced(target, None)

    def commit_file(self, finished: Path, target: Path) -> None:
        """Renames `finished`, which was written beside `target`, to `target`."""
        self.check_target(target)
        try:
            if self._manifest:
                self._record_digest(_compute_file_digest(finished))
            finished.replace(target)
        except OSError as error:
            raise OutputError(f"cannot write {target}: {error.strerror}") from None

    def _find_old_crops(self, directories: set[Path]) -> None:
        for directory in directories:
            with suppress(OSError):  # it may not exist yet
                for path in directory.iterdir():
                    if match := _CROP_NAME.fullmatch(path.name):
                        self._old_crops[str(directory / match[1]).casefold()].append(path)

    def _record_digest(self, digest: str) -> None:
        if self._manifest and digest not in self._digests:
            # An output that is not recorded counts as an original, so it is never overwritten.
            with suppress(OSError), self._manifest.open("a", encoding="ascii") as file:
                print(digest, file=file)


def _get_manifest_path(directory: Path, input_paths: Sequence[Path]) -> Path | None:
    """Beside `directory`, so that it is not published. None unless it is below an input."""
    for normalise in (os.path.realpath, os.path.abspath):
        path = Path(normalise(directory))
        if not set(path.parents).isdisjoint(Path(normalise(each)) for each in input_paths):
            return path.with_name(f".{path.name}{MANIFEST_SUFFIX}")
    return None


def _compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_crops_key(target: Path) -> str:
    """Some file systems ignore case, so a crop may land on a file that is spelt otherwise."""
    return str(target.parent / target.stem).casefold()


def _make_names_unique(
    inputs: Sequence[Input], as_crops: bool, written_as: dict[str, str]
) -> list[Path]:
    """Each input's own name, with -2, -3... added if that is taken."""

    def get_key(path: Path) -> str:  # some file systems ignore case
        return _get_crops_key(path) if as_crops else str(path).casefold()

    original_names = [
        each.name if not each.problem and each.name.name else Path("-") for each in inputs
    ]
    names = [
        name.with_suffix(written_as.get(name.suffix.lower(), name.suffix))
        for name in original_names
    ]
    reserved = {get_key(name) for name in names}
    uses: dict[str, int] = {}
    # An image that keeps its format gets its name first: car.jpg before car.heic.
    for index in sorted(range(len(names)), key=lambda index: names[index] != original_names[index]):
        name = names[index]
        if get_key(name) in uses:
            while get_key(names[index]) in reserved:
                uses[get_key(name)] += 1
                names[index] = name.with_stem(f"{name.stem}-{uses[get_key(name)]}")
            reserved.add(get_key(names[index]))
        uses.setdefault(get_key(name), 1)
    return names
