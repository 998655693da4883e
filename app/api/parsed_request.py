"""The first steps of every image route: authorize, then parse the images and options."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from starlette.requests import Request

from plate_locator import Options, Profile, ProfileError, Result

from ..workers.jobs import Job, JobInput
from .body_reader import run_in_thread_if_large
from .errors import HttpError, create_bad_request_error
from .payload_parser import Payload, open_image, parse_payload
from .request_options import Fields, merge_compatible_fields, merge_fields, parse_program_options
from .service import Service, get_service


@dataclass(frozen=True)
class ParsedRequest:
    """A request whose body has been read."""

    service: Service
    payload: Payload
    fields: Fields
    disconnected: asyncio.Future[Any]
    """Done once the client has disconnected."""

    def build_options(self, defaults: Options | None = None) -> Options:
        """The request's options, over `defaults` or else the service's."""
        return parse_program_options(defaults or self.service.options, self.fields)

    @cached_property
    def profile(self) -> Profile | None:
        """The one that the request names or holds. A single image needs no drift monitor."""
        name = self.fields.get("profile")
        if name is None:
            return None
        content = json.dumps(name) if isinstance(name, dict) else str(name)
        if content.lstrip("\ufeff \t\r\n").startswith("{"):
            try:
                return Profile.parse(content.encode(errors="replace"), "what was sent as profile")
            except ProfileError as error:
                raise HttpError(422, "bad_profile", str(error)) from None
        if guard := self.service.profiles.get_file_monitor(str(name)):
            return guard.profile
        message = "profile must be a file's name, less .json, in the service's --profiles folder"
        raise HttpError(422, "unknown_profile", message)

    async def run_job[T](
        self, job: Job[T], options: Options, index: int = 0, is_admitted: bool = False
    ) -> tuple[Result, T]:
        """Run `job` on the image at `index`, unless the client disconnects while it is queued."""
        entry, profile = self.payload.images[index], self.profile
        size = len(entry) if isinstance(entry, bytes | str) else 0
        image = await run_in_thread_if_large(size, lambda: open_image(entry))
        job_input = JobInput(image, options, profile)
        return await self.service.pool.run(
            job, job_input, is_admitted=is_admitted, disconnected=self.disconnected
        )


def read_authorized_payload(
    request: Request, compatible: bool
) -> AbstractAsyncContextManager[Payload]:
    """The body, from a client that may use the service.

    `compatible` is for the routes that emulate other products. Their clients may send the key as
    the field `api_key`, and need none from a trusted network.
    """
    service = get_service(request)

    def check_key(payload: Payload) -> None:
        service.authorizer.check_client(request, str(dict(payload.fields).get("api_key", "")))

    if not compatible or not service.settings.api_keys:
        service.authorizer.check_client(request)
    elif not service.authorizer.has_key(request) and not service.authorizer.is_trusted(request):
        return service.body_reader.read_body(request, parse_payload, check_key)
    return service.body_reader.read_body(request, parse_payload)


@asynccontextmanager
async def parse_request(
    request: Request, batch: bool = False, compatible: bool = False
) -> AsyncIterator[ParsedRequest]:
    """A request with one image, or with several if `batch`.

    See `read_authorized_payload` for `compatible`.
    """
    service, payload_reader = get_service(request), read_authorized_payload(request, compatible)
    service.pool.check_capacity()
    async with payload_reader as payload:
        image_count, max_count = len(payload.images), service.settings.max_batch
        if not image_count:
            ways = 'as the body, as a form\'s file, or as JSON {"image": base64}'
            raise HttpError(400, "no_image", f"no picture: send it {ways}; no URL is fetched")
        if image_count > 1 and not batch:
            raise create_bad_request_error(
                f"{image_count} pictures: send one, or several to /v1/locate/batch"
            )
        if image_count > max_count:
            raise HttpError(413, "too_many_pictures", f"a batch takes up to {max_count} pictures")
        query = request.query_params.multi_items()
        fields = (merge_compatible_fields if compatible else merge_fields)(query, payload.fields)
        disconnected = asyncio.create_task(_wait_for_disconnect(request))
        try:
            yield ParsedRequest(service, payload, fields, disconnected)
        finally:
            disconnected.cancel()


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
