import csv
import io
import itertools
import random

import pytest

from app.db.plate_keys import normalize_plate_key
from app.domain import search
from app.domain.corrections import correct_vehicle_text
from app.domain.csv_export import generate_csv_chunks
from app.domain.search import EventQuery, find_events
from tests.sites import open_site, undo_format_4


@pytest.mark.parametrize("few", [3, 5000])
def test_every_filter_combination_paginates_exactly_the_matching_rows(site, monkeypatch, few):
    """With a low bound on "few", the filters count as common."""
    monkeypatch.setattr(search, "_SELECTIVE_ROW_LIMIT", few)
    rng = random.Random(0)
    texts = ["".join(rng.choices("AO01京", k=5)) for _ in range(12)]
    site.put_list("staff", *texts[:5])
    events = []
    for _ in range(40):
        site.clock.seconds += rng.choice([0, 1])
        kind, text = rng.choice(["read", "left"]), rng.choice([*texts, None])
        events.insert(0, site.record_event(rng.choice("ab"), kind, text))
    since, until = events[30]["time"], events[5]["time"]
    filters = [
        [
            (
                {"text": t},
                lambda e, t=t: normalize_plate_key(t) in normalize_plate_key(e["text"] or ""),
            )
            for t in ("o-1", "京")
        ]
        + [
            (
                {"text": texts[0]},
                lambda e: normalize_plate_key(e["text"] or "") == normalize_plate_key(texts[0]),
            )
        ],
        [({"camera": "a"}, lambda e: e["camera"] == "a")],
        [({"list": "staff"}, lambda e: e["lists"])],
        [({"event": "left"}, lambda e: e["event"] == "left")],
        [({"since": since, "until": until}, lambda e: since <= e["time"] < until)],
    ]
    with site.database.read_transaction() as db:
        for mix in itertools.product(*([({}, bool), *each] for each in filters)):
            given = {name: value for fields, _ in mix for name, value in fields.items()}
            found, before = [], None
            while before or not found:
                rows, before = find_events(db, EventQuery(**given, before=before, limit=7))
                found.append([str(row.id) for row in rows])
            wanted = [e["id"] for e in events if all(fits(e) for _, fits in mix)]
            assert list(itertools.chain(*found)) == wanted, given
    assert (
        site.find_events(text="Z")
        == site.find_events(camera="c")
        == site.find_events(list="other")
        == []
    )


def test_a_search_within_a_list_knows_corrections_and_an_earlier_releases_events(storage):
    def found(site):
        return [
            e["id"] for e in site.find_events(list="staff", camera="a", event="read", text="D45")
        ]

    with open_site(**storage) as site:
        site.put_list("staff", "AB123", "CD456")
        read = site.record_vehicle("a", "AB123")
        site.record_vehicle("a", "AB123")
        site.record_vehicle("b", "CD456")
        with site.database.write_transaction() as db:
            correct_vehicle_text(db, int(read["id"]), "CD456", site.get_timestamp_us())
        assert found(site) == [read["id"]]
        with site.database.write_transaction() as db:
            undo_format_4(db)
            for column in ("camera", "kind", "key"):
                db.exec_driver_sql(f"ALTER TABLE matches DROP COLUMN {column}")
            db.exec_driver_sql("UPDATE alembic_version SET version_num = '2'")
    with open_site(**storage) as site:
        assert found(site) == [read["id"]]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("AB123", "AB123"),
        ('Müller, "M"\nvan', 'Müller, "M"\nvan'),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("\t-1", "\t'-1"),
        (["+49", "a;=1"], "'+49 | a;'=1"),
        ("0123", "'0123"),
        ("12E34", "'12E34"),
        (0.5, "0.5"),
    ],
)
def test_an_export_holds_no_formula(value, cell):
    text = "".join(generate_csv_chunks(["label"], [[{"label": value}]]))
    assert list(csv.reader(io.StringIO(text))) == [["\ufefflabel"], [cell]]
