"""Shared by the admin routes, which are plain functions that FastAPI runs on threads."""

import codecs
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ValidationError

from plate_locator import OptionError
from plate_locator.errors import describe_problems

from ....domain.csv_export import generate_csv_chunks
from ....domain.site import Site
from ...errors import create_bad_request_error, create_too_large_error
from ...service import get_service

MAX_BODY_BYTES = 10_000_000
CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}


async def _get_site(request: Request) -> Site:
    return get_service(request).site


async def _read_body(request: Request) -> AsyncIterator[bytes]:
    async with get_service(request).body_reader.read_body(
        request, lambda _, body, __: body
    ) as body:
        if len(body) > MAX_BODY_BYTES:
            raise create_too_large_error(MAX_BODY_BYTES)
        yield body


SiteDependency = Annotated[Site, Depends(_get_site)]
Body = Annotated[bytes, Depends(_read_body)]
"""FastAPI would read a body of its own before the key is checked, and without our limits."""


def parse_body[Model: BaseModel](model: type[Model], body: bytes) -> Model:
    """JSON, whatever the content type. No body is an empty object."""
    try:
        return model.model_validate_json(body.removeprefix(codecs.BOM_UTF8) or b"{}")
    except ValidationError as error:
        problems = error.errors()
        is_json = problems[0]["type"] != "json_invalid"
        raise (OptionError if is_json else create_bad_request_error)(
            describe_problems(problems)
        ) from None


def build_csv_response(
    name: str,
    columns: Sequence[str],
    before: int | None,
    fetch_page: Callable[[int | None], tuple[Sequence[Mapping[str, Any]], str | None]],
) -> StreamingResponse:
    """Every page from `before` on, with one in memory at a time."""
    first, first_cursor = fetch_page(before)  # now, while an error can still be the response

    def iterate_later_pages(cursor: str | None) -> Iterator[Sequence[Mapping[str, Any]]]:
        while cursor:
            rows, cursor = fetch_page(int(cursor))
            yield rows

    return StreamingResponse(
        generate_csv_chunks(columns, chain([first], iterate_later_pages(first_cursor))),
        headers={"Content-Disposition": f'attachment; filename="{name}.csv"'},
        media_type="text/csv",
    )
