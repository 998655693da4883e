"""Routes for programs, which take an image and return plates or an image."""

import asyncio
from functools import partial
from typing import Annotated, Any, TypedDict

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response
from pydantic import Field

from plate_locator import OptionError, Options, PlateLocatorError, Result
from plate_locator.imaging.page_writing import WRITABLE
from plate_locator.redaction.mask_settings import MaskSettings
from plate_locator.results import PlateJson, ResultJson, SizeJson

from ...typo_suggestions import reject_typos
from ...workers import jobs
from ...workers.errors import ClientDisconnectedError
from ..errors import Error, HttpError
from ..openapi import describe_errors, describe_image_body
from ..parsed_request import ParsedRequest, parse_request
from ..request_options import parse_redaction_keywords

router = APIRouter(prefix="/v1", tags=["pictures"], responses=describe_errors())
_FORMATS = ("jpeg", "png", "webp")
_FORMAT = {"type": "string", "enum": _FORMATS, "description": "Of the reply. Default: jpeg."}
_REDACTION_FORMATS = tuple(name.lower() for name in WRITABLE)
_REDACTION = MaskSettings.model_json_schema()["properties"] | {
    "format": {
        "type": "string",
        "enum": _REDACTION_FORMATS,
        "description": "Default: the picture's.",
    },
    "keep_location": {"type": "boolean", "description": "Keep the position and the time."},
}


def _describe_image_response(formats: tuple[str, ...]) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {f"image/{each}": {} for each in formats}}}


class Batch(TypedDict):
    """A result or an error for each picture, in order."""

    results: list[ResultJson | Error]


class CroppedPlate(PlateJson):
    crop: Annotated[str, Field(description="The straightened plate: a PNG in base64.")]


class Cropped(TypedDict):
    image: SizeJson
    plates: list[CroppedPlate]
    elapsed_ms: float


class Explained(ResultJson):
    trace: Annotated[dict[str, Any], Field(description="The run's workings, for the web page.")]


@router.post("/locate", response_model=ResultJson, openapi_extra=describe_image_body())
async def locate(request: Request) -> Response:
    """The plates in one picture. Options go in the query, the form or the JSON."""
    async with parse_request(request) as parsed:
        result, _ = await parsed.run_job(jobs.locate_plates, parsed.build_options())
    return JSONResponse(result.to_dict())


@router.post("/locate/batch", response_model=Batch, openapi_extra=describe_image_body(many=True))
async def locate_batch(request: Request) -> Response:
    """Several pictures, each with its own result or error."""
    async with parse_request(request, batch=True) as parsed:
        options = parsed.build_options()
        _ = parsed.profile  # an invalid profile fails the request, not each image
        parsed.service.pool.check_capacity()
        # A batch has at most one job for each worker queued, so that it cannot fill the queue.
        slots = asyncio.Semaphore(parsed.service.settings.workers)

        async def locate_one(index: int) -> ResultJson | Error:
            async with slots:
                try:
                    result, _ = await parsed.run_job(
                        jobs.locate_plates, options, index, is_admitted=True
                    )
                except (PlateLocatorError, HttpError) as error:
                    return HttpError.from_error(error).to_dict()
                return result.to_dict()

        results = await asyncio.gather(*map(locate_one, range(len(parsed.payload.images))))
        if parsed.disconnected.done():
            raise ClientDisconnectedError
    return JSONResponse(Batch(results=results))


@router.post("/crops", response_model=Cropped, openapi_extra=describe_image_body())
async def crops(request: Request) -> Response:
    """The plates, each with a straightened crop."""
    async with parse_request(request) as parsed:
        result, crop_images = await parsed.run_job(jobs.crop_plates, parsed.build_options())
    reply = result.to_dict()
    pairs = zip(reply["plates"], crop_images, strict=True)
    return JSONResponse({**reply, "plates": [{**plate, "crop": crop} for plate, crop in pairs]})


@router.post("/explain", response_model=Explained, openapi_extra=describe_image_body())
async def explain(request: Request) -> Response:
    """The plates, and a trace of the run that found them."""
    async with parse_request(request) as parsed:
        result, trace = await parsed.run_job(jobs.explain_detection, parsed.build_options())
    return JSONResponse({**result.to_dict(), "trace": trace})


@router.post(
    "/draw",
    response_class=Response,
    responses=_describe_image_response(_FORMATS),
    openapi_extra=describe_image_body(format=_FORMAT),
)
async def draw(request: Request) -> Response:
    """The picture with boxes, corners and scores drawn on it, and with `read` the texts too."""
    async with parse_request(request) as parsed:
        name = _parse_format(parsed, _FORMATS) or "jpeg"
        job = partial(jobs.draw_plates, suffix=f".{name}")
        return _build_image_response(name, *await parsed.run_job(job, parsed.build_options()))


@router.post(
    "/redact",
    response_class=Response,
    responses=_describe_image_response(_REDACTION_FORMATS),
    openapi_extra=describe_image_body(**_REDACTION),
)
async def redact(request: Request) -> Response:
    """The file with the plates on every page covered, after a search wider than any preset's."""
    async with parse_request(request) as parsed:
        keywords = parse_redaction_keywords(parsed.fields)
        job = partial(
            jobs.redact_plates,
            format_name=_parse_format(parsed, _REDACTION_FORMATS),
            redactor_keywords=keywords,
        )
        # A service tuned for speed or precision must not weaken redaction: its options don't apply.
        result, file = await parsed.run_job(job, parsed.build_options(defaults=Options()))
        return _build_image_response(file.format.lower(), result, file.data)


def _parse_format(parsed: ParsedRequest, allowed: tuple[str, ...]) -> str | None:
    reject_typos(parsed.fields, ("format", "margin"))
    name = str(parsed.fields.get("format", "")).lower().replace("jpg", "jpeg")
    if name and name not in allowed:
        raise OptionError(f"format must be one of {', '.join(allowed)}")
    return name or None


def _build_image_response(format_name: str, result: Result, data: bytes) -> Response:
    headers = {"X-Plate-Count": str(len(result.plates))}
    return Response(data, headers=headers, media_type=f"image/{format_name}")
