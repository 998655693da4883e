"""Opens and migrates the database on first use, and provides its transactions."""

import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Engine, StaticPool, create_engine, exc, func, select

from plate_locator.paths import path_exists

from ..logs import log
from ..metrics import Metrics
from ..settings import Settings
from . import engines
from .errors import DiskFullError, StorageError
from .schema import metadata, totals
from .write_lock import WriteLock

FILE_NAME = "site.db"
_MIGRATION_LOCK_ID = 0x706C6174  # any number, so long as every replica uses it
_RESERVE_BYTES, _RESERVE_FRACTION = 64_000_000, 0.2  # the smaller of the two applies
_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its context in globals
_EMPTY_DATABASE_LOCK = threading.Lock()
_PROGRAMMING_ERRORS = exc.IntegrityError, exc.DataError  # not reported as an outage


class Database:
    """SQLite in the data directory, or PostgreSQL. Thread-safe.

    Every method raises `StorageError` if the database is unavailable, and reconnects on the next
    call.
    """

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._url = settings.database_url
        self.path = None if self._url else settings.data_directory / FILE_NAME
        self._is_data_set = settings.data is not None
        self.failure: StorageError | None = None
        """The error of the last write transaction, if it failed."""
        self._durable_write_failed = False
        self._engine: Engine | None = None
        self._open_lock = threading.Lock()
        self._write_lock = WriteLock(self.path.parent) if self.path else None
        metrics.storage_failing.set_function(lambda: self.failure is not None)

    @property
    def exists(self) -> bool:
        """False only if no database has been created. An inaccessible one fails on use."""
        try:
            return self.path is None or self._engine is not None or path_exists(self.path)
        except OSError:
            # The default data directory may be inside a home directory that this user cannot enter,
            # and so has never written to. The service must still detect plates then.
            return self._is_data_set or bool(self.path and os.path.lexists(self.path.parent))

    @contextmanager
    def read_transaction(self) -> Iterator[Connection]:
        """A database that does not exist reads as an empty one, and is not created."""
        if self.exists:
            with self._translate_errors(), self._get_engine().connect() as db:
                yield db
        else:
            with _EMPTY_DATABASE_LOCK, _get_empty_engine().connect() as db:
                yield db

    @contextmanager
    def write_transaction(self, durable: bool = True) -> Iterator[Connection]:
        """A transaction that commits if the block raises no exception. Not reentrant.

        Args:
            durable: False skips the fsync, for bookkeeping that a power cut may safely roll back.
        """
        callbacks: list[Callable[[], None]] = []
        try:
            with self._translate_errors():
                engine = self._get_engine()  # first, as migration takes the write lock
                with self.hold_write_lock(), engine.connect() as db, db.begin():
                    db.info["after_commit"] = callbacks
                    engines.begin_transaction(db, durable)
                    yield db
        except StorageError as error:
            if str(error) != str(self.failure):
                log(logging.ERROR, "nothing can be stored", reason=str(error))
            self.failure = error
            self._durable_write_failed |= durable
            raise
        # A non-durable transaction may write nothing, so its success does not show that the disk
        # has free space again.
        if self.failure and (durable or not self._durable_write_failed):
            self.failure, self._durable_write_failed = None, False
            log(logging.INFO, "the database is writable again")
        for callback in callbacks:
            callback()

    @contextmanager
    def hold_write_lock(self) -> Iterator[None]:
        """Exclude SQLite's other writers, in any process. Required for commits and checkpoints."""
        with self._write_lock.hold() if self._write_lock else nullcontext():
            yield

    def check_disk_space(self) -> None:
        """Raises `DiskFullError` if free space is below the reserve. Call it before adding events.

        SQLite needs free space even to delete rows, so filling the disk would stop retention and
        delivery permanently.
        """
        if self.path and not has_disk_space(self.path.parent):
            raise DiskFullError

    @contextmanager
    def connect_autocommit(self) -> Iterator[Connection]:
        """For statements such as VACUUM. Those that write need `hold_write_lock`."""
        with self.read_transaction() as db:
            yield db if self.path else db.execution_options(isolation_level="AUTOCOMMIT")

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except _PROGRAMMING_ERRORS:
            raise
        except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error) as error:
            raise engines.to_storage_error(error) from None

    def _get_engine(self) -> Engine:
        with self._open_lock:
            if self._engine is None:
                engine = self._create_engine()
                with self.hold_write_lock():
                    self._engine = _migrate_schema(engine)
            return self._engine

    def _create_engine(self) -> Engine:
        if self._url:
            return engines.create_postgresql_engine(self._url.get_secret_value())
        assert self.path
        try:
            return engines.create_sqlite_engine(self.path)
        except OSError as error:
            raise engines.to_storage_error(error) from None


def has_disk_space(directory: Path, required_bytes: int = 0, reserve_fraction: float = 1) -> bool:
    """Whether writing `required_bytes` would leave `reserve_fraction` of the reserve free."""
    total, _, free = shutil.disk_usage(directory)
    return free - required_bytes >= reserve_fraction * min(
        _RESERVE_BYTES, _RESERVE_FRACTION * total
    )


def run_after_commit(db: Connection, callback: Callable[[], None]) -> None:
    """Call `callback` once the `Database.write_transaction` of `db` has committed."""
    db.info["after_commit"].append(callback)


def lock_site_tables(db: Connection) -> None:
    """Take the exclusive lock on events, visits and lists until the transaction ends.

    To avoid deadlock, lock in this order: cameras' rows, this, the outbox's queues.
    """
    db.execute(select(totals.c.id).with_for_update())


def _migrate_schema(engine: Engine) -> Engine:
    config = Config()
    directory = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(directory).replace("%", "%%"))
    try:
        with _ALEMBIC_LOCK, engine.begin() as db:
            engines.begin_transaction(db, durable=True)
            if db.dialect.name == "postgresql":
                db.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK_ID)))
            config.attributes["connection"] = db
            command.upgrade(config, "head")
    except CommandError:
        raise StorageError("the database is from a newer release: upgrade this one") from None
    finally:
        engine.dispose()  # it reconnects on its next use
    return engine


@cache
def _get_empty_engine() -> Engine:
    options = {"check_same_thread": False}
    engine = create_engine("sqlite://", poolclass=StaticPool, connect_args=options)
    metadata.create_all(engine)
    return engine
