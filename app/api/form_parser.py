"""Splits multipart and URL-encoded forms, in memory.

python-multipart's parsers refuse forms that cameras send: lines that end in LF alone, a part with
no name, and a last part with no boundary after it.
"""

import binascii
import re
from dataclasses import dataclass
from itertools import islice

from python_multipart.multipart import parse_options_header

from .errors import HttpError, create_bad_request_error

MAX_FIELD_BYTES = 100_000
"""In bytes, of a part that is a text and not a file."""
_MAX_HEADER_BYTES = 8192
_MAX_BOUNDARY_LENGTH = 256
_FIRST_BOUNDARY = re.compile(rb"[\r\n]{0,8}--([!-~]{1,%d})\r?\n" % _MAX_BOUNDARY_LENGTH)
_END_OF_HEADERS = re.compile(rb"\n(\r?)\n")
_URL_ENCODED = re.compile(rb"[\w%.\[\]-]{1,100}=")


@dataclass(frozen=True)
class Part:
    name: str
    data: bytes
    filename: str | None = None
    content_type: str = ""

    @property
    def text(self) -> str:
        return self.data.decode("utf-8-sig", "replace")


def parse_form(content_type: str, body: bytes, max_parts: int) -> list[Part] | None:
    """The parts of a form, in order, or None if the body is not a form.

    Raises:
        HttpError: The form is malformed, cut short, or has over `max_parts` parts.
    """
    media_type, parameters = parse_options_header(content_type)
    first_line = _FIRST_BOUNDARY.match(body)  # hand-built requests may not declare their boundary
    if media_type.startswith(b"multipart/") or first_line:
        boundary = parameters.get(b"boundary") or (first_line[1] if first_line else b"")
        if not 0 < len(boundary) <= _MAX_BOUNDARY_LENGTH:
            raise create_bad_request_error("the multipart content type names no usable boundary")
        return _parse_multipart(body, boundary, max_parts)
    if media_type.endswith(b"urlencoded") and _URL_ENCODED.match(body):
        return _parse_url_encoded(body, max_parts)
    return None


def _create_too_many_parts_error(max_parts: int) -> HttpError:
    return HttpError(413, "too_many_parts", f"the form has over {max_parts} parts")


def _parse_multipart(body: bytes, boundary: bytes, max_parts: int) -> list[Part]:
    delimiter = rb"--%b(?:(--)|[ \t]{0,64}\r?\n|\Z)" % re.escape(boundary)
    # Two patterns, since a search is fast only for one that starts with fixed bytes.
    first, later = re.match(delimiter, body), re.finditer(b"\n" + delimiter, body)
    delimiters = [*([first] if first else []), *islice(later, max_parts + 2)]
    if not delimiters:
        raise create_bad_request_error(
            "the multipart body is malformed, or its boundary does not match"
        )
    parts: list[Part] = []
    for opening, closing in zip(delimiters, [*delimiters[1:], None], strict=True):
        if opening[1] or (parts and not closing and not body[opening.end() :].strip()):
            break
        if len(parts) == max_parts:
            raise _create_too_many_parts_error(max_parts)
        parts.append(_parse_part(body, opening.end(), closing.start() + 1 if closing else None))
    return parts


def _parse_part(body: bytes, start: int, end: int | None) -> Part:
    """`end` is None if no boundary follows. A truncated image then fails to decode."""
    stop = len(body) if end is None else end
    blank_line = _END_OF_HEADERS.search(body, start - 1, min(stop, start + _MAX_HEADER_BYTES))
    if not blank_line or (end is None and blank_line.end() == stop):
        raise create_bad_request_error("the multipart body is cut short or malformed")
    lines = (line.partition(b":") for line in body[start : blank_line.start()].splitlines())
    headers = {name.strip().lower(): value.strip() for name, _, value in lines}
    if end is not None:  # the last line end belongs to the boundary
        stop -= 2 if blank_line[1] and body.endswith(b"\r\n", 0, stop) else 1
    _, disposition = parse_options_header(headers.get(b"content-disposition"))
    name = disposition.get(b"name") or headers.get(b"content-id", b"")
    filename = disposition.get(b"filename")
    return Part(
        name.decode(errors="replace"),
        body[blank_line.end() : stop],
        None if filename is None else filename.decode(errors="replace"),
        headers.get(b"content-type", b"").decode("latin-1").lower(),
    )


def _parse_url_encoded(body: bytes, max_parts: int) -> list[Part]:
    if body.count(b"&") >= max_parts:
        raise _create_too_many_parts_error(max_parts)
    pairs = (pair.partition(b"=") for pair in body.split(b"&") if pair)
    return [
        Part(_unquote(name).decode(errors="replace"), _unquote(value)) for name, _, value in pairs
    ]


def _unquote(text: bytes) -> bytes:
    """Quoted-printable's =2F is a URL's %2F. `urllib` would make an object for every escape."""
    return binascii.a2b_qp(text.replace(b"=", b"=3D").translate(bytes.maketrans(b"%+", b"= ")))
