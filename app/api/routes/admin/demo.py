"""Starting and removing the demo."""

from fastapi import APIRouter, Request

from ....demo import lifecycle
from ...openapi import SECURED
from .cameras import Cameras, list_cameras
from .dependencies import SiteDependency

router = APIRouter(prefix="/v1")


@router.put("/demo", openapi_extra=SECURED)
def start_demo(request: Request, site: SiteDependency) -> Cameras:
    """Start a rendered gate. Its events are delivered to nobody."""
    lifecycle.start_demo(site)
    return list_cameras(request, site)


@router.delete("/demo", status_code=204, openapi_extra=SECURED)
def remove_demo(site: SiteDependency) -> None:
    """Remove its cameras, its list and all of its records."""
    lifecycle.remove_demo(site)
