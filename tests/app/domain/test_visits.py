import pytest

from app.domain.corrections import correct_vehicle_text
from app.domain.visits import close_visit, count_inside
from tests.sites import DAY


def outline(site):
    return [(visit["text"], visit["status"]) for visit in site.find_visits()]


def fix(site, event, text):
    with site.database.write_transaction() as db:
        correct_vehicle_text(db, int(event["id"]), text, site.get_timestamp_us())


@pytest.mark.parametrize(
    ("passages", "visits"),
    [
        ("", ""),
        ("gate:AB123", ""),
        ("entry:AB123 entry:CD456 exit:AB123", "AB123:left CD456:inside"),
        ("entry:OI123 exit:01123", "OI123:left"),
        ("exit:AB123 entry:AB123", "AB123:missed_entry AB123:inside"),
        ("entry:AB123 entry:AB123 exit:AB123", "AB123:missed_exit AB123:left"),
        ("entry:AB123 exit:AB123 exit:AB123", "AB123:left AB123:missed_entry"),
        ("entry:AB1234 exit:A81234", "AB1234:left"),
        ("entry:AB1234 exit:AB123", "AB1234:left"),
        ("entry:AB123 entry:AB124 exit:AB124", "AB123:inside AB124:left"),
        ("entry:AB123 entry:AB124 exit:AB125", "AB123:inside AB124:inside AB125:missed_entry"),
        ("entry:AB1234 exit:AB1255", "AB1234:inside AB1255:missed_entry"),
        ("entry:AB12 exit:AB13", "AB12:inside AB13:missed_entry"),
    ],
)
def test_entries_pair_with_exits(site, passages, visits):
    for passage in passages.split():
        site.record_vehicle(*passage.split(":"))
    assert " ".join(map(":".join, outline(site))) == visits
    with site.database.read_transaction() as db:
        assert count_inside(db) == visits.count("inside")


def test_a_visit_has_its_times_and_its_events(site):
    entry = site.record_vehicle("entry", "AB123")
    site.clock.seconds += 100
    assert [(v["exited"], v["seconds"]) for v in site.find_visits(status="inside")] == [(None, 100)]
    leaving = site.record_vehicle("exit", "AB128", after=500)
    (visit,) = site.find_visits()
    assert (visit["entered"], visit["exited"]) == (entry["time"], leaving["time"])
    assert (visit["entry_event"], visit["exit_event"]) == (entry["id"], leaving["id"])
    assert (visit["seconds"], visit["exit_text"]) == (600, "AB128")


def test_a_visit_expires_but_a_later_exit_is_still_paired(site):
    site.record_vehicle("entry", "AB123")
    site.record_vehicle("entry", "CD456", after=2 * DAY)
    site.clock.seconds += 6 * DAY
    site.run_maintenance()
    assert outline(site) == [("AB123", "expired"), ("CD456", "inside")]
    site.record_vehicle("exit", "AB123", after=0)
    assert site.find_visits()[0]["seconds"] == 8 * DAY


def test_the_text_that_a_vehicle_leaves_with_replaces_the_first(site):
    site.record_vehicle("entry", "AB123")
    site.record_vehicle("entry", "CD456")
    site.record_event("exit", "read", "AB123", "car")
    assert outline(site) == [("AB123", "left"), ("CD456", "inside")]
    site.record_event("exit", "left", "CD456", "car")
    assert outline(site) == [("AB123", "inside"), ("CD456", "left")]


@pytest.mark.parametrize("wrong", ["entry", "exit"])
@pytest.mark.parametrize("misread", ["XY999", None])
def test_a_correction_pairs_the_visit_and_is_remembered(site, wrong, misread):
    site.put_list("staff", "AB123")
    reads = {
        c: site.record_vehicle(c, misread if c == wrong else "AB123") for c in ("entry", "exit")
    }
    site.record_vehicle("entry", "AB123")
    fix(site, reads[wrong], "ZZ777")
    fix(site, reads[wrong], "AB123")
    assert outline(site) == [("AB123", "left"), ("AB123", "inside")]
    assert site.find_visits()[0]["seconds"] == 60
    events = site.find_events(vehicle=reads[wrong]["vehicle"], list="staff", text="b12")
    assert [event["corrected"]["text"] for event in events] == [misread, misread, None]
    assert events[0]["corrected"]["lists"] == []
    assert site.find_events(text="XY") == site.find_events(text="ZZ") == []


def test_a_correction_outlasts_the_vehicles_later_events(site):
    fix(site, site.record_event("entry", "read", "XY999", "car"), "AB123")
    left = site.record_event("entry", "left", "XY998", "car")
    assert (left["text"], left["corrected"]["text"]) == ("AB123", "XY998")
    assert outline(site) == [("AB123", "inside")]


def test_an_operator_closes_a_visit(site):
    entry = site.record_vehicle("entry", "AB123")
    site.clock.seconds += 30
    with site.database.write_transaction() as db:
        close_visit(db, int(entry["id"]), site.get_timestamp_us())
    fix(site, entry, "CD456")
    assert [(v["text"], v["status"], v["seconds"]) for v in site.find_visits()] == [
        ("CD456", "closed", 30)
    ]
