"""Finds events and visits, newest first, a page at a time.

With a selective filter, a scan in id order would read the whole table. So each filter's index is
probed first, for up to `_SELECTIVE_ROW_LIMIT` ids. If one has fewer, only those rows are read.
Otherwise no filter is selective, and the scan soon fills a page.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import Column, Connection, Row, Select, Table, func, select

from ..db.plate_keys import match_substring, normalize_plate_key
from ..db.schema import endings, events, matches, visits
from ..db.timestamps import IsoDateOrTime, parse_end_us, parse_start_us
from .validation import InputModel, Name, PlateText
from .visits import VisitStatus

MAX_PAGE_SIZE = 200
_SELECTIVE_ROW_LIMIT = 5000
END_OF_IDS = 2**53
Id = Annotated[int, Field(ge=0, le=END_OF_IDS)]
Page = tuple[Sequence[Row[Any]], str | None]
"""The rows, and the `before` that gives the next page if there is one."""


class _Query(InputModel):
    text: PlateText | None = Field(None, description="Any part of a plate's text.")
    since: IsoDateOrTime | None = None
    until: IsoDateOrTime | None = Field(None, description="A date counts to its end.")
    before: Id | None = Field(None, description="The last page's `next`.")
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)

    def get_id_range(self) -> range:
        """The ids that `since`, `until` and `before` allow."""
        stop = END_OF_IDS if self.before is None else self.before
        stop = min(stop, parse_end_us(self.until)) if self.until else stop
        return range(parse_start_us(self.since) if self.since else 0, stop)


class EventQuery(_Query):
    camera: Name | None = None
    list: Name | None = None
    vehicle: Name | None = None
    event: Literal["appeared", "read", "left"] | None = None


class VisitQuery(_Query):
    """`since` and `until` go by a visit's first time."""

    status: VisitStatus | None = None


def find_events(db: Connection, search: EventQuery) -> Page:
    query, id_column, filtered = select(events), events.c.id, events.c
    index_queries = []
    if search.list:
        query = query.join(matches).where(matches.c.list == search.list)
        id_column, filtered = matches.c.event, matches.c
        index_queries.append(select(id_column).where(matches.c.list == search.list))
    if search.camera:
        query = query.where(filtered.camera == search.camera)
        index_queries.append(select(events.c.id).where(events.c.camera == search.camera))
    if search.vehicle:
        query = query.where(events.c.vehicle == search.vehicle)
        index_queries.append(select(events.c.id).where(events.c.vehicle == search.vehicle))
    if search.event:
        query = query.where(filtered.kind == search.event)
    return _fetch_page(db, events, query, id_column, index_queries, search)


def find_visits(db: Connection, search: VisitQuery) -> Page:
    query = select(visits)
    if search.status:
        query = query.where(visits.c.status == search.status)
    return _fetch_page(db, visits, query, visits.c.id, [], search)


def _fetch_page(
    db: Connection,
    table: Table,
    query: Select[Any],
    id_column: Column[int],
    index_queries: list[Select[Any]],
    search: _Query,
) -> Page:
    """`id_column` is of the scanned table, which is `table` or one that is joined to it."""
    if search.text:
        substring = normalize_plate_key(search.text)
        query = query.where(id_column.table.c.key.contains(substring))
        index_queries = [
            select(table.c.id)
            .join(endings, endings.c.key == table.c.key)
            .where(match_substring(substring)),
            *index_queries,
        ]
    id_range = search.get_id_range()
    counts = [_count_up_to_limit(db, index_query) for index_query in index_queries]
    if counts and min(counts) < _SELECTIVE_ROW_LIMIT:
        # The range is applied in Python, since SQLite would scan it instead of looking up the ids.
        candidate_ids = db.scalars(index_queries[counts.index(min(counts))]).all()
        query = query.where(id_column.in_([each for each in candidate_ids if each in id_range]))
    else:
        query = query.where(id_column >= id_range.start, id_column < id_range.stop)
    rows = db.execute(query.order_by(id_column.desc()).limit(search.limit + 1)).all()
    page = rows[: search.limit]
    return page, str(page[-1].id) if len(rows) > search.limit else None


def _count_up_to_limit(db: Connection, index_query: Select[Any]) -> int:
    limited_rows = index_query.limit(_SELECTIVE_ROW_LIMIT).subquery()
    return db.scalar(select(func.count()).select_from(limited_rows)) or 0
