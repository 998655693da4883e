"""Lenient decoding of clients' JSON and base64."""

import base64
import codecs
from typing import Any

from pydantic_core import from_json

from plate_locator.errors import describe_json
from plate_locator.imaging.formats import has_image_signature

from .errors import HttpError, create_bad_request_error

MAX_JSON_VALUES = 100_000
_SIGNATURE_CHARACTERS = 32  # 24 bytes, which hold any format's signature


def get_first_character(body: bytes) -> bytes:
    """The first that is not a space or a byte-order mark: `{` for JSON, `<` for XML."""
    return body[:256].removeprefix(codecs.BOM_UTF8).lstrip()[:1]


def parse_json(text: bytes) -> Any:
    """Text that is not UTF-8 is replaced: cameras write plates in their own code page."""
    # Counted first: parsed, a body of nothing but brackets would take thirty times its size.
    if text.count(b",") + text.count(b"[") + text.count(b"{") > MAX_JSON_VALUES:
        raise HttpError(413, "too_many_values", f"the JSON has over {MAX_JSON_VALUES} values")
    if not text.isascii():
        text = text.decode("utf-8-sig", "replace").encode()
    try:
        return from_json(text, cache_strings=False)
    except ValueError as error:
        raise create_bad_request_error(
            f"the JSON is not valid: {describe_json(str(error))}"
        ) from None


def decode_base64(text: Any) -> bytes:
    """Plain, URL-safe, wrapped in lines, unpadded, or as a data: URL."""
    if not isinstance(text, str):
        raise create_bad_request_error("a picture in JSON must be a base64 string")
    if "://" in text[:16]:
        raise create_bad_request_error(
            "send the picture itself, in base64: the service never fetches a URL"
        )
    try:
        return base64.urlsafe_b64decode(_strip_data_url_prefix(text) + "==")
    except ValueError:
        raise create_bad_request_error("the picture is not valid base64") from None


def is_base64_image(text: str | bytes) -> bool:
    """Whether `text` starts with an image format's signature in base64."""
    if len(text) < _SIGNATURE_CHARACTERS:
        return False
    start = text[:256] if isinstance(text, str) else text[:256].decode("utf-8-sig", "replace")
    characters = "".join(_strip_data_url_prefix(start).split())[:_SIGNATURE_CHARACTERS]
    try:
        return has_image_signature(base64.b64decode(characters, b"-_", validate=True))
    except ValueError:
        return False


def _strip_data_url_prefix(text: str) -> str:
    text = text.lstrip()
    return text.partition(",")[2] if text.startswith("data:") else text
