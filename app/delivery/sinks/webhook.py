"""Posts events to the operator's URL, with an HMAC signature."""

import hashlib
import hmac
import time

import httpx

from ...net.errors import RemoteError, describe_status
from ...net.http_client import create_http_client
from ...net.tls import create_tls_context
from ...settings import Settings
from .base import Message, RejectedError

_TIMEOUT_SECONDS = 5.0


class WebhookSink:
    """The settings' `webhook_url` and `webhook_secret` must be set."""

    name = "webhook"
    accepts_notices = False

    def __init__(self, settings: Settings) -> None:
        assert settings.webhook_url and settings.webhook_secret
        self.address = str(settings.webhook_url)
        self._url, self._tls = httpx.URL(self.address), create_tls_context()
        self._secret = settings.webhook_secret.get_secret_value().encode()
        self._with_images = settings.webhook_pictures
        # A client serves one thread at a time. It is reused because it caches the server's
        # authentication challenge.
        self._idle_clients: list[httpx.Client] = []

    def needs_images(self, kind: str) -> bool:
        return self._with_images

    def keep_connected(self) -> bool:
        return False

    def send(self, message: Message) -> None:
        try:
            client = self._idle_clients.pop()
        except IndexError:
            client = create_http_client(self._url, self._tls, _TIMEOUT_SECONDS)
        body = message.encode_body(self._with_images)
        headers = self._build_headers(message.id, body)
        try:  # streamed, so that the response body is never read
            with client.stream("POST", self._url, content=body, headers=headers) as response:
                status = response.status_code
        finally:
            self._idle_clients.append(client)
        if not response.is_success:
            is_retryable = status >= 500 or status in (408, 429)
            raise (RemoteError if is_retryable else RejectedError)(describe_status("HTTP", status))

    def close(self) -> None:
        for client in self._idle_clients:
            client.close()

    def _build_headers(self, delivery_id: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        signature = hmac.new(self._secret, now.encode() + b"." + body, hashlib.sha256).hexdigest()
        return {
            "Content-Type": "application/json",
            "X-Plate-Locator-Delivery": delivery_id,
            "X-Plate-Locator-Timestamp": now,
            "X-Plate-Locator-Signature": f"sha256={signature}",
        }
