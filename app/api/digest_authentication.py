"""HTTP Digest (RFC 7616, with MD5), the only way in which Dahua cameras can send a password."""

import hashlib
import hmac
import re
import time
from collections.abc import Sequence

from pydantic import SecretStr
from starlette.requests import Request

from ..net.authentication import parse_auth_parameters
from .errors import HttpError

_REALM = "plate-locator"
_NONCE_LIFETIME_SECONDS = 300


def authenticate_digest(request: Request, keys: Sequence[SecretStr]) -> str:
    """The user name of a request whose Digest password is one of `keys`.

    The nonce is the time, so any replica can check what another issued.

    Raises:
        HttpError: A 401 with a new challenge.
    """
    header, now = request.headers.get("authorization", "")[:2000], int(time.time())
    parameters = parse_auth_parameters(header)
    user, nonce = parameters.get("username", ""), parameters.get("nonce", "")
    qop_fields = (
        [parameters.get(name, "") for name in ("nc", "cnonce", "qop")]
        if "qop" in parameters
        else []
    )
    target = _compute_md5(request.method, parameters.get("uri", ""))
    # Headers are read as Latin-1, so a key's UTF-8 is put in the same form.
    passwords = [key.get_secret_value().encode().decode("latin-1") for key in keys]
    expected = [
        _compute_md5(_compute_md5(user, _REALM, each), nonce, *qop_fields, target)
        for each in passwords
    ]
    response = parameters.get("response", "").encode("latin-1")
    is_valid = sum(hmac.compare_digest(response, each.encode()) for each in expected) > 0
    if (
        is_valid
        and re.fullmatch("[0-9]{1,12}", nonce)
        and abs(now - int(nonce)) <= _NONCE_LIFETIME_SECONDS
    ):
        return user.encode("latin-1").decode(errors="replace")
    challenge = f'Digest realm="{_REALM}", qop="auth", algorithm=MD5, nonce="{now}"'
    headers = {"WWW-Authenticate": challenge + ", stale=true" * is_valid}
    raise HttpError(401, "unauthorized", "the API key is missing or wrong", headers)


def _compute_md5(*parts: str) -> str:
    return hashlib.md5(":".join(parts).encode("latin-1")).hexdigest()
