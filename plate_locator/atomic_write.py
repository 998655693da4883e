"""Atomic file writes: write to a temporary name, then rename."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def reserve_temporary_path(path: Path, suffix: str = ".part") -> Iterator[Path]:
    """An unused name in the directory of `path`. A file that still has it at the end is removed."""
    hidden = path.with_name(f".{uuid.uuid4().hex}{suffix}")
    try:
        yield hidden
    finally:
        with suppress(OSError):
            hidden.unlink()


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path that replaces `path` on success. Creates the parent directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with reserve_temporary_path(path) as part:
        yield part
        part.replace(path)
