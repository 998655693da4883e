"""Plate keys, and the suffix index (the table `endings`) that finds them by substring."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, bindparam, delete, select, union

from plate_locator.reading.alphabet import fold, normalise

from .engines import build_upsert
from .schema import endings, events, visits

_LAST_CHARACTER = "\U0010ffff"


def normalize_plate_key(text: str) -> str:
    """The form in which texts are compared: upper case, no separators, 0 for O and 1 for I."""
    return fold(normalise(text))


def match_substring(substring: str) -> ColumnElement[bool]:
    """Matches the rows of `endings` whose key contains `substring`, which must be normalized."""
    return (endings.c.ending >= substring) & (endings.c.ending < substring + _LAST_CHARACTER)


def build_suffix_rows(keys: Collection[str]) -> list[dict[str, str]]:
    return [{"ending": key[start:], "key": key} for key in keys for start in range(len(key))]


def index_key(db: Connection, key: str) -> None:
    db.execute(build_upsert(db, endings).on_conflict_do_nothing(), build_suffix_rows([key]))


def delete_unused_keys(db: Connection, keys: Collection[str | None]) -> None:
    """Delete from the suffix index those of `keys` that no event or visit has."""
    candidates = {key for key in keys if key}
    used = union(
        *(select(table.c.key).where(table.c.key.in_(candidates)) for table in (events, visits))
    )
    if unused := candidates - set(db.scalars(used)):
        conditions = (column == bindparam(column.name) for column in endings.c)
        db.execute(delete(endings).where(*conditions), build_suffix_rows(unused))
