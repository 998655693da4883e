"""Closes connections that never finish sending a request's headers, or never read the reply."""

import asyncio
from typing import ClassVar, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from ..settings import Settings
from .coalescing_transport import CoalescingTransport

_STALL_CHECK_INTERVAL_SECONDS = 0.5


class _DeadlineProtocol(H11Protocol):
    """uvicorn's idle timer starts only after a reply, and any byte stops it for good.

    So a camera that loses power mid-request would hold its socket indefinitely. Nor does the timer
    free an unread response, since closing a connection first waits for its bytes to be sent.

    This builds on h11 and not on httptools, which has no limit on headers and drops the body of an
    `Upgrade: h2c` request.
    """

    stall_seconds: ClassVar[float]
    max_unsent_bytes: ClassVar[int]
    congested: ClassVar[set[_DeadlineProtocol]]
    """The connections whose client is behind in reading."""

    _idle_timer: asyncio.TimerHandle | None = None
    _stall_timer: asyncio.TimerHandle | None = None
    _unsent_bytes = 0
    _last_progress = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, CoalescingTransport(transport)))
        self._start_idle_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._start_idle_timer()
        self._start_stall_timer()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_stall_timer()
        self.congested.add(self)
        self._drop_slowest_readers()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.congested.discard(self)
        self._last_progress = self.loop.time()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.congested.discard(self)
        for timer in (self._idle_timer, self._stall_timer):
            if timer:
                timer.cancel()

    def _start_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()

    def _start_stall_timer(self) -> None:
        if not self._stall_timer:
            self._unsent_bytes = self.transport.get_write_buffer_size()
            self._last_progress = self.loop.time()
            self._stall_timer = self.loop.call_later(
                _STALL_CHECK_INTERVAL_SECONDS, self._abort_if_stalled
            )

    def _abort_if_stalled(self) -> None:
        before, self._unsent_bytes = self._unsent_bytes, self.transport.get_write_buffer_size()
        if self._unsent_bytes != before:
            self._last_progress = self.loop.time()
        if not self._unsent_bytes:
            self._stall_timer = None
        elif self.loop.time() - self._last_progress > self.stall_seconds:
            self.transport.abort()
        else:
            self._stall_timer = self.loop.call_later(
                _STALL_CHECK_INTERVAL_SECONDS, self._abort_if_stalled
            )

    def _drop_slowest_readers(self) -> None:
        """Abort other connections until this one's response fits. That is sent at any size."""
        unsent = {each: each.transport.get_write_buffer_size() for each in self.congested}
        excess = sum(unsent.values()) - self.max_unsent_bytes
        for other in sorted(unsent.keys() - {self}, key=lambda each: each._last_progress):
            if excess <= 0:
                return
            excess -= unsent[other]
            self.congested.discard(other)
            other.transport.abort()


def create_protocol_class(settings: Settings) -> type[asyncio.Protocol]:
    """The protocol class for uvicorn, which makes an instance for each connection."""

    class Protocol(_DeadlineProtocol):
        stall_seconds = min(settings.upload_seconds, settings.idle_seconds)
        max_unsent_bytes = settings.max_buffered_bytes // 2
        congested: ClassVar[set[_DeadlineProtocol]] = set()

    return Protocol
