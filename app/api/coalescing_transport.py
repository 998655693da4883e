"""Sends a response's headers and the start of its body in one system call."""

import asyncio
from typing import Any


class CoalescingTransport:
    """Wraps a transport, and holds headers back until the body or the loop's next iteration.

    uvicorn writes them separately. If a replica is killed between the two writes, a proxy has
    passed the headers on, and can no longer retry the request on another replica.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._headers = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._headers:
            headers, self._headers = self._headers, b""
            self._transport.writelines((headers, data))
        elif data.startswith(b"HTTP/1.1 "):
            self._headers = data
            asyncio.get_running_loop().call_soon(self._flush_headers)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._flush_headers()
        self._transport.close()

    def _flush_headers(self) -> None:
        headers, self._headers = self._headers, b""
        if headers and not self._transport.is_closing():
            self._transport.write(headers)
