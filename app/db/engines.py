"""Engine setup and SQL constructs that differ between SQLite and PostgreSQL."""

import errno
import sqlite3
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from plate_locator.paths import path_exists

from ..net.urls import escape_credentials
from .errors import DiskFullError, StorageError

LOCK_TIMEOUT_SECONDS = 10
"""For a lock, or for a connection from the pool."""
_ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,  # parameters hold plates and passwords, and errors are logged
    "pool_size": 8,
    "pool_timeout": LOCK_TIMEOUT_SECONDS,
}
_PRAGMAS = (
    "journal_size_limit = 16000000",
    "secure_delete = ON",
    "foreign_keys = ON",
    "temp_store = MEMORY",
)
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "10",
    "client_encoding": "utf8",
}
_POSTGRESQL_DISK_FULL = "53100"


def create_sqlite_engine(path: Path) -> Engine:
    """Creates the file and its directory, owner-only. SQLite's -wal and -shm copy the mode."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path_exists(path):
        path.touch(0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None},  # we issue BEGIN
        **_ENGINE_OPTIONS,
    )

    @event.listens_for(engine, "connect")
    def configure_connection(connection: sqlite3.Connection, _: object) -> None:
        if not connection.execute("PRAGMA page_count").fetchone()[0]:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # ignored once a table exists
        _enable_write_ahead_log(connection)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _enable_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite's busy timeout does not cover this lock, which concurrent starts contend for."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def create_postgresql_engine(url: str) -> Engine:
    address = make_url(escape_credentials(url)).set(drivername="postgresql+psycopg")
    address = address.set(query={**_POSTGRESQL_DEFAULTS, **address.query})
    # A prepared statement's generic plan ignores how selective a camera or a text is.
    engine = create_engine(
        address, pool_pre_ping=True, connect_args={"prepare_threshold": None}, **_ENGINE_OPTIONS
    )

    @event.listens_for(engine, "connect")
    def configure_connection(connection: Any, _: object) -> None:
        # A replica that freezes in a transaction must not keep its locks.
        connection.execute(f"SET idle_in_transaction_session_timeout = '{LOCK_TIMEOUT_SECONDS}s'")
        connection.execute(f"SET lock_timeout = '{2 * LOCK_TIMEOUT_SECONDS}s'")
        connection.commit()

    return engine


def begin_transaction(db: Connection, durable: bool) -> None:
    """Start a write transaction. Only a `durable` one waits for fsync when it commits."""
    if db.dialect.name == "sqlite":
        db.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        db.exec_driver_sql("BEGIN IMMEDIATE")
    elif not durable:
        db.exec_driver_sql("SET LOCAL synchronous_commit = off")


def build_upsert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def build_in_clause(
    column: ColumnElement[Any], values: Collection[str | None]
) -> ColumnElement[bool]:
    """`column.in_(values)` without the limit of about 32,000 parameters in a statement.

    `values` are inlined in the statement, which an error may quote, so they must not be plate
    texts.
    """
    return column.in_(bindparam(None, list(filter(None, values)), Text, literal_execute=True))


def fetch_rows_as_json(db: Connection, query: Select[Any]) -> str:
    """The rows as a JSON array of objects. The database is several times as fast as Python."""
    rows = query.subquery()
    if db.dialect.name == "sqlite":
        pairs = (each for column in rows.c for each in (column.name, column))
        array = func.json_group_array(func.json_object(*pairs))
    else:
        array = func.array_to_json(func.array_agg(rows.table_valued()))
    return db.scalar(select(cast(array, Text)).select_from(rows)) or "[]"


def to_storage_error(error: Exception) -> StorageError:
    """Translate `error`, leaving out its SQL statement and parameters."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    if (
        getattr(cause, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
        or getattr(cause, "sqlstate", None) == _POSTGRESQL_DISK_FULL
        or getattr(cause, "errno", None) == errno.ENOSPC
    ):
        return DiskFullError()
    if isinstance(cause, OSError):
        return StorageError(
            f"the data directory cannot be used ({cause.strerror}): set PLATE_LOCATOR_DATA to a "
            "writable directory"
        )
    reason = str(cause).partition("\n")[0]
    return StorageError(f"the database cannot be used: {reason}")
