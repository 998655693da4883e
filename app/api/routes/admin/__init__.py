"""The routes that read and change the site. Whatever is added to this router needs an admin key."""

from fastapi import APIRouter, Depends, Request

from ...openapi import describe_errors
from ...service import get_service
from . import (
    calibration,
    camera_probe,
    camera_profiles,
    cameras,
    demo,
    events,
    lists,
    maintenance,
    visits,
)


async def _authorize_admin(request: Request) -> None:
    get_service(request).authorizer.check_admin(request)


# Each router has its own prefix: one given here would be missing from the log and the metrics.
router = APIRouter(
    tags=["site"], dependencies=[Depends(_authorize_admin)], responses=describe_errors()
)
for _routes in (
    cameras,
    camera_profiles,
    calibration,
    events,
    visits,
    lists,
    maintenance,
    camera_probe,
    demo,
):
    router.include_router(_routes.router)
