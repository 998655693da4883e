"""Stores the journals that no stream supervisor owns any longer."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..db.errors import NotFoundError
from ..domain.site import Site
from ..logs import log
from .journal import SUFFIX, Journal
from .journal_replay import StateConflictError, replay_journal
from .reconciliation import reconcile_journal

# Time for the camera's new owner to store `appeared` for the vehicles that are still in view.
_RECONCILE_DELAY_SECONDS = 10.0


class OrphanedJournals:
    """The journals of streams that this replica no longer pulls, or pulled before a restart."""

    def __init__(self, site: Site, directory: Path) -> None:
        self.directory, self._site = directory, site
        self._journals: list[Journal] = []
        self._unreadable_paths: set[Path] = set()
        self._replay_lock = threading.Lock()

    def adopt_journal(self, journal: Journal) -> None:
        journal.flush_to_file()
        self._journals.append(journal)

    def replay_all(self, camera: str | None = None, is_immediate: bool = False) -> None:
        """Those of `camera`, or of all cameras. Raises `StorageError`."""
        with self._replay_lock:
            self._journals.extend(self._open_orphaned_files())
            for journal in sorted(self._journals, key=lambda each: each.timestamp):
                journal.flush_to_file()
                is_selected = camera in (None, journal.camera)
                if is_selected and self._replay_or_reconcile(journal, is_immediate):
                    for number, _ in journal.iterate_checkpoints():
                        journal.remove_checkpoint(number)
                    self._journals.remove(journal)

    def close(self) -> None:
        for journal in self._journals:
            if count := sum(len(checkpoint.events) for checkpoint in journal.get_buffered()):
                log(logging.ERROR, "events were not stored", camera=journal.camera, count=count)
            journal.close()

    def _open_orphaned_files(self) -> Iterator[Journal]:
        paths = []
        with self._log_read_error(self.directory):  # `glob` would hide it
            paths = [path for path in self.directory.iterdir() if path.name.endswith(SUFFIX)]
        for path in paths:
            with self._log_read_error(path):
                if journal := Journal.open_orphaned(path):
                    yield journal

    @contextmanager
    def _log_read_error(self, path: Path) -> Iterator[None]:
        """Once for each path, since it is tried every second."""
        try:
            yield
        except FileNotFoundError, NotADirectoryError:  # no directory, or just deleted
            pass
        except OSError as error:
            if path not in self._unreadable_paths and self._site.database.exists:
                self._unreadable_paths.add(path)
                log(
                    logging.ERROR,
                    "cannot read unstored events",
                    path=str(path),
                    reason=error.strerror,
                )

    def _replay_or_reconcile(self, journal: Journal, is_immediate: bool) -> bool:
        """Returns False if `journal` must be tried again later."""
        with suppress(NotFoundError):  # its camera was removed
            try:
                replay_journal(self._site, journal)
            except StateConflictError:
                age_seconds = abs(self._site.get_timestamp() - journal.timestamp)
                if age_seconds < _RECONCILE_DELAY_SECONDS and not is_immediate:
                    return False
                reconcile_journal(self._site, journal)
        return True
