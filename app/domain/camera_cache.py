"""Caches the ids of the registered cameras, for use during a database outage."""

import threading

from ..db.database import Database
from ..db.errors import StorageError
from .cameras import get_camera_ids


class CameraCache:
    """Thread-safe.

    Attributes:
        failure: The error of the last `refresh`, if it failed.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self.failure: StorageError | None = None
        self._ids: set[str] | None = None
        self._lock = threading.Lock()

    @property
    def is_loaded(self) -> bool:
        """Whether the database has been read since the service started."""
        return self._ids is not None

    def is_unregistered(self, camera_id: str) -> bool:
        """False until `is_loaded`."""
        return self._ids is not None and camera_id not in self._ids

    def refresh(self) -> None:
        """Raises `StorageError`."""
        with self._lock:
            try:
                with self._database.read_transaction() as db:
                    self._ids, self.failure = set(get_camera_ids(db)), None
            except StorageError as error:
                self.failure = error
                raise

    def add(self, camera_id: str) -> None:
        """Call it after storing the camera, which also shows that the database is available."""
        with self._lock:
            self.failure = None
            if self._ids is not None:
                self._ids.add(camera_id)
