"""Removes deleted data from the database's files.

An erasure increments `totals.unwiped_erasures` in its own transaction, and only a finished rewrite
decrements it. So a crash, a backup or a full disk delays the rewrite, but does not cancel it.
"""

import sqlite3
import threading
import time

from sqlalchemy import Connection, case, select, text, update

from .database import Database, has_disk_space
from .engines import LOCK_TIMEOUT_SECONDS
from .errors import DiskFullError, StorageError
from .schema import metadata, totals

_VACUUM_BATCH_PAGES = 256
_MAX_ATTEMPTS = 40  # of 50 ms each, for other requests' short reads to end
_REWRITE_LOCK = threading.Lock()
# For another user's session only these columns are visible: its `xact_start` is null. A session
# without a user is autovacuum, and one without a database belongs to a standby.
_OLDER_TRANSACTIONS = text("""
    SELECT count(*) FROM pg_stat_activity
    WHERE usesysid IS NOT NULL AND coalesce(datname, current_database()) = current_database()
    AND greatest(age(backend_xid), age(backend_xmin)) > age(CAST(:began AS xid))
""")


def vacuum_incrementally(database: Database) -> bool:
    """Release SQLite's free pages, and truncate its WAL, which still holds deleted data.

    Returns False if a reader, such as a backup, prevents the truncation.
    """
    if database.path is None or not database.exists:
        return True
    with database.connect_autocommit() as db:
        connection = db.connection.driver_connection
        assert isinstance(connection, sqlite3.Connection)
        # Read only once, since it never falls if another tool rebuilt the file without
        # `auto_vacuum`.
        (free_page_count,) = connection.execute("PRAGMA freelist_count").fetchone()
        for _ in range((free_page_count - 1) // _VACUUM_BATCH_PAGES):
            with database.hold_write_lock():
                connection.executescript(f"PRAGMA incremental_vacuum({_VACUUM_BATCH_PAGES})")
        with database.hold_write_lock():
            connection.execute("PRAGMA busy_timeout = 50")  # writers are blocked meanwhile
            try:
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                connection.execute(f"PRAGMA busy_timeout = {LOCK_TIMEOUT_SECONDS * 1000}")


def request_rewrite(db: Connection) -> None:
    db.execute(update(totals).values(unwiped_erasures=totals.c.unwiped_erasures + 1))


def rewrite_if_requested(database: Database) -> None:
    """Rebuild the tables from their live rows. Raises `StorageError` if that is not possible.

    PostgreSQL leaves deleted rows in place. SQLite zeroes them, but not the copies that rebalancing
    leaves in a page's unused space.
    """
    pending_column = totals.c.unwiped_erasures
    with _REWRITE_LOCK:
        with database.read_transaction() as db:
            if not (request_count := db.scalar(select(pending_column))):
                return
        with database.connect_autocommit() as db:
            try:
                _rewrite_sqlite(database, db) if database.path else _rewrite_postgresql(db)
            finally:
                db.invalidate()  # its settings were changed
        with database.write_transaction() as db:
            remaining_count = case(
                (pending_column > request_count, pending_column - request_count), else_=0
            )
            db.execute(update(totals).values(unwiped_erasures=remaining_count))
        _vacuum_or_raise(database)


def _vacuum_or_raise(database: Database) -> None:
    if not any(vacuum_incrementally(database) for _ in range(_MAX_ATTEMPTS)):
        raise _create_in_use_error()


def _rewrite_sqlite(database: Database, db: Connection) -> None:
    assert database.path
    _vacuum_or_raise(database)  # or the WAL keeps the old pages beside the new ones
    directory = database.path.parent
    if not has_disk_space(directory, 2 * database.path.stat().st_size):  # a copy, and the WAL
        raise DiskFullError
    # The system's temporary directory may be small, shared or read-only. This pragma is
    # process-wide, and is safe to change only because other connections use `temp_store = MEMORY`.
    quoted_path = str(directory.absolute()).replace("'", "''")
    db.exec_driver_sql(f"PRAGMA temp_store_directory = '{quoted_path}'")
    db.exec_driver_sql("PRAGMA temp_store = FILE")
    with database.hold_write_lock():
        db.exec_driver_sql("VACUUM")


def _rewrite_postgresql(db: Connection) -> None:
    parameters = {"began": db.scalar(text("SELECT CAST(txid_current() % 4294967296 AS text)"))}
    for _ in range(_MAX_ATTEMPTS):
        if not db.scalar(_OLDER_TRANSACTIONS, parameters):  # VACUUM keeps rows visible to them
            break
        time.sleep(0.05)
    else:
        raise _create_in_use_error()
    db.exec_driver_sql("SET lock_timeout = '1s'")  # other sessions block behind it
    db.exec_driver_sql(f"VACUUM FULL {', '.join(metadata.tables)}")


def _create_in_use_error() -> StorageError:
    return StorageError("another program, such as a backup, is reading the database")
