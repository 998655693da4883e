"""A stream's checkpoints that are not yet in the database: in memory, and then in a file.

The file has a line of JSON for each checkpoint. Its owner keeps it locked, so one that can be
locked is orphaned, and any replica that shares the directory may replay it.
"""

import fcntl
import logging
import os
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from plate_locator.tracking.state import State

from ..db.database import has_disk_space
from ..domain.camera_state import (
    CameraState,
    JournalPosition,
    get_journal_position,
    get_tracker_json,
)
from ..domain.checkpoints import Checkpoint
from ..domain.erasure_log import compute_fingerprint
from ..logs import log

SUFFIX = ".jsonl"
_MAX_BUFFERED_BYTES = 50_000_000


class Origin(BaseModel):
    """The stored tracker state that the journal's checkpoints continue from."""

    mark: JournalPosition
    prefix: str
    vehicles: int
    """Its last vehicle number. Vehicles up to it have the same ids on every replica."""

    @classmethod
    def from_state(cls, state: CameraState | None) -> Self:
        tracker_json = get_tracker_json(state)
        vehicles = State.from_json(tracker_json).vehicles if tracker_json else 0
        return cls(
            mark=get_journal_position(state),
            prefix=state["prefix"] if state else "",
            vehicles=vehicles,
        )


class _Line(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    camera: str
    origin: Origin
    step: int
    progress: Checkpoint


class Journal:
    """Thread-safe.

    Args:
        max_bytes: The limit of its file. Checkpoints that do not fit stay in memory.

    Attributes:
        timestamp: Of its last checkpoint.
    """

    def __init__(self, path: Path, camera: str, origin: Origin, max_bytes: int = 0) -> None:
        self.name, self.camera, self.origin, self.timestamp = path.stem, camera, origin, 0.0
        self._path, self._max_bytes = path, max_bytes
        self._file: BinaryIO | None = None
        self._file_spans: dict[int, tuple[int, int]] = {}  # each checkpoint's offset and length
        self._buffered: dict[int, tuple[float, Checkpoint]] = {}  # with the time it was added
        # By a text's fingerprint: the vehicles that were read as it, and when each first was.
        self._read_times = defaultdict[int, dict[int, float]](dict)
        self._last_number, self._is_failing = 0, False
        self._lock = threading.Lock()

    @classmethod
    def create(cls, directory: Path, camera: str, origin: Origin, max_bytes: int) -> Self:
        return cls(directory / f"{secrets.token_hex(6)}{SUFFIX}", camera, origin, max_bytes)

    @classmethod
    def open_orphaned(cls, path: Path) -> Self | None:
        """None if a running process has it locked. A line that a crash truncated is skipped."""
        file, journal, offset = path.open("rb"), None, 0
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_deleted = not os.fstat(file.fileno()).st_nlink  # by its owner, since it was opened
            for line_bytes in () if is_deleted else file:
                with suppress(ValidationError):
                    line = _Line.model_validate_json(line_bytes)
                    journal = journal or cls(path, line.camera, line.origin)
                    journal.origin, journal.timestamp = line.origin, line.progress.seconds
                    journal._file, journal._file_spans[line.step] = file, (offset, len(line_bytes))
                    journal._index_texts(line.progress)
                offset += len(line_bytes)
            if offset and not journal:
                path.unlink(missing_ok=True)
        if not journal:
            file.close()
        return journal

    @property
    def is_full(self) -> bool:
        return sum(map(_estimate_size, self.get_buffered())) > _MAX_BUFFERED_BYTES

    def get_buffered(self) -> list[Checkpoint]:
        """The checkpoints that are only in memory."""
        with self._lock:
            return [checkpoint for _, checkpoint in self._buffered.values()]

    def add(self, checkpoint: Checkpoint) -> None:
        with self._lock:
            self._last_number, self.timestamp = self._last_number + 1, checkpoint.seconds
            self._buffered[self._last_number] = time.monotonic(), checkpoint
            self._index_texts(checkpoint)

    def find_erased_vehicles(self, erasures: Mapping[int, float]) -> set[int]:
        """The vehicles that had been read as a plate by the time of that plate's erasure."""
        with self._lock:
            return {
                vehicle
                for fingerprint, erased_at in erasures.items()
                for vehicle, read_at in self._read_times.get(fingerprint, {}).items()
                if read_at <= erased_at
            }

    def iterate_checkpoints(self) -> Iterator[tuple[int, Checkpoint]]:
        """Each with its sequence number, oldest first. They are read one at a time."""
        with self._lock:
            numbers = [*self._file_spans, *self._buffered]
        for number in numbers:
            if checkpoint := self._read_checkpoint(number):
                yield number, checkpoint

    def remove_checkpoint(self, number: int) -> None:
        """Call it once the checkpoint is stored. The file is deleted with its last one."""
        with self._lock:
            self._buffered.pop(number, None)
            self._file_spans.pop(number, None)
            if not (self._buffered or self._file_spans):
                self._read_times.clear()
            if self._file and not self._file_spans:
                with suppress(OSError):  # replaying it again is idempotent
                    self._path.unlink()
                self._file.close()
                self._file = None

    def flush_to_file(self, min_age_seconds: float = 0) -> None:
        """Move checkpoints that are `min_age_seconds` old to the file, while they fit."""
        with self._lock:
            try:
                for number, (added_at, checkpoint) in list(self._buffered.items()):
                    if time.monotonic() - added_at >= min_age_seconds:
                        self._file_spans[number] = self._write_checkpoint(number, checkpoint)
                        del self._buffered[number]
                        self._is_failing = False
            except OSError as error:
                if not self._is_failing:
                    reason = error.strerror or str(error)
                    log(logging.ERROR, "events wait in memory", camera=self.camera, reason=reason)
                self._is_failing = True

    def close(self) -> None:
        """Unlock the file, so that another process can replay it."""
        with self._lock:
            if self._file:
                self._file.close()
            self._file, self._file_spans = None, {}

    def _index_texts(self, checkpoint: Checkpoint) -> None:
        for event in checkpoint.events:
            if plate_text := event.fields.get("text"):
                read_times = self._read_times[compute_fingerprint(plate_text)]
                read_times.setdefault(event.vehicle, checkpoint.seconds)

    def _read_checkpoint(self, number: int) -> Checkpoint | None:
        with self._lock:
            if self._file and number in self._file_spans:
                offset, length = self._file_spans[number]
                line_bytes = os.pread(self._file.fileno(), length, offset)
                return _Line.model_validate_json(line_bytes).progress
            return self._buffered[number][1] if number in self._buffered else None

    def _write_checkpoint(self, number: int, checkpoint: Checkpoint) -> tuple[int, int]:
        directory = self._path.parent
        for each in (directory.parent, directory):
            each.mkdir(0o700, parents=True, exist_ok=True)
        offset = sum(next(reversed(self._file_spans.values()), ()))
        if offset >= self._max_bytes:
            raise OSError(f"the journal has size={offset}, and max_bytes={self._max_bytes}")
        # The journal may use half of the database's disk reserve. The rest is enough for deleting.
        if not has_disk_space(directory, _estimate_size(checkpoint), reserve_fraction=0.5):
            raise OSError("the data directory's disk is almost full")
        if not self._file:
            self._file = os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")
            fcntl.flock(self._file, fcntl.LOCK_EX)
        line = _Line(camera=self.camera, origin=self.origin, step=number, progress=checkpoint)
        line_bytes = line.model_dump_json().encode() + b"\n"
        if os.pwrite(self._file.fileno(), line_bytes, offset) < len(line_bytes):
            raise OSError("the data directory's disk is full")
        os.fsync(self._file.fileno())
        return offset, len(line_bytes)


def _estimate_size(checkpoint: Checkpoint) -> int:
    return len(checkpoint.saved) + sum(len(a) + len(b) for a, b in checkpoint.pictures.values())
