"""Validates cameras' URLs, and masks their secrets, which the API never returns."""

import re

from plate_locator import OptionError

from ..net.urls import CAMERA_SCHEMES, split_url

MASK = "***"
# A user name with no password may be a token. Many cameras take the password in the query or the
# path instead, as in `?user=admin&pwd=...` and `/user=admin_password=..._channel=1`.
_SECRET = re.compile(
    r"(?P<user>^\w+://(?:[^:/?#]*:)?)[^/?#]+(?=@)"
    r"|(?P<name>(?:pas|pw|key|token|secret|auth|sig|credential)\w{0,20}=|[?&]p=)[^&]+",
    re.IGNORECASE,
)


def check_url(url: str) -> str:
    """Raises ValueError, which does not quote the URL."""
    if not split_url(url, *CAMERA_SCHEMES).hostname:
        raise ValueError("it has no host")
    return url


def mask_secrets(url: str) -> str:
    return _SECRET.sub(lambda secret: _get_secret_prefix(secret) + MASK, url)


def restore_secrets(url: str, stored_url: str | None) -> str:
    """`url`, with each mask replaced by the corresponding secret of `stored_url`.

    Raises:
        OptionError: `stored_url` has no such secret, or has another scheme, host or port.
    """
    is_same_origin = stored_url is not None and _get_origin(stored_url) == _get_origin(url)
    stored_secrets = list(_SECRET.finditer(stored_url or "")) if is_same_origin else []

    def restore_secret(secret: re.Match[str]) -> str:
        if secret[0] != _get_secret_prefix(secret) + MASK:
            return secret[0]
        for each in stored_secrets:
            if _get_secret_prefix(each) == _get_secret_prefix(secret):
                stored_secrets.remove(each)
                return each[0]
        raise OptionError(
            f"url: {MASK} keeps a password only for the same scheme, host, port and user; "
            "type it again"
        )

    return _SECRET.sub(restore_secret, url)


def _get_secret_prefix(secret: re.Match[str]) -> str:
    return secret["user"] or secret["name"]


def _get_origin(url: str) -> tuple[object, ...]:
    parts = split_url(url, *CAMERA_SCHEMES)
    return parts.scheme, parts.hostname, parts.port
