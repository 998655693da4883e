"""Parses and validates a URL that may hold a password."""

import re
from contextlib import suppress
from urllib.parse import SplitResult, quote, urlsplit

CAMERA_SCHEMES = "rtsp", "rtsps", "http", "https"
_CREDENTIALS = re.compile(r"([^:/?#]+://)([^/?#]*)@")


def escape_credentials(url: str) -> str:
    """`url`, with its user name and password percent-encoded. Existing escapes are kept.

    `urlsplit` takes brackets there for an IPv6 address and refuses characters such as `＃`, and
    SQLAlchemy ends a password at its first `@`.
    """
    if not (match := _CREDENTIALS.match(url)):
        return url
    return f"{match[1]}{quote(match[2], safe='%:')}@{url[match.end() :]}"


def split_url(url: str, *schemes: str) -> SplitResult:
    """Its parts, with percent-encoded credentials. The host may be missing.

    Raises:
        ValueError: It is invalid or has none of `schemes`. The message quotes no part of it.
    """
    if url.partition("://")[0].lower() not in schemes:
        raise ValueError(f"it must start with {' or '.join(f'{each}://' for each in schemes)}")
    with suppress(ValueError):
        parts = urlsplit(escaped := escape_credentials(url))
        # An @ after the host ends a password that holds / or ?, which would be taken for a path.
        if parts.port != 0 and escaped.count("@") == parts.netloc.count("@") and url.isprintable():
            return parts
    raise ValueError(
        "it has no valid host and port; in a password or a path, write @ / # ? as %40 %2F %23 %3F"
    )
