"""Plate Recognizer's Snapshot route, in the form that its on-premise server answers."""

from typing import Any, NotRequired, TypedDict

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from plate_locator import Plate

from ...logs import format_current_time
from ...workers import jobs
from ..openapi import FILE, describe_errors, describe_form_body
from ..parsed_request import parse_request

router = APIRouter(prefix="/v1", tags=["Plate Recognizer"], responses=describe_errors())
_TEXT = {"type": "string"}
_FORM = describe_form_body(upload=FILE, regions={"type": "array", "items": _TEXT}, camera_id=_TEXT)


class Edges(TypedDict):
    xmin: int
    ymin: int
    xmax: int
    ymax: int


class Candidate(TypedDict):
    plate: str
    score: float


class Recognition(Candidate):
    """`plate` is in lower case. `score` is the text's, and `dscore` the box's.

    The region and the vehicle are always unknown. The last three keys come only with `mmc`.
    """

    dscore: float
    box: Edges
    candidates: list[Candidate]
    region: dict[str, Any]
    vehicle: dict[str, Any]
    model_make: NotRequired[list[dict[str, Any]]]
    color: NotRequired[list[dict[str, Any]]]
    orientation: NotRequired[list[dict[str, Any]]]


class Recognitions(TypedDict):
    """Calls are not counted, but Home Assistant's integration fails without `usage`."""

    results: list[Recognition]
    processing_time: float
    filename: str
    camera_id: str | None
    timestamp: str
    image_width: int
    image_height: int
    version: int
    usage: dict[str, int]


@router.post("/plate-reader", include_in_schema=False)  # some clients lose a redirected body
@router.post("/plate-reader/", response_model=Recognitions, openapi_extra=_FORM)
async def read_plates(request: Request) -> Response:
    """The plates that could be read, best box first."""
    async with parse_request(request, compatible=True) as parsed:
        result, _ = await parsed.run_job(
            jobs.locate_plates, parsed.build_options().apply_changes(read=True)
        )
    with_vehicle = str(parsed.fields.get("mmc")).lower() in ("true", "1")
    camera = parsed.fields.get("camera_id")
    reply = Recognitions(
        results=[_build_recognition(plate, with_vehicle) for plate in result.plates if plate.text],
        processing_time=round(result.elapsed_ms, 3),
        filename=parsed.payload.filename or "upload",
        camera_id=None if camera is None else str(camera),
        timestamp=str(
            parsed.fields.get("timestamp") or format_current_time().replace("+00:00", "Z")
        ),
        image_width=result.width,
        image_height=result.height,
        version=1,
        usage={"calls": 0, "max_calls": 2**31 - 1},
    )
    return JSONResponse(reply)


def _build_recognition(plate: Plate, with_vehicle: bool) -> Recognition:
    assert plate.text and plate.text_score is not None
    best = Candidate(plate=plate.text.lower(), score=plate.text_score)
    others = [Candidate(plate=each.text.lower(), score=each.score) for each in plate.alternatives]
    left, top, right, bottom = plate.box.xyxy
    recognition = Recognition(
        plate=best["plate"],
        score=best["score"],
        dscore=plate.score,
        box=Edges(xmin=left, ymin=top, xmax=right, ymax=bottom),
        candidates=[best, *others],
        region={"code": "unknown", "score": 0.0},
        vehicle={"type": "Unknown", "score": 0.0, "box": Edges(xmin=0, ymin=0, xmax=0, ymax=0)},
    )
    if with_vehicle:
        recognition["model_make"] = [{"make": "Unknown", "model": "Unknown", "score": 0.0}]
        recognition["color"] = [{"color": "unknown", "score": 0.0}]
        recognition["orientation"] = [{"orientation": "Unknown", "score": 0.0}]
    return recognition
