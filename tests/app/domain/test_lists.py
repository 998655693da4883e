import codecs
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain.fuzzy_matching import is_one_edit_apart
from app.domain.list_import import parse_list_csv
from plate_locator import OptionError
from tests.sites import open_site


def lists_of(site, text, **more):
    return site.record_event("gate", "read", text, **more)["lists"]


def test_a_match_needs_a_confident_text_with_the_same_key(site):
    site.put_list("staff", {"text": "b-oi 1234", "label": "Van"})
    site.put_list("all", "B011234", "XY999")
    assert site.record_event("gate", "read", "BO11234")["matches"] == [
        {"list": "all", "label": "", "forgiven": False},
        {"list": "staff", "label": "Van", "forgiven": False},
    ]
    assert lists_of(site, "BOI1234", score=0.89) == []
    for other in ("BOI1235", "BOI123", "BOI12345", None):
        assert lists_of(site, other) == []


def test_fuzzy_matching_is_set_per_list_and_flagged_in_the_event(site):
    site.put_list("strict", "AB1234", "AB1236")
    site.put_list("lenient", "AB1234", "XY12", forgiving=True)
    for text in ("AB1235", "8B1234", "B1234", "AB12345"):
        assert site.record_event("gate", "read", text)["matches"] == [
            {"list": "lenient", "label": "", "forgiven": True}
        ]
    assert lists_of(site, "AB1236") == ["strict"]  # it is known to be another vehicle
    assert lists_of(site, "AB1255") == lists_of(site, "XY13") == []
    assert lists_of(site, "AB1235", score=0.6) == []


@pytest.fixture
def two_hours_east(monkeypatch):
    monkeypatch.setenv("TZ", "EET-2")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_dates_are_whole_local_days(tmp_path, two_hours_east):
    with open_site(data=tmp_path) as site:
        site.put_list(
            "day", {"text": "A1", "valid_from": "2030-05-02", "valid_until": "2030-05-02"}
        )
        site.put_list("hour", {"text": "A1", "valid_until": "2030-05-01T22:00:00Z"})
        site.put_list("ever", {"text": "A1", "valid_until": "9999-12-31"})
        found = []
        for seconds in (10 * 3600 - 1, 1, 24 * 3600 - 1, 1):  # from noon, UTC
            site.clock.seconds += seconds
            found.append(lists_of(site, "A1"))
    assert found == [["ever", "hour"], ["day", "ever"], ["day", "ever"], ["ever"]]


@given(*[st.text("AB", min_size=5, max_size=7)] * 2)
def test_is_one_edit_apart_agrees_with_edit_distance(first, second):
    cuts = [(first[:i], first[i:]) for i in range(len(first) + 1)]
    edits = {a + char + b[skip:] for a, b in cuts for char in ("A", "B", "") for skip in (0, 1)}
    assert is_one_edit_apart(first, second) == (second in edits - {first})


CLEAN = 'plate,label,valid_until\nB-MW 1234,"Müller, van",2030-05-21\n0123,,\n'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode("utf-16"),
        "sep=;\nStaff cars, 2030;;\n;;\nName;Licence plate;Expiry date;Bay\n"
        "Müller, van; B-MW 1234 ;21.05.2030;4\n\n;0123;\nTotal;2;\n".encode(),
        "Plates\nReg.\tOwner\tTo\nB-MW 1234\tMüller, van\t5/21/2030 0:00\n0123\n".encode(),
    ],
)
def test_a_file_as_spreadsheets_save_it(data):
    assert [(each.text, each.label, each.valid_until) for each in parse_list_csv(data)] == [
        ("BMW1234", "Müller, van", "2030-05-21"),
        ("0123", "", None),
    ]


def test_a_single_column_needs_no_header_and_an_ambiguous_date_takes_an_option():
    assert [each.text for each in parse_list_csv(b"AB 123\nCD456\n")] == ["AB123", "CD456"]
    for order, wanted in (("dmy", "2030-02-01"), ("mdy", "2030-01-02")):
        assert parse_list_csv(b"plate,until\nA1,01/02/2030", order)[0].valid_until == wanted


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (b"1,AB123\n2,CD456", "no header"),
        (b"plate,until\nA1,01/02/2030", "line 2.*day or the month"),
        (b"plate,until\nA1,May 2030", "line 2.*not a date"),
        (b"plate,until\nA1,47604", "line 2.*not a date"),
        (b"plate,bis\nA1,1.5.2030", "line 2.*'bis' holds dates"),
        (b"plate,from,until\nA1,2030-05-02,2030-05-01", "line 2.*after"),
        (b"plate,label\nA1,x\n,y", "line 3: text"),
        (b"plate,label\nA1,Smith, J", "line 2.*more cells"),
        (b'plate,label\nA1,"open\nA2,x', "not valid CSV"),
        (b"plate\n1.23E+11", "line 2.*as text"),
    ],
)
def test_an_ambiguous_file_is_rejected_with_its_cause(data, cause):
    with pytest.raises(OptionError, match=cause):
        parse_list_csv(data)
