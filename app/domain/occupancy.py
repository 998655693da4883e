"""How many vehicles were inside, over time."""

from itertools import accumulate
from typing import TypedDict

from pydantic import Field
from sqlalchemy import BigInteger, Connection, case, cast, func, literal, select

from plate_locator import OptionError

from ..db.schema import visits
from ..db.timestamps import (
    DAY_SECONDS,
    IsoDateOrTime,
    format_timestamp_us,
    parse_end_us,
    parse_start_us,
    to_microseconds,
)
from .search import END_OF_IDS
from .validation import InputModel


class Period(InputModel):
    since: IsoDateOrTime | None = Field(None, description="By default, a day before `until`.")
    until: IsoDateOrTime | None = Field(
        None, description="By default, now. A date counts to its end."
    )
    points: int = Field(97, ge=2, le=1000)


class Point(TypedDict):
    time: str
    inside: int


def compute_occupancy(db: Connection, period: Period, now_us: int) -> list[Point]:
    """At evenly spaced points, oldest first.

    It starts from the number inside now, and works backwards through the visits that began and
    ended after each point. So it reads only indexes, and no entry from before the period.
    """
    last_us = min(parse_end_us(period.until), now_us) if period.until else now_us
    first_us = (
        parse_start_us(period.since) if period.since else last_us - to_microseconds(DAY_SECONDS)
    )
    if first_us >= last_us:
        raise OptionError("since: it must be before until, and before now")
    interval_count = period.points - 1

    # One statement, so that all counts come from one snapshot.
    numbers = select(cast(literal(0), BigInteger).label("n")).cte(recursive=True)
    numbers = numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n < interval_count))
    # Row n has the visits that ended, less those that began, between point n and the next point or
    # the present.
    n, is_last = numbers.c.n, numbers.c.n == interval_count
    start, stop = (
        first_us + literal(last_us - first_us, BigInteger) * k // interval_count for k in (n, n + 1)
    )
    # An id may be slightly later than its event's time, so the last interval has no upper bound.
    start = case((is_last, END_OF_IDS), else_=start) if last_us == now_us else start
    stop = case((n >= interval_count - (last_us == now_us), END_OF_IDS), else_=stop)
    began, ended = (
        select(func.count()).where(column >= start, column < stop).correlate(numbers)
        for column in (visits.c.id, visits.c.ended)
    )
    inside = select(func.count()).where(visits.c.ended.is_(None)).scalar_subquery()
    change = ended.scalar_subquery() - began.scalar_subquery()
    rows = db.execute(select(inside, change).select_from(numbers).order_by(n.desc())).all()
    counts = list(accumulate((row[1] for row in rows), initial=rows[0][0]))[:0:-1]
    return [
        Point(
            time=format_timestamp_us(first_us + (last_us - first_us) * k // interval_count),
            inside=count,
        )
        for k, count in enumerate(counts)
    ]
