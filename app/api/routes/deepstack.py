"""DeepStack's and CodeProject.AI's routes, so that video recorders can point at us."""

import time
from contextlib import suppress
from typing import Any, NotRequired, TypedDict

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from plate_locator import Box, OptionError, Result

from ...workers import jobs
from ..errors import DeepStackError
from ..openapi import FILE, SECURED, describe_errors, describe_form_body
from ..parsed_request import ParsedRequest, parse_request, read_authorized_payload

router = APIRouter(prefix="/v1", tags=["DeepStack"], responses=describe_errors(DeepStackError))
_MAX_PREDICTIONS = 20  # Frigate's plug-in fails on a 21st
_FIELDS: dict[str, Any] = {
    "min_confidence": {"type": "number", "minimum": 0, "maximum": 1},
    "api_key": {"type": "string"},
}
_DETECTION_FORM = describe_form_body(image=FILE, **_FIELDS)
_ALPR_FORM = describe_form_body(upload=FILE, **_FIELDS)


class Prediction(TypedDict):
    """`plate` is the text, on the ALPR routes."""

    plate: NotRequired[str]
    label: str
    confidence: float
    x_min: int
    y_min: int
    x_max: int
    y_max: int


class Predictions(TypedDict):
    success: bool
    predictions: list[Prediction]
    count: int
    inferenceMs: int
    processMs: int
    message: str


class ModelNames(TypedDict):
    success: bool
    models: list[str]


@router.post(
    "/vision/custom/license-plate", response_model=Predictions, openapi_extra=_DETECTION_FORM
)
@router.post("/vision/detection", response_model=Predictions, openapi_extra=_DETECTION_FORM)
async def detect(request: Request) -> Response:
    """The boxes of up to 20 plates, best first."""
    start_time = time.perf_counter()
    async with parse_request(request, compatible=True) as parsed:
        options = parsed.build_options().apply_changes(
            min_score=_parse_min_confidence(parsed), read=False
        )
        result, _ = await parsed.run_job(jobs.locate_plates, options)
    predictions = [
        _build_prediction("license_plate", plate.score, plate.box) for plate in result.plates
    ]
    return _build_response(predictions[:_MAX_PREDICTIONS], result, start_time)


@router.post("/image/alpr", response_model=Predictions, openapi_extra=_ALPR_FORM)
@router.post("/vision/alpr", response_model=Predictions, openapi_extra=_ALPR_FORM)
async def read_plates(request: Request) -> Response:
    """The plates that could be read, best box first. `confidence` is the text's."""
    start_time = time.perf_counter()
    async with parse_request(request, compatible=True) as parsed:
        min_confidence = _parse_min_confidence(parsed) or 0
        result, _ = await parsed.run_job(
            jobs.locate_plates, parsed.build_options().apply_changes(read=True)
        )
    predictions: list[Prediction] = [
        {
            **_build_prediction(f"Plate: {plate.text}", plate.text_score, plate.box),
            "plate": plate.text,
        }
        for plate in result.plates
        if plate.text and plate.text_score is not None and plate.text_score >= min_confidence
    ]
    return _build_response(predictions, result, start_time)


@router.post("/vision/custom/list", openapi_extra=SECURED)
async def list_models(request: Request) -> ModelNames:
    """The one model, `license-plate`."""
    async with read_authorized_payload(request, compatible=True):
        return ModelNames(success=True, models=["license-plate"])


def _parse_min_confidence(parsed: ParsedRequest) -> float | None:
    if (value := parsed.fields.get("min_confidence")) is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= float(value) <= 1:
            return float(value)
    raise OptionError("min_confidence must be a number from 0 to 1")


def _build_prediction(label: str, confidence: float, box: Box) -> Prediction:
    left, top, right, bottom = box.xyxy
    return Prediction(
        label=label, confidence=confidence, x_min=left, y_min=top, x_max=right, y_max=bottom
    )


def _build_response(predictions: list[Prediction], result: Result, start_time: float) -> Response:
    labels = ", ".join(dict.fromkeys(each["label"] for each in predictions))
    reply = Predictions(
        success=True,
        predictions=predictions,
        count=len(predictions),
        inferenceMs=round(result.elapsed_ms),
        processMs=round((time.perf_counter() - start_time) * 1000),
        message=f"Found {labels}" if predictions else "No objects found",
    )
    return JSONResponse(reply)
