"""Lists of known plates, and the matching of a text against them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict

from pydantic import Field, model_validator
from sqlalchemy import Connection, Row, delete, func, insert, select

from plate_locator import OptionError

from ..db.database import lock_site_tables
from ..db.demo_names import match_demo_status
from ..db.engines import build_upsert, fetch_rows_as_json
from ..db.errors import NotFoundError
from ..db.plate_keys import normalize_plate_key
from ..db.schema import entries, lists
from ..db.timestamps import IsoDateOrTime, parse_end_us, parse_start_us
from .fuzzy_matching import is_one_edit_apart, match_fuzzy_candidates
from .validation import InputModel, PlateText

MAX_PLATES = 50_000


class Entry(InputModel):
    """One plate on a list. Both dates count as within its time."""

    text: PlateText
    label: str = Field("", max_length=200, pattern=r"^[^\x00]*$")
    valid_from: IsoDateOrTime | None = None
    valid_until: IsoDateOrTime | None = None

    @model_validator(mode="after")
    def _check_date_order(self) -> Self:
        first, last = self.valid_from, self.valid_until
        if first and last and parse_start_us(first) >= parse_end_us(last):
            raise ValueError("valid_from is after valid_until")
        return self


class PlateList(InputModel):
    name: str = Field("", description="Ignored in a request: the path gives it.")
    forgiving: bool = Field(False, description="Also match a text that is one character off.")
    plates: list[Entry] = Field(max_length=MAX_PLATES, fail_fast=True)


class Summary(TypedDict):
    name: str
    forgiving: bool
    count: int


@dataclass(frozen=True)
class Match:
    list: str
    label: str
    listed_key: str
    forgiven: bool


def find_matches(db: Connection, camera: str, text: str, timestamp_us: int) -> list[Match]:
    """At most one match for each list, sorted by list name. `text` must be confident."""
    key = normalize_plate_key(text)
    listed = select(entries).where(match_demo_status(entries.c.list, camera))
    rows: Sequence[Any] = db.execute(listed.where(entries.c.key == key)).all()
    # A text that is on any list, even with an expired entry, is not a misreading of another plate,
    # so it gets no fuzzy match.
    if not rows:
        forgiving = entries.c.list.in_(select(lists.c.name).where(lists.c.forgiving))
        candidates = db.execute(listed.where(forgiving, match_fuzzy_candidates(entries.c.key, key)))
        rows = [row for row in candidates if is_one_edit_apart(row.key, key)]
    matches: dict[str, Match] = {}
    for row in sorted(rows, key=lambda row: (row.list, row.position)):
        if _is_entry_valid(row, timestamp_us):
            matches.setdefault(row.list, Match(row.list, row.label, row.key, row.key != key))
    return list(matches.values())


def _is_entry_valid(entry: Row[Any], timestamp_us: int) -> bool:
    started = not entry.valid_from or parse_start_us(entry.valid_from) <= timestamp_us
    return started and (not entry.valid_until or timestamp_us < parse_end_us(entry.valid_until))


def get_list_summaries(db: Connection) -> list[Summary]:
    count = select(func.count()).where(entries.c.list == lists.c.name).scalar_subquery()
    rows = db.execute(select(lists.c.name, lists.c.forgiving, count).order_by(lists.c.name))
    return [Summary(name=name, forgiving=forgiving, count=size) for name, forgiving, size in rows]


def _is_forgiving(db: Connection, name: str) -> bool | None:
    """None if there is no such list."""
    return db.scalar(select(lists.c.forgiving).where(lists.c.name == name))


def get_list_json(db: Connection, name: str) -> str:
    """In the form of a `PlateList`."""
    if (forgiving := _is_forgiving(db, name)) is None:
        raise _create_list_not_found_error()
    query = select(*entries.c[tuple(Entry.model_fields)]).where(entries.c.list == name)
    plates = fetch_rows_as_json(db, query.order_by(entries.c.position))
    return f'{{"name":{json.dumps(name)},"forgiving":{json.dumps(forgiving)},"plates":{plates}}}'


def put_list(db: Connection, name: str, plates: Sequence[Entry], forgiving: bool | None) -> None:
    """If `forgiving` is None, the list keeps its current value."""
    lock_site_tables(db)
    forgiving = bool(_is_forgiving(db, name)) if forgiving is None else forgiving
    db.execute(delete(lists).where(lists.c.name == name))
    db.execute(insert(lists).values(name=name, forgiving=forgiving))
    _insert_entries(db, name, list(dict.fromkeys(plates)), 0)


def put_entry(db: Connection, name: str, entry: Entry) -> None:
    """Add a plate, or replace its entries. The list is created if it does not exist."""
    lock_site_tables(db)
    db.execute(build_upsert(db, lists).values(name=name, forgiving=False).on_conflict_do_nothing())
    _delete_entries(db, name, entry.text)
    query = select(func.count(), func.coalesce(func.max(entries.c.position), 0))
    count, last_position = db.execute(query.where(entries.c.list == name)).one()
    if count >= MAX_PLATES:
        raise OptionError(f"a list may have up to {MAX_PLATES} plates")
    _insert_entries(db, name, [entry], last_position + 1)


def delete_entry(db: Connection, name: str, text: str) -> None:
    if not _delete_entries(db, name, text):
        raise NotFoundError("this plate is not on this list")


def delete_list(db: Connection, name: str) -> None:
    lock_site_tables(db)
    if not db.execute(delete(lists).where(lists.c.name == name)).rowcount:
        raise _create_list_not_found_error()


def _insert_entries(db: Connection, name: str, plates: list[Entry], first_position: int) -> None:
    rows = [
        {
            "list": name,
            "position": position,
            "key": normalize_plate_key(entry.text),
            **entry.model_dump(),
        }
        for position, entry in enumerate(plates, first_position)
    ]
    if rows:
        db.execute(insert(entries), rows)


def _delete_entries(db: Connection, name: str, text: str) -> int:
    conditions = entries.c.list == name, entries.c.key == normalize_plate_key(text)
    return db.execute(delete(entries).where(*conditions)).rowcount


def _create_list_not_found_error() -> NotFoundError:
    return NotFoundError("there is no list with this name")
