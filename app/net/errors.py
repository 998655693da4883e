"""Describes connection failures without quoting any part of the URL."""

import socket
import ssl

import httpx

from plate_locator import PlateLocatorError

_STATUS_MEANINGS = {
    400: "the request is not understood, so the path may be wrong",
    401: "the user name or password is wrong or missing",
    403: "this user is not allowed in, or is locked out",
    404: "there is nothing at this path",
}


class RemoteError(PlateLocatorError):
    """The peer responded, but not as required. The message is safe to log."""


def describe_status(protocol: str, status: int) -> str:
    """What a reply's status means, as in `HTTP 404: there is nothing at this path`."""
    is_redirect = 300 <= status < 400
    meaning = "redirects are not followed" if is_redirect else _STATUS_MEANINGS.get(status)
    return f"{protocol} {status}: {meaning}" if meaning else f"{protocol} {status}"


def describe_failure(error: BaseException) -> str:
    """The cause of `error`. A library's own message is not used, since it may quote the URL."""
    match cause := find_root_cause(error):
        case PlateLocatorError():
            return str(cause)
        case ssl.SSLCertVerificationError():  # after a comma, OpenSSL's message names the host
            return f"its certificate is not trusted ({cause.verify_message.partition(',')[0]})"
        case ssl.SSLError():
            return f"TLS failed ({cause.reason}): does this port speak TLS 1.2 or later?"
        case socket.gaierror():
            return "the host name is unknown"
        case ConnectionRefusedError():
            return "Connection refused: nothing listens on this port"
        case TimeoutError() | httpx.TimeoutException() if "handshake" in str(cause):
            return "it does not answer in time: does this port speak TLS?"
        case TimeoutError() | httpx.TimeoutException():
            return "it does not answer in time"
        case httpx.RemoteProtocolError():
            return "it hung up, or does not speak HTTP on this port"
        case OSError() if cause.strerror:
            return cause.strerror
    return type(cause).__name__


def find_root_cause(error: BaseException) -> BaseException:
    """The operating system's error that httpx has wrapped in its own, or else `error` itself."""
    inner: BaseException | None = error
    while isinstance(error, httpx.NetworkError) and inner:
        if isinstance(inner, OSError):
            return inner
        inner = inner.__cause__ or inner.__context__
    return error
