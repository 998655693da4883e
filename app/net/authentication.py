"""Basic and Digest authentication, for HTTP and RTSP alike."""

import re
from collections.abc import Generator

import httpx

from .errors import RemoteError

_DIGEST_ALGORITHM = re.compile(r"(MD5|SHA|SHA-256|SHA-512)(-sess)?", re.IGNORECASE)
_MAX_HEADER_LENGTH = 4096  # with an unclosed quote, the time to split one is quadratic
_CHALLENGE_START = re.compile(r"[\w-]+($|\s+[^=\s])")
_PARAMETER = re.compile(r'(?<![\w-])([\w-]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^,]*))')


class PasswordAuth(httpx.Auth):
    """Answers with the scheme that the server asks for, and Digest if it offers both.

    No credentials are sent before the first challenge, since Basic reveals the password. Later
    requests are authenticated preemptively, and any 401 gets one retry.
    """

    def __init__(self, user: str, password: str) -> None:
        self._has_password = bool(user or password)
        self._basic = httpx.BasicAuth(user, password)
        self._digest = httpx.DigestAuth(user, password)
        self._digest_challenge: dict[str, str] = {}
        self._uses_basic = False

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response]:
        """Yields `request`, and yields it again, signed anew, if it is sent back a challenge.

        Raises:
            RemoteError: The server accepts no scheme that we know.
        """
        request.headers.encoding = "utf-8"  # of the user name and the realm
        digest_flow = self._digest.auth_flow(request)
        next(digest_flow)
        if self._uses_basic:
            next(self._basic.auth_flow(request))
        elif self._digest_challenge:
            _echo_optional_parameters(request, self._digest_challenge)
        response = yield request

        challenges = _split_challenges(response.headers)
        if response.status_code != 401 or not (challenges and self._has_password):
            return
        if challenge := next(filter(None, map(_parse_digest_challenge, challenges)), None):
            # httpx reads only the first challenge, and only in this spelling.
            fields = ", ".join(f'{name}="{value}"' for name, value in challenge.items())
            response.headers["WWW-Authenticate"] = f"Digest {fields}"
            try:
                signed = digest_flow.send(response)
            except httpx.ProtocolError, LookupError, ValueError:
                raise RemoteError("its Digest challenge is malformed") from None
            self._uses_basic, self._digest_challenge = False, challenge
            _echo_optional_parameters(signed, challenge)
            yield signed
        elif any(each.lower().startswith("basic") for each in challenges):
            self._uses_basic = True
            yield next(self._basic.auth_flow(request))
        else:
            raise RemoteError(
                "it asks for a kind of authentication other than Basic, or Digest with MD5 or "
                "SHA-256"
            )


def parse_auth_parameters(header: str) -> dict[str, str]:
    """The unquoted values of a challenge or an `Authorization` header, by lower-case name.

    RFC 9110, section 11.2: names ignore case, and `=` may have spaces on either side.
    """
    matches = _PARAMETER.findall(header)
    return {name.lower(): quoted or unquoted.strip() for name, quoted, unquoted in matches}


def _split_challenges(headers: httpx.Headers) -> list[str]:
    """One header may hold several challenges, which commas separate as they do their fields."""
    challenges: list[str] = []
    header = headers.get("WWW-Authenticate", "")[:_MAX_HEADER_LENGTH]
    for item in re.findall(r'(?:[^,"]|"(?:\\.|[^"\\])*")+', header):
        if _CHALLENGE_START.match(item := item.strip()):
            challenges.append(item)
        elif challenges and "=" in item:
            challenges[-1] += f", {item}"
    return challenges


def _parse_digest_challenge(challenge: str) -> dict[str, str] | None:
    """Its parameters, or None unless it is a Digest challenge that httpx can answer."""
    parameters = parse_auth_parameters(challenge)
    if qop_options := re.findall(r"[\w-]+", parameters.pop("qop", "").lower()):
        parameters["qop"] = "auth"
    is_supported = (
        challenge.split()[0].lower() == "digest"
        and {"realm", "nonce"} <= parameters.keys()
        and _DIGEST_ALGORITHM.fullmatch(parameters.get("algorithm", "MD5"))
        and (not qop_options or "auth" in qop_options)
    )
    return parameters if is_supported else None


def _echo_optional_parameters(request: httpx.Request, challenge: dict[str, str]) -> None:
    """httpx always sends an unquoted `algorithm`, and omits an empty `opaque`.

    RTSP servers built on LIVE555 reject any unquoted parameter. So `algorithm` is sent only if
    `challenge` has it, and over RTSP it is quoted, as by FFmpeg. Hikvision's `opaque` is empty.
    """
    algorithm, echoed = challenge.get("algorithm"), ""
    if algorithm:
        quote = '"' if request.url.scheme.startswith("rtsp") else ""
        echoed += f", algorithm={quote}{algorithm}{quote}"
    if challenge.get("opaque") == "":
        echoed += ', opaque=""'
    header = request.headers["Authorization"]
    request.headers["Authorization"] = header.replace(f", algorithm={algorithm or 'MD5'}", echoed)
