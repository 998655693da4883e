"""Decides when the database's files are rewritten after an erasure."""

import time

from sqlalchemy import Connection

from ..db.timestamps import DAY_SECONDS
from ..delivery import backlog
from . import erasure_log
from .retention import get_stored_bytes

_MAX_IMMEDIATE_REWRITE_BYTES = 200_000_000
_NIGHT_HOUR = 3


def is_rewrite_due(db: Connection, now: float) -> bool:
    """A rewrite blocks all writes, so that of a large database waits for `_NIGHT_HOUR`."""
    is_small = get_stored_bytes(db) + backlog.get_backlog_bytes(db) <= _MAX_IMMEDIATE_REWRITE_BYTES
    is_overdue = erasure_log.get_latest_erasure_time(db) < now - DAY_SECONDS
    return is_small or time.localtime(now).tm_hour == _NIGHT_HOUR or is_overdue
