"""Checks on a command's files, and atomic writes that replace no file by accident."""

from collections.abc import Iterable
from pathlib import Path

from plate_locator import OptionError, PlateLocatorError
from plate_locator.atomic_write import replace_atomically
from plate_locator.paths import is_regular_file, path_exists


class OutputError(PlateLocatorError):
    """An output cannot be written, or would destroy something."""


def require_database_file(path: Path) -> None:
    """Raises `OptionError` unless this user can read a SQLite database at `path`.

    Call it before connecting: closing the file releases this process's SQLite locks on it.
    """
    try:
        path.open("rb").close()
    except FileNotFoundError, NotADirectoryError:
        raise OptionError(f"there is no record at {path}: set PLATE_LOCATOR_DATA") from None
    except OSError as error:
        raise OptionError(
            f"cannot read {path} ({error.strerror}): run this as the service's user"
        ) from None


def check_inputs_not_overwritten(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Raises `OutputError` if an output is an input, through whatever link, mount or spelling."""
    existing = {identity: output for output in outputs if (identity := _get_file_identity(output))}
    for path in inputs if existing else ():
        if output := existing.get(_get_file_identity(path)):
            raise OutputError(f"{output} would overwrite an input: choose another --out")


def _get_file_identity(path: Path) -> tuple[int, ...]:
    """Empty if there is no such file."""
    try:
        status = path.resolve().stat()  # `new/../old` names a file before `new` is made
    except OSError, RuntimeError:  # the second is a loop of links
        return ()
    return status.st_dev, status.st_ino


def check_not_replaced(path: Path, data: bytes | None) -> None:
    """Raises `OutputError` if there is a file at `path` that does not hold `data`."""
    try:
        if path_exists(path) and not (
            data is not None and is_regular_file(path) and path.read_bytes() == data
        ):
            raise OutputError(f"{path} exists already: give --overwrite to replace it")
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: Path, data: bytes, overwrite: bool) -> None:
    """A different file that exists at `path` is an error, unless `overwrite`."""
    if not overwrite:
        check_not_replaced(path, data)
    try:
        with replace_atomically(path) as part:
            part.write_bytes(data)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from None
