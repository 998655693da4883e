"""Real databases and brokers, and a site on a clock that the test moves."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

import psycopg
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from sqlalchemy import select

from app.db.schema import metadata
from app.domain import lists
from app.domain.cameras import Camera
from app.domain.events import NewEvent, serialize_event
from app.domain.search import EventQuery, VisitQuery, find_events, find_visits
from app.domain.site import Site
from app.domain.visits import serialize_visit
from app.metrics import Metrics
from app.settings import Settings
from tests.processes import find_free_port, is_listening, run_process, wait_until
from tests.support import skip_unless

DAY = 86_400


def find_program(name):
    """Debian keeps its servers' programs off the PATH."""
    directories = [
        os.environ["PATH"],
        "/usr/sbin",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    skip_unless(path := shutil.which(name, path=os.pathsep.join(directories)), name)
    return path


class PostgreSQL:
    def __init__(self, folder):
        self.folder, self.port = folder, find_free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def create(self):
        initdb = find_program("initdb")
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(initdb, "--no-sync", "--username=site", "--auth=trust", "--encoding=UTF8")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run(find_program("pg_ctl"), "start", "--log=server.log", "-o", options)

    def crash(self):
        self._run(find_program("pg_ctl"), "stop", "--mode=immediate")

    @contextmanager
    def database(self):
        """Yields the URL of a new one."""
        server, name = f"postgresql://site@127.0.0.1:{self.port}", f"site_{secrets.token_hex(4)}"

        def execute(statement):
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(statement)

        execute(f"CREATE DATABASE {name}")
        yield f"{server}/{name}"
        execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _run(self, *command):
        arguments = *command, "--pgdata", self.folder / "data"
        subprocess.run(arguments, user=self._user, cwd=self.folder, check=True, capture_output=True)


@contextmanager
def run_postgresql():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        server = PostgreSQL(Path(folder))
        server.create()
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def run_mosquitto(folder, port, *settings):
    """Yields the broker's process. By default it allows anonymous clients."""
    lines = [f"listener {port} 127.0.0.1", "user root", *(settings or ["allow_anonymous true"])]
    (config := folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    with run_process(
        [find_program("mosquitto"), "-c", config], folder / "mosquitto.log"
    ) as process:
        wait_until(lambda: is_listening(port))
        yield process


class MessageLog(list):
    """MQTT messages, in order."""

    def get_payloads(self, topic):
        return [message.payload for message in self if message.topic == topic]

    def get_json_payloads(self, topic):
        return list(map(json.loads, self.get_payloads(topic)))


@contextmanager
def subscribe_to_all(port):
    """Yields a client and its `MessageLog`, once the retained messages have arrived."""
    client, messages = Client(CallbackAPIVersion.VERSION2), MessageLog()
    client.on_message = lambda _, __, message: messages.append(message)
    client.connect("127.0.0.1", port)
    client.subscribe("#", 1)
    client.loop_start()
    try:
        client.publish(mark := f"test/{secrets.token_hex(4)}", "", 1)
        wait_until(lambda: messages.get_payloads(mark))
        yield client, messages
    finally:
        client.disconnect()
        client.loop_stop()


class SimulatedClock:
    def __init__(self):
        self.seconds = datetime(2030, 5, 1, 12, tzinfo=UTC).timestamp()

    def __call__(self):
        return self.seconds


class SimulatedSite(Site):
    """With shortcuts for what the routes and a camera do."""

    def __init__(self, clock=None, **settings):
        self.clock, self.metrics = clock or SimulatedClock(), Metrics(10)
        super().__init__(Settings(**settings), self.metrics, self.clock)

    def record_event(self, camera, kind, text, vehicle=None, crop=None, scene=None, score=0.99):
        """Record one event. The cameras `entry` and `exit` have those roles."""
        if not self.find_camera(camera):
            self.put_camera(camera, Camera(role=camera if camera in ("entry", "exit") else None))
        fields = {"event": kind, "vehicle": vehicle or secrets.token_hex(4), "text": text}
        with self.lock_camera(camera) as transaction:
            event = NewEvent(fields | {"text_score": score}, crop, scene)
            return self.record_events(transaction, [event])[0]

    def record_vehicle(self, camera, text, after=60, **more):
        """A vehicle's three events, `after` some seconds. Returns its `read`."""
        self.clock.seconds += after
        vehicle = secrets.token_hex(4)
        self.record_event(camera, "appeared", None, vehicle, **more)
        read = self.record_event(camera, "read", text, vehicle, **more)
        self.record_event(camera, "left", text, vehicle, **more)
        return read

    def put_list(self, name, *plates, forgiving=False):
        entries = [lists.Entry(**p) if isinstance(p, dict) else lists.Entry(text=p) for p in plates]
        with self.database.write_transaction() as db:
            lists.put_list(db, name, entries, forgiving)

    def find_events(self, **search):
        with self.database.read_transaction() as db:
            return list(map(serialize_event, find_events(db, EventQuery(**search))[0]))

    def find_visits(self, **search):
        """Oldest first."""
        with self.database.read_transaction() as db:
            rows, _ = find_visits(db, VisitQuery(**search))
        return [serialize_visit(row, self.get_timestamp_us()) for row in reversed(rows)]

    def count_waiting(self):
        return {each["name"]: each["waiting"] for each in self.outbox.get_status()}


def dump_stored_bytes(site):
    """Every row of every table and, for SQLite, every byte of its files."""
    with site.database.read_transaction() as db:
        rows = repr([db.execute(select(table)).all() for table in metadata.sorted_tables])
    files = site.database.path.parent.iterdir() if site.database.path else ()
    return rows.encode() + b"".join(path.read_bytes() for path in files)


@contextmanager
def open_site(clock=None, deliver=False, **settings):
    """No maintenance runs unless the test calls it."""
    site = SimulatedSite(clock, **settings)
    try:
        with site.outbox.run_in_background() if deliver else nullcontext():
            yield site
    finally:
        site.database.close()


def undo_format_4(db):
    """Make the database what format 3 left."""
    db.exec_driver_sql("DROP TABLE erasures")
    db.exec_driver_sql("ALTER TABLE deliveries DROP COLUMN is_superseded")
    db.exec_driver_sql("UPDATE alembic_version SET version_num = '3'")
