"""Extracts the images and the fields from a program's request body."""

from dataclasses import dataclass, field
from typing import Any

from plate_locator import Picture
from plate_locator.imaging.formats import has_image_signature

from .encodings import decode_base64, get_first_character, is_base64_image, parse_json
from .errors import create_bad_request_error
from .form_parser import MAX_FIELD_BYTES, Part, parse_form

_IMAGE_FIELDS = ("image", "images", "upload")


@dataclass
class Payload:
    images: list[Any] = field(default_factory=list)
    """Bytes, base64, or any JSON value in an image's field. `open_image` validates each."""
    fields: list[tuple[str, Any]] = field(default_factory=list)
    filename: str | None = None


def parse_payload(content_type: str, body: bytes, max_parts: int) -> Payload:
    """An image of any content type, raw or in base64; a form; or JSON with base64."""
    if has_image_signature(body):
        return Payload([body])
    if is_base64_image(body):
        return Payload([body.decode("utf-8-sig", "replace")])
    if (parts := parse_form(content_type, body, max_parts)) is not None:
        return _parse_form_payload(parts)
    if get_first_character(body) == b"{":
        return _parse_json_payload(parse_json(body))
    return Payload([body] if body else [])


def open_image(entry: Any) -> Picture:
    """Open one of `Payload.images`. Only its header is read."""
    return Picture(entry if isinstance(entry, bytes) else decode_base64(entry))


def find_image(part: Part) -> bytes | str | None:
    """A part's image, detected by content alone, since clients' content types are unreliable."""
    if has_image_signature(part.data):
        return part.data
    if is_base64_image(part.data):
        return part.text.replace(" ", "+")  # an unescaped + in a URL-encoded form reads as a space
    return None


def _parse_json_payload(fields: dict[str, Any]) -> Payload:
    images = fields.pop("images", [])
    if not isinstance(images, list):
        raise create_bad_request_error("'images' must be a list of base64 strings")
    single = [fields.pop(name) for name in _IMAGE_FIELDS if fields.get(name) is not None]
    return Payload(single + images, list(fields.items()))


def _parse_form_payload(parts: list[Part]) -> Payload:
    payload = Payload()
    for part in parts:
        if image := find_image(part):
            payload.images.append(image)
        elif part.filename is not None or (part.content_type.startswith("image/") and part.data):
            payload.images.append(part.data)
        elif len(part.data) > MAX_FIELD_BYTES:
            raise create_bad_request_error(
                f"a form field is over {MAX_FIELD_BYTES // 1000} kB, and no picture"
            )
        else:
            payload.fields.append((part.name, part.text))
        payload.filename = payload.filename or part.filename
    return payload
