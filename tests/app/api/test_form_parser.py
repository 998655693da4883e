"""The form splitter, against what httpx and urllib write."""

from urllib.parse import urlencode

import httpx
from hypothesis import given
from hypothesis import strategies as st

from app.api.form_parser import parse_form

PIECES = [b"\r", b"\n", b"\r\n", b"-", b"x--edge\r\n", b"\r\n--edges", b"=", b"%41", b"+", b"&"]
VALUES = st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=8).map(b"".join)
FIELDS = st.lists(st.tuples(st.sampled_from(["a", "b[]", "a.b"]), VALUES), min_size=1, max_size=4)


@given(FIELDS)
def test_multipart_values_come_back_byte_for_byte(fields):
    content_type = "multipart/form-data; boundary=edge"
    request = httpx.Request("POST", "/", files=fields, headers={"Content-Type": content_type})
    parts = parse_form(content_type, request.read(), 4)
    assert [(part.name, part.data) for part in parts] == fields


@given(FIELDS)
def test_url_encoded_values_come_back_byte_for_byte(fields):
    parts = parse_form("application/x-www-form-urlencoded", urlencode(fields).encode(), 4)
    assert [(part.name, part.data) for part in parts] == fields


def test_with_lf_alone_a_value_keeps_its_last_carriage_return():
    (part,) = parse_form("multipart/form-data; boundary=b", b"--b\nA: 1\n\nvalue\r\n--b--\n", 1)
    assert part.data == b"value\r"
