"""Converts between Unix timestamps and ISO 8601. The suffix `_us` marks microseconds."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator
from sqlalchemy import ColumnElement

Clock = Callable[[], float]
"""Returns the Unix time in seconds."""
DAY_SECONDS = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATE_LENGTH = len("2030-05-01")


def to_microseconds(seconds: float) -> int:
    """Rounded to a millisecond, so that the last three digits can number its events."""
    return round(seconds * 1000) * 1000


def format_timestamp_us(timestamp_us: int) -> str:
    return (_EPOCH + timedelta(microseconds=timestamp_us)).isoformat(timespec="milliseconds")


def format_timestamp(timestamp: float | None) -> str | None:
    return None if timestamp is None else format_timestamp_us(to_microseconds(timestamp))


def match_due(
    due: ColumnElement[float], now: float, max_wait_seconds: float
) -> ColumnElement[bool]:
    """Matches if `due` has passed, or is so far ahead that the clock must have been set back."""
    return (due <= now) | (due > now + 10 * max_wait_seconds)


def parse_start_us(iso_text: str) -> int:
    """A date, or a time without an offset, is in the local time zone."""
    return to_microseconds(datetime.fromisoformat(iso_text).timestamp())


def parse_end_us(iso_text: str) -> int:
    """The midnight that ends a date. For a time, the time itself."""
    day_count = len(iso_text) == _DATE_LENGTH
    return to_microseconds((datetime.fromisoformat(iso_text) + timedelta(day_count)).timestamp())


def _normalize_iso_text(iso_text: str) -> str:
    iso_text = re.sub(r"(:[\d.]+) (\d\d:\d\d)$", r"\1+\2", iso_text.strip())  # + decodes as space
    try:
        value_type = date if len(iso_text) <= _DATE_LENGTH else datetime
        value = value_type.fromisoformat(iso_text)
    except ValueError:
        raise ValueError("write it as 2030-05-01 or 2030-05-01T08:30:00+02:00") from None
    if value.year < 1900:
        raise ValueError("it is before 1900")
    # Databases export 9999-12-31 for "never", and adding a day to that would overflow.
    return min(value.isoformat(), "9999-12-29")


IsoDateOrTime = Annotated[str, AfterValidator(_normalize_iso_text)]
"""A date or a time, in ISO 8601."""
