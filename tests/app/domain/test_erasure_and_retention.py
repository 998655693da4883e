import random
import re
import secrets
import sqlite3
from contextlib import closing
from datetime import datetime

import psycopg
import pytest
from sqlalchemy import event

from app.db import vacuum
from app.db.errors import NotFoundError
from app.domain import rewrite_schedule
from app.domain.corrections import correct_vehicle_text
from app.domain.events import get_event_image
from app.domain.retention import get_stored_bytes
from tests.processes import wait_until
from tests.sites import DAY, dump_stored_bytes, open_site

WAITING = {"webhook_url": "http://127.0.0.1:1", "webhook_secret": "s", "webhook_pictures": True}


def rewrites_owed(site):
    with site.database.read_transaction() as db:
        return db.exec_driver_sql("SELECT unwiped_erasures FROM totals").scalar()


def test_erasing_leaves_nothing_of_a_plate_and_all_of_the_others(storage):
    with open_site(**storage, **WAITING) as site:
        site.put_list("staff", {"text": "KWX 7788", "label": "its label"}, "CD456", forgiving=True)
        site.record_vehicle("entry", "KWX7788", crop=b"its crop", scene=b"its scene" * 2000)
        site.record_vehicle("exit", "KWX7738", score=0.6)  # paired with it
        site.record_vehicle("gate", "KWX7789")  # taken for it by the list
        misread = site.record_vehicle("gate", "KWX7788")
        with site.database.write_transaction() as db:
            correct_vehicle_text(db, int(misread["id"]), "KWX7000", site.get_timestamp_us())
        beside = site.record_vehicle(
            "entry", "CD456", crop=b"other crop", scene=b"its scene" * 2000
        )
        plate = {"text": "ZZ111", "alternatives": [{"text": "KWX7788"}]}
        site.outbox.enqueue_standalone(
            {"event": "frame", "camera": "a", "plates": [plate]},
            {"event": "appeared", "camera": "b", "vehicle": "watched", "text": None},
            {"event": "left", "camera": "b", "vehicle": "watched", "text": "KWX7788"},
        )
        traces = b"KWX", b"X77", b"its label", b"its crop", b"its scene", b"watched"
        assert all(trace in dump_stored_bytes(site) for trace in traces)

        erased = site.erase_plate("kwx-7788")

        counts = {"events": 12, "visits": 1, "list_entries": 1, "deliveries": 15}
        assert erased == {**counts, "rewritten": True}
        assert [trace for trace in traces if trace in dump_stored_bytes(site)] == []
        assert [each["text"] for each in site.find_events()] == ["CD456", "CD456", None]
        assert (len(site.find_visits()), site.count_waiting()) == (1, {"webhook": 3})
        with site.database.read_transaction() as db:
            assert get_event_image(db, int(beside["id"]), "crop") == b"other crop"
            with pytest.raises(NotFoundError):
                get_event_image(db, int(beside["id"]), "scene")


def test_a_backup_delays_the_rewrite_and_does_not_cancel_it(site, request, monkeypatch):
    monkeypatch.setattr(vacuum, "_MAX_ATTEMPTS", 2)

    def files():
        if site.database.path:
            return dump_stored_bytes(site)
        with site.database.connect_autocommit() as db:
            db.exec_driver_sql("CHECKPOINT")
            query = "SELECT oid FROM pg_database WHERE datname = current_database()"
            number = db.exec_driver_sql(query).scalar()
        folder = request.getfixturevalue("postgresql").folder / f"data/base/{number}"
        return b"".join(path.read_bytes() for path in folder.iterdir())

    site.record_vehicle("entry", "KWX7788", crop=b"its crop")
    site.record_vehicle("entry", "CD456")
    assert b"KWX7788" in files()
    with site.database.read_transaction() as backup:
        if site.database.path:
            backup.exec_driver_sql("BEGIN")
        backup.exec_driver_sql("SELECT * FROM events").all()
        assert not site.erase_plate("KWX7788")["rewritten"]
    assert b"KWX7788" in files()
    monkeypatch.undo()
    with site.run_in_background():
        wait_until(lambda: rewrites_owed(site) == 0)
    site.run_maintenance()
    assert [each in files() for each in (b"KWX77", b"its crop", b"CD456")] == [False, False, True]
    site.record_vehicle("exit", "CD456")
    assert [visit["status"] for visit in site.find_visits()] == ["left"]


def test_another_users_snapshot_delays_the_rewriting_too(database_url, monkeypatch):
    monkeypatch.setattr(vacuum, "_MAX_ATTEMPTS", 2)
    user = f"plain_{secrets.token_hex(4)}"
    with psycopg.connect(database_url, autocommit=True) as other:
        other.execute(f"CREATE USER {user}; GRANT ALL ON SCHEMA public TO {user}")
        with open_site(database_url=database_url.replace("site@", f"{user}@")) as site:
            site.record_vehicle("entry", "KWX7788")
            other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            assert not site.erase_plate("KWX7788")["rewritten"]
            other.execute("COMMIT")
            monkeypatch.undo()
            assert site.erase_plate("KWX7788")["rewritten"]


@pytest.mark.parametrize("rewritten_at", ["2030-05-02T03:10", "2030-05-02T12:10"])
def test_a_large_database_is_rewritten_at_night_or_when_overdue(site, monkeypatch, rewritten_at):
    monkeypatch.setattr(rewrite_schedule, "_MAX_IMMEDIATE_REWRITE_BYTES", 10_000)

    def owed_at(time):
        site.clock.seconds = datetime.fromisoformat(time).timestamp()
        site.rewrite_if_due()
        return rewrites_owed(site)

    owed_at("2030-05-01T12:00")
    site.record_vehicle("entry", "KWX7788")
    site.record_vehicle("entry", "CD456", scene=bytes(10_000))
    assert site.erase_plate("EF789", rewrite_now=True)["rewritten"]
    assert not site.erase_plate("KWX7788")["rewritten"]
    assert site.find_events(text="KWX") == []
    assert [owed_at("2030-05-02T02:50"), owed_at(rewritten_at)] == [1, 0]


def test_a_plate_with_more_vehicles_than_a_statement_has_parameters_is_erased(tmp_path):
    with open_site(data=tmp_path) as site:
        for number in range(40):
            site.record_event(
                "entry", "read", "KWX7788", crop=b"crop %d" % number, scene=b"%d" % number
            )
        with site.database.read_transaction() as db:
            limit = sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 30
            event.listen(db.engine, "checkout", lambda file, *_: file.setlimit(*limit))
        db.engine.dispose()
        assert site.erase_plate("KWX7788")["events"] == 40
        with site.database.read_transaction() as db:
            assert get_stored_bytes(db) == 0


@pytest.mark.parametrize(("mode", "shrinks"), [("INCREMENTAL", True), ("NONE", False)])
def test_incremental_vacuum_terminates_whether_or_not_the_file_can_shrink(tmp_path, mode, shrinks):
    with open_site(data=tmp_path) as site:
        site.record_vehicle("gate", "KWX7788")
    with closing(sqlite3.connect(tmp_path / "site.db")) as file:
        file.executescript(f"""
            PRAGMA auto_vacuum = {mode}; VACUUM;
            CREATE TABLE filling AS SELECT zeroblob(5000000); DROP TABLE filling
        """)
    with open_site(data=tmp_path) as site:
        wait_until(lambda: vacuum.vacuum_incrementally(site.database))
    assert ((tmp_path / "site.db").stat().st_size < 2_000_000) == shrinks


@pytest.mark.slow
def test_a_file_of_over_100_mb_keeps_no_stray_copy(tmp_path):
    """Rows that come in no order make SQLite split pages, which leaves copies in them."""
    rng = random.Random(0)
    with open_site(data=tmp_path) as site:
        site.record_event("gate", "read", None, scene=bytes(101_000_000))
        site.put_list("staff", *(f"KWX{rng.randrange(10**6):06}" for _ in range(3000)), "CD456")
        with site.database.write_transaction() as db:
            db.exec_driver_sql("DELETE FROM entries WHERE text != 'CD456' AND position % 50 > 0")
            kept = db.exec_driver_sql("SELECT text FROM entries").scalars().all()
        assert site.erase_plate("CD456")["rewritten"]
        found = re.findall(rb"KWX\d{6}|CD456", site.database.path.read_bytes())
    assert {each.decode() for each in found} == set(kept) - {"CD456"}


def test_records_older_than_30_days_are_deleted_with_their_images(site):
    site.record_vehicle("entry", "KWX7788", scene=b"old scene")
    site.record_vehicle("exit", "KWX7788", crop=b"same crop")
    site.record_vehicle("entry", "KWX7799")
    new = site.record_vehicle("entry", "CD456", after=2 * DAY, crop=b"same crop")
    site.clock.seconds += 27 * DAY
    site.run_maintenance()
    assert len(site.find_events()) == 12
    site.clock.seconds += 2 * DAY
    site.run_maintenance()
    assert {each["vehicle"] for each in site.find_events()} == {new["vehicle"]}
    assert [trace in dump_stored_bytes(site) for trace in (b"WX", b"old scene", b"same crop")] == [
        False,
        False,
        True,
    ]
    site.clock.seconds += 2 * DAY
    site.run_maintenance()
    with site.database.read_transaction() as db:
        assert (get_stored_bytes(db), site.find_visits()) == (0, [])


def test_the_size_limit_evicts_the_oldest_records_but_no_open_visit(storage):
    rng = random.Random(0)
    with open_site(**storage, max_stored_bytes=3_000_000) as site:
        for number in range(20):
            site.record_event("entry", "read", f"AB{number}", scene=rng.randbytes(490_000))
        site.run_maintenance()
        assert [each["text"] for each in site.find_events()] == [
            f"AB{n}" for n in range(19, 13, -1)
        ]
        assert len(site.find_visits(status="inside")) == 20
        if path := site.database.path:
            assert sum(each.stat().st_size for each in path.parent.iterdir()) < 4_300_000


def test_deliveries_outlive_their_events_and_are_never_dropped_silently(storage):
    with open_site(**storage, **WAITING, max_stored_bytes=200_000, retention_days=0.1) as site:
        site.record_event("gate", "read", "AB123", scene=bytes(60_000))
        site.clock.seconds += DAY / 2
        site.outbox.enqueue_standalone(
            *[{"event": "frame", "camera": "a", "filler": "x" * 15_000}] * 5
        )
        site.run_maintenance()
        (status,) = site.outbox.get_status()
        assert (site.find_events(), status["waiting"], status["dropped"]) == ([], 3, 3)
        assert b"AB123" in dump_stored_bytes(site)
        site.clock.seconds += DAY / 2 + 1
        site.run_maintenance()
        (status,) = site.outbox.get_status()
        assert (status["waiting"], status["failed"]) == (2, 1)
        counted = site.metrics.registry.get_sample_value
        assert counted("plate_locator_webhook_events_total", {"outcome": "dropped"}) == 3
