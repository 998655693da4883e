"""Calibrating a camera. It is stateless, so any replica can do it, and a disconnect ends it."""

import json
import threading
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response, StreamingResponse
from pydantic import Field

from ....db.timestamps import IsoDateOrTime, parse_start_us
from ....domain.calibration_scenes import sample_stored_scenes
from ....domain.cameras import create_camera_not_found_error, find_camera
from ....domain.validation import InputModel, Name
from ....workers.calibration import Update, run_calibration
from ...errors import HttpError
from ...openapi import describe_json_body
from ...service import get_service
from .dependencies import Body, SiteDependency, parse_body

router = APIRouter(prefix="/v1")
MIN_SCENES = 30  # calibration validates on a quarter, and needs 20 plates in the rest
_JSON_LINES = "application/x-ndjson"
_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {_JSON_LINES: {}}}}
_CALIBRATION_LOCK = threading.Lock()


class CalibrationRequest(InputModel):
    since: IsoDateOrTime | None = Field(None, description="Leave out the scenes from before this.")


def _start_calibration(
    request: Request, site: SiteDependency, camera: Name, body: Body
) -> Iterator[Iterator[Update]]:
    """FastAPI closes a dependency after the response, also if the client disconnected."""
    since = parse_body(CalibrationRequest, body).since
    if not _CALIBRATION_LOCK.acquire(blocking=False):
        message = "a camera is being calibrated already: try again when that is done"
        raise HttpError(429, "already_calibrating", message)
    try:
        with site.database.read_transaction() as db:
            if not find_camera(db, camera):
                raise create_camera_not_found_error()
            scenes = sample_stored_scenes(db, camera, parse_start_us(since) if since else 0)
        if len(scenes) < MIN_SCENES:
            message = (
                f"too few pictures: calibration needs {MIN_SCENES} of passing vehicles, and the "
                f"record has {len(scenes)}. Try again when more have passed"
            )
            raise HttpError(422, "too_few_frames", message)
        with run_calibration(scenes, camera, get_service(request).settings.models) as updates:
            yield updates
    finally:
        _CALIBRATION_LOCK.release()


@router.post(
    "/cameras/{camera}/calibration",
    response_class=Response,
    responses=_RESPONSES,
    openapi_extra=describe_json_body(CalibrationRequest),
)
def calibrate_camera(
    updates: Annotated[Iterator[Update], Depends(_start_calibration)],
) -> StreamingResponse:
    """Learn a profile from the camera's recorded scenes. The camera is not changed.

    Each line is JSON. The last has `profile`, `check`, `warnings` and `report`, or else `error`.
    """
    lines = (f"{json.dumps(each)}\n" for each in updates)
    return StreamingResponse(lines, media_type=_JSON_LINES, headers={"X-Accel-Buffering": "no"})
