"""Reads a list of plates from a CSV file, as spreadsheets save it."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import lru_cache
from itertools import islice
from typing import Literal

from dateutil import parser as dates
from pydantic import ValidationError

from plate_locator import OptionError
from plate_locator.errors import describe_problems
from plate_locator.reading.alphabet import normalise

from .lists import MAX_PLATES, Entry

DateOrder = Literal["dmy", "mdy"]
_Row = tuple[int, list[str]]  # a line's number, and its cells

# Each field's headings, as `normalise` leaves them. The earlier one wins.
_HEADINGS = {
    "text": "TEXT PLATE PLATES PLATETEXT PLATENUMBER PLATENO NUMBERPLATE LICENCEPLATE LICENSEPLATE "
    "REGISTRATION REGISTRATIONNUMBER REG VRM",
    "label": "LABEL NAME OWNER DRIVER DESCRIPTION NOTE COMMENT",
    "valid_from": "VALIDFROM FROM START STARTDATE",
    "valid_until": "VALIDUNTIL VALIDTO UNTIL TO END ENDDATE EXPIRES EXPIRY EXPIRYDATE",
}
_HEADER_ADVICE = (
    "name the columns plate, label, valid_from and valid_until; only the first is needed"
)
_MAX_HEADER_SEARCH_ROWS = 30
_DATE_PATTERN = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}\b|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}$")
_SCIENTIFIC_NOTATION = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_TOTAL_ROW = re.compile(r"(grand |sub)?totals?\b.*", re.IGNORECASE)


def parse_list_csv(data: bytes, order: DateOrder | None = None) -> list[Entry]:
    """Raises `OptionError`, with the line number, if any part of the file is ambiguous."""
    header, rows = _find_table(_decode_text(data))
    columns, entries = _map_columns(header), list[Entry]()
    for line, cells in rows:
        if cells == header or _TOTAL_ROW.fullmatch(cells[0]):
            continue
        if len(entries) == MAX_PLATES:
            raise OptionError(f"a list may have up to {MAX_PLATES} plates")
        try:
            entries.append(_parse_entry(cells, header, columns, order))
        except ValidationError as error:
            raise OptionError(f"line {line}: {describe_problems(error.errors())}") from None
        except ValueError as error:
            raise OptionError(f"line {line}: {error}") from None
    return entries


def _decode_text(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise OptionError("the file is not UTF-8 text: save it as 'CSV UTF-8'") from None


def _read_rows(text: str, delimiter: str) -> Iterator[_Row]:
    """The rows that are not blank."""
    file = io.StringIO(text, newline="")
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise OptionError(f"line {reader.line_num} is not valid CSV: {error}") from None


def _find_table(text: str) -> tuple[list[str], Iterator[_Row]]:
    """The header and the rows below it, with the delimiter that gives most known headings."""
    headers = []
    for delimiter in ",;\t|":
        with suppress(OptionError):
            for index, (_, cells) in enumerate(
                islice(_read_rows(text, delimiter), _MAX_HEADER_SEARCH_ROWS)
            ):
                if "text" in (columns := _map_columns(cells)):
                    headers.append(((len(columns), len(cells), -index), delimiter, index, cells))
    if headers:
        _, delimiter, index, header = max(headers, key=lambda each: each[0])
        return header, islice(_read_rows(text, delimiter), index + 1, None)
    # Without a header, only a single column is unambiguous. A first line without a digit is
    # probably a title.
    first = next(_read_rows(text, ","), (0, [""]))[1][0]
    if re.search(r"\d", first) and not re.search(r"[,;\t|]", text):
        return ["plate"], _read_rows(text, ",")
    raise OptionError(f"no header row was found: {_HEADER_ADVICE}")


def _map_columns(header: list[str]) -> dict[str, int]:
    headings = [normalise(re.sub(r"\(.{0,40}\)", "", cell[:100])) for cell in header]
    found = {
        field: [headings.index(name) for name in names.split() if name in headings]
        for field, names in _HEADINGS.items()
    }
    return {field: indexes[0] for field, indexes in found.items() if indexes}


def _parse_entry(
    cells: list[str], header: list[str], columns: dict[str, int], order: DateOrder | None
) -> Entry:
    if any(cells[len(header) :]):
        raise ValueError("it has more cells than the header; put quotes round a label with commas")
    for index, (heading, cell) in enumerate(zip(header, cells, strict=False)):
        # Ignoring a column of end dates would keep those plates valid indefinitely.
        if index not in columns.values() and _DATE_PATTERN.match(cell):
            raise ValueError(
                f"the column '{heading[:40]}' holds dates: name it valid_from or valid_until, or "
                "remove it"
            )
    fields = {field: cells[index] for field, index in columns.items() if index < len(cells)}
    if _SCIENTIFIC_NOTATION.fullmatch(text := fields.get("text", "")):
        raise ValueError(f"the spreadsheet made a plate into {text}: format its column as text")
    for field in ("valid_from", "valid_until"):
        if fields.get(field):
            fields[field] = _parse_date(fields[field][:60], order)
    return Entry.model_validate(fields)


@lru_cache(maxsize=4096)
def _parse_date(text: str, order: DateOrder | None) -> str:
    if re.match(r"\d{4}", text):
        day_first_options = [False]
    elif order:
        day_first_options = [order == "dmy"]
    else:  # nobody writes the month first with dots
        day_first_options = [True] if re.match(r"\d+\.", text) else [True, False]
    try:
        # The parser fills missing parts from `default`, so two defaults expose a partial date.
        candidates = [
            {dates.parse(text, default=default, dayfirst=first) for first in day_first_options}
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        ]
    except ValueError, ArithmeticError:
        candidates = []
    if not candidates or candidates[0] != candidates[1]:
        raise ValueError(f"'{text}' is not a date: write it as 2030-05-01")
    if len(candidates[0]) > 1:
        raise ValueError(f"'{text}' may have the day or the month first: add ?dates=dmy or mdy")
    value = candidates[0].pop()
    # Spreadsheets write a date in a column of times as its midnight.
    is_date = value.time() == time() and value.tzinfo is None
    return (value.date() if is_date else value).isoformat()
