"""Authenticates requests by key or by network address, and authorizes them."""

import base64
import hashlib
import hmac
import ipaddress
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from starlette.requests import Request

from ..settings import Settings
from .errors import HttpError

API_KEY_ADVICE = (
    "Make one with: export PLATE_LOCATOR_API_KEYS="
    "$(python3 -c 'import secrets; print(secrets.token_hex(12))')"
)
_ADMIN_KEY_ADVICE = API_KEY_ADVICE.replace("API_KEYS", "ADMIN_KEYS")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-proto", "x-real-ip")


class Authorizer:
    """With keys, a request needs one. With none, it must come from a program on this machine."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._hashes = [_hash_key(key.get_secret_value().encode()) for key in settings.api_keys]
        self._admin_hashes = [
            _hash_key(key.get_secret_value().encode()) for key in settings.admin_keys
        ]

    def check_client(self, request: Request, *other_keys: str | None) -> None:
        """Raises `HttpError` unless the request may use the service."""
        if self.has_key(request, *other_keys):
            return
        if self._hashes:
            raise HttpError(401, "unauthorized", "the API key is missing or wrong")
        self._check_local(request)

    def check_admin(self, request: Request) -> None:
        """Raises `HttpError` unless the request may read and change the site.

        With no key of either kind, whoever is at this machine may. Once there is an API key, the
        service may be open to a network, and only an admin key will do.
        """
        headers = request.headers
        if not (self._hashes or self._admin_hashes):
            self._check_local(request)
            # Left to its defaults, nginx adds no header and names us as the host, in HTTP/1.0.
            if request.scope.get("http_version") == "1.0" or any(map(headers.get, _PROXY_HEADERS)):
                message = "through a proxy, the site needs an admin key."
                raise HttpError(403, "forbidden", f"{message} {_ADMIN_KEY_ADVICE}")
        elif not self._is_admin(request):
            hint = "" if self._admin_hashes else f", and none is set. {_ADMIN_KEY_ADVICE}"
            if self.has_key(request):
                raise HttpError(403, "forbidden", f"the site needs an admin key{hint}")
            raise HttpError(401, "unauthorized", f"the admin key is missing or wrong{hint}")
        # A browser that remembers a Basic password sends it with any other site's form.
        is_json = headers.get("content-type", "").lower().startswith("application/json")
        if request.method == "POST" and "origin" in headers and not is_json:
            raise HttpError(
                403, "forbidden", "from a web page, send Content-Type: application/json"
            )

    def has_key(self, request: Request, *other_keys: str | None) -> bool:
        """Whether the Authorization header, or one of `other_keys`, is a key.

        An admin key counts only in the header, so that nobody is led to put one in a URL.
        """
        encoded_keys = [key.encode(errors="replace") for key in other_keys if key]
        is_known = _has_matching_key([parse_credentials(request)[1], *encoded_keys], self._hashes)
        return is_known or self._is_admin(request)

    def is_trusted(self, request: Request) -> bool:
        """Whether a program, and not a web page in a browser, sent this from a trusted network.

        Every address that the request passed through must be trusted, so a forged header can only
        lose trust. A proxy of the operator's own is left out, if it says whom it forwards for.
        """
        headers, peer = request.headers, request.client.host if request.client else ""
        if "origin" in headers or "sec-fetch-site" in headers:  # browsers add these to any POST
            return False
        forwarded_for = ",".join(headers.getlist("x-forwarded-for") + headers.getlist("x-real-ip"))
        client_addresses = (
            [each.strip() for each in forwarded_for.split(",")] if forwarded_for else []
        )
        if not client_addresses and "forwarded" in headers:
            return False
        if not (client_addresses and _is_within(peer, self._settings.proxy_networks)):
            client_addresses.append(peer)
        return all(_is_within(each, self._settings.trusted_networks) for each in client_addresses)

    def _is_admin(self, request: Request) -> bool:
        return _has_matching_key([parse_credentials(request)[1]], self._admin_hashes)

    def _check_local(self, request: Request) -> None:
        # `serve` will not listen beyond loopback without a key, but a bare uvicorn will.
        listening_on = (request.scope.get("server") or [""])[0]
        # A web site can point a name of its own at 127.0.0.1, so the name must be a local one.
        host = request.headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        is_local = is_loopback(name) or name in ("localhost", self._settings.host.lower())
        if not is_local or (_parse_address(listening_on) and not is_loopback(listening_on)):
            message = "without a key, the service answers only at localhost and loopback addresses."
            raise HttpError(403, "forbidden", f"{message} {API_KEY_ADVICE}")
        origin = request.headers.get("origin", f"http://{host}").lower()
        is_cross_site = request.headers.get("sec-fetch-site") == "cross-site"
        if is_cross_site or origin.partition("://")[2] != host:
            message = "without a key, other web sites may not use the service"
            raise HttpError(403, "forbidden", message)


def parse_credentials(request: Request) -> tuple[bytes, bytes]:
    """The user name and the key in the Authorization header. Either may be empty."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    token = value.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            user, _, key = base64.b64decode(token).partition(b":")
        except ValueError:
            return b"", b""
        return user, key
    return b"", token if scheme.lower() in ("bearer", "token") else b""


def is_loopback(text: str) -> bool:
    """Whether `text` is an IP address that only this machine can reach."""
    address = _parse_address(text)
    return address is not None and address.is_loopback


def _is_within(text: str, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    address = _parse_address(text)
    return address is not None and any(address in network for network in networks)


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _has_matching_key(keys: Sequence[bytes], hashes: Sequence[bytes]) -> bool:
    # `any` would short-circuit, and its timing would reveal which key matched.
    matches = (hmac.compare_digest(key, known) for key in map(_hash_key, keys) for known in hashes)
    return sum(matches) > 0


def _hash_key(key: bytes) -> bytes:
    """Hashes are all of one length, so comparing them does not reveal a key's."""
    return hashlib.sha256(key).digest()
