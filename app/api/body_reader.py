"""Reads request bodies within the limits of size, time and total memory."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from starlette.requests import ClientDisconnect, Request

from ..settings import Settings
from ..workers.errors import QueueFullError
from .errors import HttpError, create_bad_request_error, create_too_large_error

_THREAD_THRESHOLD_BYTES = 1_000_000


async def run_in_thread_if_large[T](size: int, parse: Callable[[], T]) -> T:
    """Parsing a large body on the event loop would block every other request."""
    return parse() if size < _THREAD_THRESHOLD_BYTES else await asyncio.to_thread(parse)


@dataclass(eq=False)
class _Upload:
    size: int = 0
    chunks: list[bytes] = field(default_factory=list)
    deadline: asyncio.Timeout | None = None
    """Set while the body is arriving."""
    evicted: bool = False


class _ByteBudget:
    """A number of bytes that uploads share.

    When it is exhausted, the upload that needs more is rejected. With `evicts`, the oldest
    unfinished uploads are aborted first, so that stalled ones cannot block a fast one.
    """

    def __init__(self, max_bytes: int, evicts: bool) -> None:
        self._max_bytes, self._evicts = max_bytes, evicts
        self._sizes: dict[_Upload, int] = {}  # oldest first
        self._total_bytes = 0

    def reserve_bytes(self, upload: _Upload) -> None:
        """Count `upload` at its present size, or raise `QueueFullError`."""
        self._total_bytes += upload.size - self._sizes.get(upload, 0)
        self._sizes[upload] = upload.size
        if self._evicts and self._total_bytes > self._max_bytes:
            self._evict_older_than(upload)
        if self._total_bytes > self._max_bytes or upload.evicted:
            raise QueueFullError

    def release(self, upload: _Upload) -> None:
        self._total_bytes -= self._sizes.pop(upload, 0)

    def _evict_older_than(self, newer: _Upload) -> None:
        for upload in list(self._sizes):
            if upload is newer or self._total_bytes <= self._max_bytes:
                return
            if upload.deadline and not upload.deadline.expired():
                upload.evicted = True
                upload.deadline.reschedule(0)
                self.release(upload)


class BodyReader:
    """Some clients send their key in the body, which is then read before authentication.

    Those bodies have a separate budget, so that they cannot exhaust that of authenticated clients.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._authenticated = _ByteBudget(settings.max_buffered_bytes, evicts=False)
        self._unauthenticated = _ByteBudget(
            max(settings.max_body_bytes, settings.max_buffered_bytes // 2), evicts=True
        )

    @asynccontextmanager
    async def read_body[T](
        self,
        request: Request,
        parse: Callable[[str, bytes, int], T],
        check_key: Callable[[T], None] | None = None,
    ) -> AsyncIterator[T]:
        """The body as `parse` reads it. Its bytes count against the total until the block ends.

        Args:
            parse: Takes the content type, the body, and a form's maximum number of parts.
            check_key: For a client that is not yet authenticated. Raises if the body has no key.
        """
        upload, content_type = _Upload(), request.headers.get("content-type", "")
        try:
            await self._receive_body(
                request, upload, self._unauthenticated if check_key else self._authenticated
            )
            content = await run_in_thread_if_large(
                upload.size,
                lambda: parse(content_type, _join_chunks(upload), self._settings.max_parts),
            )
            if check_key:
                check_key(content)
                self._unauthenticated.release(upload)
                self._authenticated.reserve_bytes(upload)
            yield content
        finally:
            upload.chunks.clear()
            self._unauthenticated.release(upload)
            self._authenticated.release(upload)

    async def _receive_body(self, request: Request, upload: _Upload, budget: _ByteBudget) -> None:
        timeout_seconds = self._settings.upload_seconds
        self._check_size(int(request.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(timeout_seconds) as upload.deadline:
                async for chunk in request.stream():
                    upload.size += len(chunk)
                    self._check_size(upload.size)
                    budget.reserve_bytes(upload)
                    upload.chunks.append(chunk)
        except TimeoutError:
            if upload.evicted:
                raise QueueFullError from None
            raise HttpError(
                408, "upload_timeout", f"the upload took over {timeout_seconds:g} s"
            ) from None
        except ClientDisconnect:
            raise create_bad_request_error("the upload was cut short") from None
        finally:
            upload.deadline = None

    def _check_size(self, size: int) -> None:
        if size > (max_body_bytes := self._settings.max_body_bytes):
            raise create_too_large_error(max_body_bytes)


def _join_chunks(upload: _Upload) -> bytes:
    body = b"".join(upload.chunks)
    upload.chunks.clear()
    return body
