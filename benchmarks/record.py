"""How long each of the site's queries takes with many events, and whether memory stays level.

python -m benchmarks.record --events 1000000
"""

import argparse
import random
import statistics
import string
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
from sqlalchemy import insert, update

from app.db import schema
from app.db.plate_keys import build_suffix_rows, normalize_plate_key
from app.db.timestamps import format_timestamp_us, to_microseconds
from app.domain import lists
from app.domain.cameras import Camera
from app.domain.events import NewEvent
from app.domain.site import Site
from app.metrics import Metrics
from app.settings import Settings
from tests.processes import run_service

from .measurement import read_status_mb
from .tables import print_table

_DAYS = 29
_GATES = 24
_INSIDE = 2000
_STAFF = 10_000
_VISITS_A_BATCH = 5000
_PLATE = {
    "seconds": 12.4,
    "best_seconds": 11.8,
    "image": {"width": 1920, "height": 1080},
    "box": {"x": 310, "y": 604, "width": 160, "height": 40},
    "score": 0.95,
    "corners": [[310, 605], [470, 604], [470, 643], [310, 644]],
    "text_score": 0.98,
    "direction": "towards",
    "zones": [],
}
_Row = tuple[str, dict[str, Any]]  # a table's name, and one of its rows


def _generate_text(rng: random.Random) -> str:
    """A third are from one town, so that some parts are very common. None has a Q."""
    letters = rng.choices(string.ascii_uppercase.replace("Q", ""), k=3)
    return "".join(["B" if rng.random() < 1 / 3 else letters[0], *letters[1:]]) + str(
        rng.randrange(1000, 10_000)
    )


def _build_visit_rows(text: str, times: list[int], gate: str, is_staff: bool) -> Iterator[_Row]:
    """The rows that `Site.record` writes for an entry and, with two times, its exit."""
    key, names = normalize_plate_key(text), ["staff"] * is_staff
    matches = [{"list": name, "label": "A name", "forgiven": False} for name in names]
    cameras = f"entry {gate}", f"exit {gate}"
    for timestamp, camera in zip(times, cameras, strict=False):
        for step, kind in enumerate(("appeared", "read", "left")):
            event = {
                "id": timestamp + step,
                "camera": camera,
                "vehicle": f"{timestamp:x}",
                "kind": kind,
            }
            fields = {**_PLATE, "text": text, "lists": names, "matches": matches}
            yield "events", {**event, "key": key, "fields": fields}
            if is_staff:
                match = {"list": "staff", "event": timestamp + step, "listed_key": key}
                yield "matches", {**match, "camera": camera, "kind": kind, "key": key}
    visit = {"id": times[0] + 1, "status": "inside", "text": text, "key": key}
    visit |= {"entry_camera": cameras[0], "entry_vehicle": f"{times[0]:x}"}
    leaving = {"exited": times[-1] + 1, "exit_camera": cameras[1], "exit_text": text}
    leaving |= {"exit_vehicle": f"{times[-1]:x}", "ended": times[-1] + 1}
    has_left = len(times) == 2
    yield "visits", visit | (leaving | {"status": "left"} if has_left else dict.fromkeys(leaving))


def fill_database(site: Site, events: int) -> None:
    """In bulk, as a transaction for each event would take an hour."""
    rng, count = random.Random(0), events // 6
    staff = [_generate_text(rng) for _ in range(_STAFF)]
    start, gap = time.time() - _DAYS * 86_400, _DAYS * 86_400 / (count + 1)
    for gate in range(_GATES):
        site.put_camera(f"entry {gate}", Camera(role="entry"))
        site.put_camera(f"exit {gate}", Camera(role="exit"))
    with site.database.write_transaction() as db:
        lists.put_list(db, "staff", [lists.Entry(text=t, label="A name") for t in staff], True)
    indexed: set[str] = set()
    numbers = iter(range(count))
    while batch := list(islice(numbers, _VISITS_A_BATCH)):
        rows: dict[str, list[dict[str, Any]]] = {"events": [], "matches": [], "visits": []}
        for number in batch:
            is_staff = rng.random() < 0.2
            text = rng.choice(staff) if is_staff else _generate_text(rng)
            # Gate 0 takes half of the traffic, and the last one closed on the first day.
            gate = rng.choice([0, rng.randrange(_GATES - (number > count / _DAYS))])
            gate += is_staff and gate == 1  # so that a list and a camera are common, and never meet
            steps = (0,) if count - number <= min(_INSIDE, count / 10) else (0, 0.5)
            times = [to_microseconds(start + (number + step) * gap) for step in steps]
            for table, row in _build_visit_rows(text, times, str(gate), is_staff):
                rows[table].append(row)
        keys = {visit["key"] for visit in rows["visits"]} - indexed
        indexed |= keys
        with site.database.write_transaction(durable=False) as db:
            for table, each in (rows | {"endings": build_suffix_rows(keys)}).items():
                db.execute(insert(schema.metadata.tables[table]), each)
            totals = schema.totals
            db.execute(update(totals).values(events=totals.c.events + len(rows["events"])))
    if site.database.path is None:
        with site.database.write_transaction() as db:
            db.exec_driver_sql("ANALYZE")  # as PostgreSQL would have by itself, within a minute


def build_queries(site: Site) -> list[str]:
    text = _generate_text(random.Random(0))  # the first on the list
    with site.lock_camera("entry 0") as transaction:
        fields = {"event": "read", "vehicle": "last", **_PLATE, "text": text}
        (event,) = site.record_events(transaction, [NewEvent(fields, scene=bytes(200_000))])
    middle = site.get_timestamp_us() - _DAYS * 43_200_000_000
    first_day = format_timestamp_us(2 * middle - site.get_timestamp_us())[:10]
    day, last = format_timestamp_us(middle)[:10], _GATES - 1
    searches = [
        *("", "limit=200", f"before={middle}", f"since={day}&until={day}", "event=left"),
        *(f"text={part}" for part in (text, "B", "12", "123", "1234", "Q", "BQ", "QQ1234")),
        *("camera=entry 0", f"camera=exit {last}", "camera=none", "vehicle=last"),
        *("list=staff", "list=none", "list=staff&camera=exit 5", "list=staff&text=123"),
        *("text=123&camera=exit 5", f"text=B&camera=exit {last}", f"text=Q&until={day}"),
        *("list=staff&camera=entry 1", "list=staff&camera=entry 1&text=B"),
        f"text=123&camera=exit 5&list=staff&event=left&until={day}",
    ]
    visits = "", "status=inside", "status=closed", "text=123", "text=Q", "text=B&status=inside"
    return [
        *(f"/v1/events?{search}" for search in searches),
        *(f"/v1/visits?{search}" for search in (*visits, f"until={day}")),
        *(f"/v1/events/{event['id']}", event["scene"], f"/v1/events.csv?text={text}"),
        *(f"/v1/visits.csv?text={text}", "/v1/occupancy", f"/v1/occupancy?since={day}"),
        f"/v1/occupancy?since={first_day}&points=1000",
        *("/v1/cameras", "/v1/cameras/entry 0", "/v1/cameras/entry 0/zones", "/v1/bays"),
        *("/v1/lists", "/v1/lists/staff", "/v1/storage", "/v1/delivery"),
    ]


def _time_request(client: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--database-url", help="an empty PostgreSQL database; default: SQLite")
    parser.add_argument("--data", type=Path, help="a folder to keep the record in, and use again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        storage: dict[str, Any] = {"data": args.data or Path(name) / "data"}
        storage |= {"database_url": args.database_url} if args.database_url else {}
        site = Site(Settings(**storage), Metrics(1))
        if not site.find_camera("entry 0"):
            fill_database(site, args.events)
        paths = build_queries(site)
        site.database.close()
        if site.database.path:
            print(f"{site.database.path.stat().st_size / args.events:.0f} bytes an event\n")
        times: dict[str, list[float]] = {path: [] for path in paths}
        memory = []
        with (
            run_service(Path(name), workers=1, **storage) as server,
            httpx.Client(base_url=server.url, timeout=60) as client,
        ):
            for number in range(1, args.rounds + 1):
                for path in paths:
                    times[path].append(_time_request(client, path))
                memory.append((f"round {number}", read_status_mb("VmRSS", server.process.pid)))
            _time_request(client, "/v1/events.csv?camera=exit 1")
            memory.append(("a camera's export", read_status_mb("VmRSS", server.process.pid)))
            erased = client.delete("/v1/plates/Q1?rewrite=true").raise_for_status()
    rows = [(f"`{path}`", statistics.median(each), max(each)) for path, each in times.items()]
    print_table(["query", "median, ms", "slowest, ms"], rows)
    print_table(["after", "resident, MB"], memory)
    print(f"erasing a plate and rewriting the files took {erased.elapsed.total_seconds():.1f} s")


if __name__ == "__main__":
    main()
