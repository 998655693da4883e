"""One connection to an MQTT broker.

It never reconnects. A client that reconnects resends its unacknowledged messages however old they
are, and they would lack `late`.
"""

import secrets
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from ...net.errors import RemoteError
from ...net.tls import create_tls_context
from ...net.urls import split_url

_TIMEOUT_SECONDS = 5.0
_KEEP_ALIVE_SECONDS = 15
_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Publication(NamedTuple):
    topic: str
    payload: bytes | str
    qos: int = 1
    retain: bool = False


class _ClosingSocket(ssl.SSLSocket):
    """paho leaves a socket open if its handshake fails, and does not expose it."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError:
            self.close()
            raise


class MqttConnection:
    """The constructor connects, and raises if it cannot.

    Args:
        url: mqtt:// or mqtts://, with the user name and password if there are any.
        will: What the broker publishes when this connection ends.
        on_message: Called with the topic and payload of each message on `topics`. It must not
            block.
    """

    def __init__(
        self,
        url: str,
        will: Publication,
        topics: Sequence[str],
        on_message: Callable[[str, bytes], None],
    ) -> None:
        parts, connack_event = split_url(url, *_DEFAULT_PORTS), threading.Event()
        self._is_closed = False
        self._connect_error = "it does not answer as an MQTT broker"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            f"platelocator{secrets.token_hex(5)}",  # brokers may reject ids over 23 characters
            reconnect_on_failure=False,
        )

        def on_connect(_: Client, __: Any, ___: Any, reason: Any, ____: Any) -> None:
            if reason.is_failure:
                self._connect_error = f"the broker refuses the connection: {reason}"
            connack_event.set()

        def on_disconnect(*_: Any) -> None:
            self._is_closed = True  # after a protocol error, paho still says that it is connected
            connack_event.set()

        client.on_connect, client.on_disconnect = on_connect, on_disconnect
        client.on_message = lambda _, __, message: on_message(message.topic, bytes(message.payload))
        client.connect_timeout = _TIMEOUT_SECONDS
        client.will_set(*will)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or "") or None)
        if parts.scheme == "mqtts":
            context = create_tls_context()
            context.sslsocket_class = _ClosingSocket
            client.tls_set_context(context)
        client.connect(
            parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme], _KEEP_ALIVE_SECONDS
        )
        self._socket = cast(socket.socket, client.socket())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()
        connack_event.wait(_TIMEOUT_SECONDS)
        if not self.is_connected:
            self.close()
            raise RemoteError(self._connect_error)
        client.subscribe([(topic, 0) for topic in topics])

    @property
    def is_connected(self) -> bool:
        return not self._is_closed and self._client.is_connected()

    def publish(self, publications: Sequence[Publication]) -> None:
        """Returns once the broker has acknowledged each, or for QoS 0, once it is written."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        with suppress(RuntimeError, ValueError):  # paho raises these for a lost connection
            message_infos = [self._client.publish(*each) for each in publications]
            for each in message_infos:
                each.wait_for_publish(max(deadline - time.monotonic(), 0))
            if all(each.is_published() for each in message_infos):
                return
        self.close()
        raise RemoteError("the broker hung up, or does not answer in time")

    def close(self) -> None:
        """Without a DISCONNECT packet, so that the broker publishes the will."""
        self._is_closed = True
        with suppress(OSError):
            # `SSLSocket.shutdown` turns encryption off first, while paho may be writing.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        with suppress(AttributeError):  # raised if paho's thread ends during the call
            self._client.loop_stop()
        self._socket.close()
