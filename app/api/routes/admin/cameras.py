"""Adding, changing and removing cameras, and what each one sees."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, TypedDict

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from sqlalchemy import Connection

from ....db.errors import DiskFullError, NotFoundError
from ....domain.camera_status import get_camera_statuses, get_preview_jpeg, get_preview_timestamp
from ....domain.cameras import Camera, create_camera_not_found_error, find_camera, get_cameras
from ....domain.validation import Name
from ....pipeline.jpeg_encoding import downscale_jpeg
from ....pipeline.push_jobs import encode_preview
from ....pipeline.zone_occupancy import ZoneState, get_zone_states
from ....workers import jobs
from ...openapi import SECURED, describe_json_body
from ...service import get_service
from ...unregistered_cameras import Newcomer
from .dependencies import JPEG, Body, SiteDependency, parse_body

router = APIRouter(prefix="/v1/cameras")


class Cameras(TypedDict):
    """`not_added` are those that have lately pushed to this replica."""

    cameras: list[Camera]
    not_added: list[Newcomer]


class Zones(TypedDict):
    zones: list[ZoneState]


@router.get("", openapi_extra=SECURED)
def list_cameras(request: Request, site: SiteDependency) -> Cameras:
    with site.database.read_transaction() as db:
        registered, status = get_cameras(db), get_camera_statuses(db, site.get_timestamp())
    return Cameras(
        cameras=[camera.to_public(status.get(camera.id)) for camera in registered],
        not_added=[
            c
            for c in get_service(request).unregistered_cameras.list_cameras()
            if c["id"] not in status
        ],
    )


@router.get("/{camera}", openapi_extra=SECURED)
def get_camera(site: SiteDependency, camera: Name) -> Camera:
    with site.database.read_transaction() as db:
        if found := find_camera(db, camera):
            return found.to_public(
                get_camera_statuses(db, site.get_timestamp(), camera).get(camera)
            )
    raise create_camera_not_found_error()


@router.put("/{camera}", openapi_extra=describe_json_body(Camera))
def put_camera(site: SiteDependency, camera: Name, body: Body) -> Camera:
    """Add a camera, or replace all of its settings."""
    site.put_camera(camera, parse_body(Camera, body))
    return get_camera(site, camera)


@router.delete("/{camera}", status_code=204, openapi_extra=SECURED)
def delete_camera(
    request: Request, site: SiteDependency, camera: Name, records: bool = False
) -> None:
    """Vehicles in view get their `left`, and its events and visits stay.

    With `records`, its events, pictures, visits and waiting deliveries are deleted instead.
    """
    service = get_service(request)
    service.unregistered_cameras.drop_camera(camera)
    if site.find_camera(camera) and not records:
        with suppress(DiskFullError):  # deleting must work then too
            service.trackers.finish_tracks(camera)
    site.delete_camera(camera, with_records=records)


@router.get("/{camera}/frame", response_class=Response, responses=JPEG, openapi_extra=SECURED)
async def get_last_frame(
    request: Request,
    site: SiteDependency,
    camera: Name,
    width: Annotated[int, Query(ge=16, le=100_000)] = 1920,
) -> Response:
    """Its latest picture, whether it was added or has only pushed, of at most that width."""

    def query_camera[T](query: Callable[[Connection, str], T]) -> T:
        with site.database.read_transaction() as db:
            return query(db, camera)

    service = get_service(request)
    stored_at = await run_in_threadpool(query_camera, get_preview_timestamp)
    if timestamp := stored_at or service.unregistered_cameras.get_timestamp(camera):
        headers = {"ETag": f'"{timestamp}-{width}"'}
        if headers["ETag"] in request.headers.get("If-None-Match", ""):
            return Response(status_code=304, headers=headers)
        jpeg = await run_in_threadpool(query_camera, get_preview_jpeg) if stored_at else None
        if not jpeg and (image := service.unregistered_cameras.get_image(camera)):
            _, jpeg = await service.pool.run(encode_preview, jobs.JobInput(image, service.options))
        if jpeg:
            jpeg = await run_in_threadpool(downscale_jpeg, jpeg, width)
            return Response(jpeg, media_type="image/jpeg", headers=headers)
    raise NotFoundError("there is no frame of this camera")


@router.get("/{camera}/zones", openapi_extra=SECURED)
def get_zones(request: Request, site: SiteDependency, camera: Name) -> Zones:
    """Which plate stands in each of its profile's named zones."""
    with site.database.read_transaction() as db:
        return Zones(zones=get_zone_states(db, camera, get_service(request).profiles.get_profile))
