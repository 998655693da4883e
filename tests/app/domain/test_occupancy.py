import random
from datetime import datetime

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import insert

from app.db.schema import metadata, visits
from app.db.timestamps import format_timestamp_us
from app.domain.occupancy import Period, compute_occupancy
from app.domain.visits import close_visit, count_inside
from plate_locator import OptionError
from tests.processes import ROOT
from tests.sites import DAY, open_site


def counts(site, **period):
    with site.database.read_transaction() as db:
        return [
            point["inside"]
            for point in compute_occupancy(db, Period(**period), site.get_timestamp_us())
        ]


def every_kind_of_visit(site):
    """Returns what was inside after each day."""
    site.record_vehicle("entry", "AA1111", after=0)
    site.record_vehicle("entry", "BB2222")
    site.record_vehicle("entry", "CC3333")
    site.record_vehicle("exit", "AA1111", after=DAY)
    site.record_vehicle("exit", "DD4444")
    site.record_vehicle("entry", "BB2222", after=DAY)
    closed = site.record_vehicle("entry", "EE5555")
    site.clock.seconds += DAY
    with site.database.write_transaction() as db:
        close_visit(db, int(closed["id"]), site.get_timestamp_us())
    site.clock.seconds += 5.5 * DAY
    site.run_maintenance()
    return [3, 2, 3, 2, 2, 2, 2, 1, 1]


def test_each_visit_counts_until_it_ends_in_whatever_way(site):
    assert counts(site) == [0] * 97
    since = format_timestamp_us(site.get_timestamp_us() + DAY * 500_000)
    expected = every_kind_of_visit(site)
    assert counts(site, since=since, points=9) == expected
    assert counts(
        site,
        since=since,
        until=format_timestamp_us(site.get_timestamp_us() - 6 * DAY * 10**6),
        points=3,
    ) == [3, 2, 3]
    assert counts(site, since="1900-01-01", until="9999-12-31", points=1000)[::999] == [0, 1]
    with pytest.raises(OptionError, match="since"):
        counts(site, since="2040-01-01")


def test_it_agrees_with_what_was_inside_at_the_time(site):
    rng = random.Random(0)
    since = format_timestamp_us(site.get_timestamp_us() + 90_000_000)
    seen = []
    for _ in range(30):
        site.clock.seconds += 60
        site.record_event(
            rng.choice(["entry", "exit"]), "read", rng.choice(["A1", "B2", "C3", "D4"])
        )
        with site.database.read_transaction() as db:
            seen.append(count_inside(db))
        assert counts(site, points=2)[-1] == seen[-1]
    site.clock.seconds += 30
    assert counts(site, since=since, points=30) == seen
    with site.database.read_transaction() as db:
        times = [
            datetime.fromisoformat(p["time"])
            for p in compute_occupancy(db, Period(), site.get_timestamp_us())
        ]
    assert (times[-1].timestamp(), (times[-1] - times[0]).days) == (site.clock(), 1)


def test_a_database_of_format_1_gets_its_history(storage):
    with open_site(**storage) as old:
        since = format_timestamp_us(old.get_timestamp_us() + DAY * 500_000)
        expected = every_kind_of_visit(old)
        with old.database.read_transaction() as db:
            rows = [dict(row) for row in db.exec_driver_sql("SELECT * FROM visits").mappings()]
        with old.database.write_transaction() as db:
            metadata.drop_all(db)
            db.exec_driver_sql("DROP TABLE alembic_version")
            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", str(ROOT / "app/db/migrations"))
            command.upgrade(config, "1")
            db.execute(insert(visits), [{k: row[k] for k in row if k != "ended"} for row in rows])
    with open_site(old.clock, **storage) as site:
        assert counts(site, since=since, points=9) == expected
