"""Extracts every image from a camera's push, wherever its firmware put it.

A camera ignores the response, so an image that is missed is lost silently. Anything with an image's
signature counts, and so does anything that is labelled as an image.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from plate_locator import ImageError
from plate_locator.imaging.formats import SUFFIXES

from ..sources.push_attachments import Attachment, AttachmentKind, classify_attachment
from .encodings import MAX_JSON_VALUES, get_first_character, is_base64_image, parse_json
from .errors import HttpError
from .form_parser import MAX_FIELD_BYTES, Part, parse_form
from .payload_parser import find_image, open_image

_IMAGE_KEYS = ("image", "images")
_XML_TEXT = re.compile(rb"[>\[\"]([\w\s+/=:;,-]{64,})")  # in an element, CDATA or an attribute


@dataclass
class ParsedPush:
    attachments: list[Attachment] = field(default_factory=list)
    fields: list[tuple[str, Any]] = field(default_factory=list)
    """A form's text fields, or the top level of JSON."""


def parse_push(content_type: str, body: bytes, max_parts: int) -> ParsedPush:
    """A heartbeat, or an event without an image, has no attachments.

    Raises:
        HttpError: The form or the JSON is malformed, or has over `max_parts` parts or pictures.
    """
    push, whole_body = ParsedPush(), Part("", body, content_type=content_type.lower())
    if not body or body.isspace():
        return push
    candidates: Iterator[tuple[AttachmentKind, Any]]
    if (
        not find_image(whole_body)
        and (parts := parse_form(content_type, body, max_parts)) is not None
    ):
        candidates = (each for part in parts for each in _find_in_part(part, is_whole_body=False))
        push.fields = [(part.name, part.text) for part in parts if len(part.data) < MAX_FIELD_BYTES]
    elif get_first_character(body) == b"{":
        content = parse_json(body)
        candidates = _find_in_json(content, (), AttachmentKind.UNKNOWN)
        push.fields = list(content.items())
    else:
        candidates = _find_in_part(whole_body, is_whole_body=True)
    entries = list(islice(candidates, max_parts + 1))
    if len(entries) > max_parts:
        raise HttpError(413, "too_many_parts", f"the push has over {max_parts} pictures")
    push.attachments = [_open_attachment(*entry) for entry in entries]
    return push


def _open_attachment(kind: AttachmentKind, entry: Any) -> Attachment:
    try:
        return Attachment(kind, open_image(entry))
    except (ImageError, HttpError) as error:
        # Its traceback would keep the body in memory until the next garbage collection.
        error.__context__ = None
        return Attachment(kind, error.with_traceback(None))


def _find_in_part(part: Part, is_whole_body: bool) -> Iterator[tuple[AttachmentKind, Any]]:
    kind = classify_attachment(f"{part.filename} {part.name}")
    start = get_first_character(part.data)
    is_labelled = (
        part.content_type.startswith("image/")
        or (part.filename or "").lower().endswith(tuple(SUFFIXES))
        or part.name in _IMAGE_KEYS
    )
    if image := find_image(part):
        yield kind, image
    elif (is_labelled and part.data) or (is_whole_body and b"\0" in part.data):
        yield kind, part.data
    elif start == b"<":
        texts = (match[1] for match in islice(_XML_TEXT.finditer(part.data), MAX_JSON_VALUES))
        yield from ((kind, text.decode()) for text in texts if is_base64_image(text))
    elif start in (b"{", b"["):
        try:
            content = parse_json(part.data)
        except HttpError:
            return  # only text that happens to start with a bracket
        yield from _find_in_json(content, (), kind)


def _find_in_json(
    value: Any, keys: tuple[str, ...], kind: AttachmentKind
) -> Iterator[tuple[AttachmentKind, Any]]:
    """Dahua's scene is at Picture.NormalPic.Content: a key on the way down names the kind."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if inner and isinstance(inner, dict | list | str):
                inner_kind = classify_attachment(name) if kind == AttachmentKind.UNKNOWN else kind
                yield from _find_in_json(inner, (*keys, name), inner_kind)
    elif isinstance(value, list):
        for inner in value:
            yield from _find_in_json(inner, keys, kind)
    elif isinstance(value, str) and value:
        is_image_field = len(keys) == 1 and keys[0] in _IMAGE_KEYS
        is_dahua_content = keys[:1] == ("Picture",) and keys[-1] == "Content"
        if is_image_field or is_dahua_content or is_base64_image(value):
            yield kind, value
