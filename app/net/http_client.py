"""The HTTP client. It sends only to the given URL, and logs no request."""

import logging
import ssl

import httpx

from .authentication import PasswordAuth


def create_http_client(url: httpx.URL, tls: ssl.SSLContext, timeout_seconds: float) -> httpx.Client:
    """A client for one thread, which follows no redirect and uses no proxy.

    Args:
        url: Its user name and password, if any, answer the server's challenges.
        tls: Determines which certificates are trusted.
        timeout_seconds: For connecting, and for each read and write.
    """
    for name in ("httpx", "httpcore"):  # they log URLs and headers, which may hold secrets
        logging.getLogger(name).setLevel(logging.WARNING)
    return httpx.Client(
        auth=PasswordAuth(url.username, url.password),
        verify=tls,
        timeout=timeout_seconds,
        trust_env=False,
        follow_redirects=False,
        # Small cameras serve one connection at a time, so an idle one would lock others out.
        limits=httpx.Limits(max_keepalive_connections=0),
        headers={"User-Agent": "plate-locator", "Accept-Encoding": "identity"},
    )
