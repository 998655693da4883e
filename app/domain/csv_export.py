"""Events and visits as CSV, escaped so that a spreadsheet neither evaluates nor reformats it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

EVENT_COLUMNS = (
    *("time", "camera", "event", "text", "text_score", "lists", "labels", "direction", "zones"),
    *("corrected", "vehicle"),
)
VISIT_COLUMNS = (
    *("text", "status", "entered", "exited", "seconds"),
    *("entry_camera", "exit_camera", "exit_text"),
)
# Where a formula could start. In many countries a spreadsheet splits rows at semicolons, whatever
# the quotes say, so a cell may also start after one.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]{0,200}[=+\-@＝＋－＠])")
# What a spreadsheet would take for a number, and show changed: 0123, 12E34, or many digits.
_NUMBER = re.compile(r"0\d+|\d+E\d+|\d{12,}", re.IGNORECASE)


def build_event_row(event: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **event,
        "labels": [match["label"] for match in event["matches"] if match["label"]],
        "corrected": event.get("corrected", {}).get("time"),
    }


def generate_csv_chunks(
    columns: Sequence[str], pages: Iterable[Iterable[Mapping[str, Any]]]
) -> Iterator[str]:
    """The header, and then a chunk for each page. Excel needs the byte-order mark to read UTF-8."""
    yield "\ufeff" + ",".join(columns) + "\r\n"
    for page in pages:
        chunk = io.StringIO()
        csv.writer(chunk).writerows([_escape_cell(row[name]) for name in columns] for row in page)
        yield chunk.getvalue()


def _escape_cell(value: object) -> object:
    if isinstance(value, list):
        value = " | ".join(value)
    if not isinstance(value, str):
        return value
    return f"'{value}" if _NUMBER.fullmatch(value) else _FORMULA.sub("'", value)
