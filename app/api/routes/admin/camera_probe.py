"""Testing a camera's URL before the camera is added."""

import threading

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import Field

from ....domain.camera_urls import restore_secrets
from ....domain.cameras import CameraUrl
from ....domain.validation import InputModel, Name
from ....sources.frames import SourceError
from ....streams.probe import probe_camera
from ...errors import HttpError
from ...openapi import describe_json_body
from .dependencies import JPEG, Body, SiteDependency, parse_body

router = APIRouter(prefix="/v1")
MAX_CONCURRENT_PROBES = 3
_PROBE_SLOTS = threading.Semaphore(MAX_CONCURRENT_PROBES)


class CameraTest(InputModel):
    url: CameraUrl = Field(repr=False)
    camera: Name | None = Field(None, description="The camera whose secret stands for `***`.")


@router.post(
    "/camera-test",
    response_class=Response,
    responses=JPEG,
    openapi_extra=describe_json_body(CameraTest),
)
def try_camera(site: SiteDependency, body: Body) -> Response:
    """One frame from a URL, or what is wrong with it. Nothing is stored."""
    test = parse_body(CameraTest, body)
    stored = site.find_camera(test.camera) if test.camera else None
    url = restore_secrets(test.url, stored.url if stored else None)
    if not _PROBE_SLOTS.acquire(blocking=False):
        message = f"{MAX_CONCURRENT_PROBES} cameras are being tested already: try again shortly"
        raise HttpError(429, "too_many_tests", message)
    try:
        return Response(probe_camera(url), media_type="image/jpeg")
    except SourceError as error:
        raise HttpError(422, "camera_failed", f"no picture from the camera: {error}") from None
    finally:
        _PROBE_SLOTS.release()
