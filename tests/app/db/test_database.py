import sqlite3
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from app.db import engines
from app.db.errors import DiskFullError, NotFoundError, StorageError
from app.db.schema import metadata
from app.domain.cameras import Camera
from app.domain.events import NewEvent, get_event_image
from tests.processes import ROOT, build_environment, wait_until
from tests.sites import DAY, find_program, open_site, undo_format_4
from tests.support import require_programs, run_cli, run_webhook_receiver

NOWHERE = {"webhook_url": "http://127.0.0.1:1", "webhook_secret": "s"}  # and nothing delivers
REPLICA = """
import sys, psycopg
from app.domain.site import Camera, Metrics, Settings, Site
site = Site(Settings(), Metrics(1))
print(flush=True)
input()
site.put_camera(sys.argv[1], Camera())
"""


def test_the_migrations_give_the_schema(site):
    with site.database.write_transaction() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_the_database_is_created_on_first_write_and_owner_only(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with open_site() as site:
        site.run_maintenance()
        site.outbox.enqueue_standalone({"event": "frame", "camera": "gate"})
        assert (site.find_camera("gate"), site.find_events(text="A"), site.find_visits()) == (
            None,
            [],
            [],
        )
        assert list(tmp_path.iterdir()) == []
        site.record_vehicle("gate", "AB123")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    files = dict.fromkeys(["site.db", "site.db-wal", "site.db-shm"], 0o600)
    assert modes == {"plate-locator": 0o700, **files}


@pytest.mark.slow
def test_concurrent_replicas_all_migrate_and_start(storage):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
    replicas = [
        subprocess.Popen(
            [sys.executable, "-c", REPLICA, camera], env=build_environment(storage), **pipes
        )
        for camera in "abc"
    ]
    for replica in replicas:
        replica.stdout.readline()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda replica: replica.communicate(b"\n"), replicas))
    assert [replica.returncode for replica in replicas] == [0, 0, 0]
    with open_site(**storage) as site:
        assert all(map(site.find_camera, "abc"))


def test_opening_waits_while_another_process_initializes_the_file(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "site.db", isolation_level=None)) as other:
        other.execute("PRAGMA user_version = 1")
        other.execute("BEGIN IMMEDIATE")
        timer = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: other.commit())
        monkeypatch.setattr(engines, "time", timer)
        with open_site(data=tmp_path) as site:
            assert site.record_vehicle("gate", "AB123")["text"] == "AB123"


def test_no_other_process_can_write_during_a_commit_or_a_checkpoint(tmp_path, monkeypatch):
    """SQLite's own lock is released before the checkpoint that ends a commit. See write_lock.py."""
    is_locked_by_statement = {}

    def record_lock(statement):
        if statement.startswith(("COMMIT", "PRAGMA wal_checkpoint", "PRAGMA incr", "VACUUM")):
            is_locked = subprocess.run(["flock", "--nonblock", tmp_path, "true"]).returncode == 1
            is_locked_by_statement.setdefault(statement[:11], set()).add(is_locked)

    def connect(*args, connect=sqlite3.dbapi2.connect, **options):
        connection = connect(*args, **options)
        connection.set_trace_callback(record_lock)
        return connection

    require_programs("flock")
    monkeypatch.setattr(sqlite3.dbapi2, "connect", connect)
    with open_site(data=tmp_path) as site:
        site.record_event("gate", "read", "AB123", scene=bytes(3_000_000))
        site.erase_plate("AB123")
    statements = "COMMIT", "PRAGMA wal_", "PRAGMA incr", "VACUUM"
    assert is_locked_by_statement == {each: {True} for each in statements}
    assert subprocess.run(["flock", "--nonblock", tmp_path, "true"]).returncode == 0


def test_a_writer_times_out_while_another_holds_the_write_lock(tmp_path, monkeypatch):
    with open_site(data=tmp_path) as first, open_site(data=tmp_path) as second:
        first.put_camera("a", Camera())
        second.put_camera("b", Camera())
        monkeypatch.setattr(engines, "LOCK_TIMEOUT_SECONDS", 0.1)
        with first.database.hold_write_lock():
            with pytest.raises(StorageError, match="busy"):
                second.put_camera("c", Camera())
            assert second.find_camera("a")  # reading takes no lock
        second.put_camera("c", Camera())
        assert first.find_camera("c")


def test_a_postgresql_password_may_hold_brackets_and_at_signs(database_url):
    url = database_url.replace("site@", "site:a[b]@c@")
    with open_site(database_url=url) as site, site.database.read_transaction() as db:
        assert db.engine.url.password == "a[b]@c"


def test_a_database_of_format_3_delivers_what_waits_and_can_erase(storage):
    with open_site(**storage, **NOWHERE) as site:
        site.record_vehicle("gate", "AB123")
        with site.database.write_transaction() as db:
            undo_format_4(db)
    with (
        run_webhook_receiver() as (url, received),
        open_site(site.clock, True, **storage, webhook_url=url, webhook_secret="s") as site,
    ):
        wait_until(lambda: len(received) == 3)
        assert site.erase_plate("AB123")["events"] == 3


def test_a_newer_releases_database_is_rejected(storage):
    with open_site(**storage) as site, site.database.write_transaction() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with open_site(**storage) as site, pytest.raises(StorageError, match="newer release"):
        site.find_events()


def test_a_camera_transaction_stores_state_events_visits_and_deliveries_atomically(storage):
    with open_site(**storage, **NOWHERE) as site:
        site.put_camera("gate", Camera(role="entry"))

        def take_turn(state, fails):
            with site.lock_camera("gate") as transaction:
                before, transaction.state = transaction.state, state
                site.record_events(
                    transaction, [NewEvent({"event": "read", "vehicle": "a", "text": "AB123"})]
                )
                if fails:
                    raise ZeroDivisionError
            return before

        with pytest.raises(ZeroDivisionError):
            take_turn({"n": 1}, fails=True)
        assert (site.find_events(), site.find_visits(), site.count_waiting()) == (
            [],
            [],
            {"webhook": 0},
        )
        assert take_turn({"n": 2}, fails=False) is None
        assert (len(site.find_events()), len(site.find_visits()), site.count_waiting()) == (
            1,
            1,
            {"webhook": 1},
        )
        site.put_camera("gate", Camera(role="exit"))
        assert take_turn(None, fails=False) == {"n": 2}
        with pytest.raises(NotFoundError), site.lock_camera("other"):
            pass


def test_replicas_serialize_on_a_camera_and_share_its_images(storage):
    with open_site(**storage) as first, open_site(**storage) as second:
        for camera in "ab":
            first.put_camera(camera, Camera())

        def count(job):
            site, camera = job
            with site.lock_camera(camera) as transaction:
                transaction.state = (transaction.state or 0) + 1
                fields = {"event": "read", "vehicle": f"{camera}{transaction.state}"}
                site.record_events(transaction, [NewEvent(fields, b"crop")])

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(count, [(s, c) for s in (first, second) for c in "ab"] * 10))
        events = second.find_events(camera="a")
        assert [each["vehicle"] for each in events] == [f"a{n}" for n in range(20, 0, -1)]
        with second.database.read_transaction() as db:
            assert {get_event_image(db, int(each["id"]), "crop") for each in events} == {b"crop"}


def test_a_full_disk_is_reported_and_loses_nothing_that_was_stored(tmp_path):
    with open_site(data=tmp_path) as site:
        site.record_vehicle("gate", "AB123")
        with site.database.read_transaction() as db:
            engine, pages = db.engine, db.exec_driver_sql("PRAGMA page_count").scalar()
        event.listen(engine, "checkout", lambda c, *_: c.execute(f"PRAGMA max_page_count={pages}"))
        with pytest.raises(DiskFullError):
            site.record_event("gate", "read", "CD456", scene=bytes(100_000))
        site.run_maintenance()
        assert site.metrics.registry.get_sample_value("plate_locator_storage_failing") == 1
        assert len(site.find_events()) == 3
        pages += 1000
        site.record_event("gate", "read", "CD456", scene=bytes(100_000))
        assert site.metrics.registry.get_sample_value("plate_locator_storage_failing") == 0


def test_the_disk_reserve_blocks_new_events_but_not_deletion(tmp_path, monkeypatch):
    with open_site(data=tmp_path, **NOWHERE) as site:
        site.record_vehicle("gate", "AB123")
        monkeypatch.setattr("shutil.disk_usage", lambda _: (10**10, 10**10, 10**7))
        with pytest.raises(DiskFullError):
            site.record_event("gate", "read", "CD456")
        with pytest.raises(DiskFullError):
            site.outbox.enqueue_standalone({"event": "frame", "camera": "gate"})
        site.clock.seconds += 31 * DAY
        site.run_maintenance()
        assert (site.find_events(), site.count_waiting()) == ([], {"webhook": 0})


def test_an_uncreatable_data_directory_is_named_as_the_cause(tmp_path):
    (tmp_path / "file").touch()
    with open_site(data=tmp_path / "file/data") as site:
        with pytest.raises(StorageError, match="PLATE_LOCATOR_DATA"):
            site.put_camera("gate", Camera())
        assert site.find_events() == []


def test_a_backup_made_under_load_restores_whole(storage, tmp_path, request):
    stored, stop = [], threading.Event()

    def load(site):
        while not stop.wait(0.02):
            text = f"AB{len(stored):04}"
            stored.append(site.record_event("entry", "read", text, scene=text.encode() * 5000))

    with open_site(**storage, **NOWHERE) as site, ThreadPoolExecutor(1) as pool:
        site.put_list("staff", "AB0001")
        site.put_camera("yard", Camera(url="rtsp://user:hunter2@127.0.0.1/yard"))
        loading = pool.submit(load, site)
        try:
            wait_until(lambda: len(stored) > 5 or loading.done())
            before = list(stored)
            restored = back_up_and_restore(storage, tmp_path, request)
        finally:
            stop.set()
        loading.result()
    assert len(stored) > len(before)
    with open_site(**restored, **NOWHERE) as site:
        events = site.find_events(text="AB000")[::-1]
        assert events[:6] == before[:6]
        with site.database.read_transaction() as db:
            counts = {
                db.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar()
                for table in ("events", "pictures", "visits", "deliveries")
            }
            assert get_event_image(db, int(events[3]["id"]), "scene") == b"AB0003" * 5000
        assert len(counts) == 1
        assert counts.pop() >= len(before)
        assert "hunter2" in site.find_camera("yard").url
        assert site.record_vehicle("exit", "AB0001")["lists"] == ["staff"]
        assert [visit["status"] for visit in site.find_visits(text="AB0001")] == ["left"]


def back_up_and_restore(storage, folder, request):
    """As docs/storage.md says. Returns the settings of the restored record."""
    if "data" in storage:
        done = run_cli("backup", "--out", folder / "backup", settings=storage)
        assert done.returncode == 0, done.stderr
        assert stat.S_IMODE((folder / "backup/site.db").stat().st_mode) == 0o600
        return {"data": folder / "backup"}
    stack, dump = ExitStack(), folder / "site.dump"
    request.addfinalizer(stack.close)
    url = stack.enter_context(request.getfixturevalue("postgresql").database())
    for command in (
        [find_program("pg_dump"), "--format=custom", "--file", dump, storage["database_url"]],
        [find_program("pg_restore"), "--no-owner", "--dbname", url, dump],
    ):
        subprocess.run(command, check=True)
    return {"database_url": url}


def test_a_backup_replaces_neither_the_database_nor_an_earlier_backup(tmp_path):
    with open_site(data=tmp_path / "data") as site:
        site.record_vehicle("gate", "AB123")
    (tmp_path / "site.db").write_text("earlier")
    for flags, cause in (
        (["--out", tmp_path], "exists already"),
        (["--out", tmp_path / "data", "--overwrite"], "would overwrite an input"),
    ):
        assert cause in run_cli("backup", *flags, settings={"data": tmp_path / "data"}).stderr
    assert (tmp_path / "site.db").read_text() == "earlier"
