"""A camera's profile by itself, so that saving zones touches no other setting."""

from fastapi import APIRouter, Request
from pydantic import Field

from plate_locator import Profile

from ....domain.cameras import Camera, create_camera_not_found_error
from ....domain.site import Site
from ....domain.validation import InputModel, Name
from ...openapi import SECURED, describe_json_body
from ...service import get_service
from .dependencies import Body, SiteDependency, parse_body

router = APIRouter(prefix="/v1/cameras/{camera}/profile")


class CameraProfile(InputModel):
    profile: Profile | None = Field(None, description="With none, its file's applies, if any.")


@router.get("", openapi_extra=SECURED)
def get_profile(request: Request, site: SiteDependency, camera: Name) -> CameraProfile:
    """The one in use: its own, or else its file's."""
    return CameraProfile(
        profile=get_service(request).profiles.get_profile(_get_stored_camera(site, camera))
    )


@router.put("", openapi_extra=describe_json_body(CameraProfile))
def put_profile(request: Request, site: SiteDependency, camera: Name, body: Body) -> CameraProfile:
    """Give the camera a profile of its own, and keep its other settings."""
    change = {"profile": parse_body(CameraProfile, body).profile}
    site.put_camera(camera, _get_stored_camera(site, camera).model_copy(update=change))
    return get_profile(request, site, camera)


def _get_stored_camera(site: Site, camera_id: str) -> Camera:
    if camera := site.find_camera(camera_id):
        return camera
    raise create_camera_not_found_error()
