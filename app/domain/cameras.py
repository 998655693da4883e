"""Registered cameras, and their settings."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from sqlalchemy import Connection, delete, select

from plate_locator import OptionError, Options, Profile
from plate_locator.options import Rotation

from ..db.demo_names import is_demo
from ..db.engines import build_upsert
from ..db.errors import NotFoundError
from ..db.schema import cameras, leases
from .camera_status import CameraStatus
from .camera_urls import check_url, mask_secrets, restore_secrets
from .validation import InputModel

Role = Literal["entry", "exit"]
CameraUrl = Annotated[str, Field(max_length=2000), AfterValidator(check_url)]


class Camera(InputModel):
    """A camera's settings. A secret in `url` is shown as `***`, which may be sent back."""

    id: str = Field("", description="Ignored in a request: the path gives it.")
    role: Role | None = None
    url: CameraUrl | None = Field(
        None, repr=False, description="RTSP, MJPEG or snapshots. Without it, the camera pushes."
    )
    profile: Profile | None = None
    regions: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    rotation: Rotation | None = Field(
        None, description="Degrees clockwise by which the scene is turned. Default: the profile's."
    )
    status: CameraStatus | None = Field(None, description="Ignored in a request.")
    demo: bool = Field(False, description="Ignored in a request.")

    @model_validator(mode="before")
    @classmethod
    def _validate_formats(cls, data: Any) -> Any:
        """Parse and validate `regions` and `patterns` as `Options` does."""
        if not isinstance(data, dict):
            return data
        options = Options().apply_changes(
            regions=data.get("regions"), patterns=data.get("patterns")
        )
        return data | {"regions": options.regions, "patterns": options.patterns}

    def to_public(self, status: CameraStatus | None = None) -> Self:
        """A copy for the API, with `status` and with the URL's secrets masked."""
        url = self.url and mask_secrets(self.url)
        return self.model_copy(update={"url": url, "status": status, "demo": is_demo(self.id)})

    def build_options(self, base: Options) -> Options:
        """The locator's options for this camera's frames. `read` is always on."""
        formats = {"regions": self.regions or None, "patterns": self.patterns or None}
        profile_options = self.profile.options if self.profile else {}
        return base.apply_changes(read=True, rotation=self.rotation, **formats, **profile_options)


type ProfileLookup = Callable[[Camera], Profile | None]
"""Returns the profile that a camera uses: its own, or else its file's."""


def get_cameras(db: Connection) -> list[Camera]:
    rows = db.scalars(select(cameras.c.settings).order_by(cameras.c.id))
    return list(map(Camera.model_validate, rows))


def get_camera_ids(db: Connection) -> list[str]:
    return list(db.scalars(select(cameras.c.id)))


def find_camera(db: Connection, camera_id: str) -> Camera | None:
    settings = db.scalar(select(cameras.c.settings).where(cameras.c.id == camera_id))
    return None if settings is None else Camera.model_validate(settings)


def put_camera(db: Connection, camera_id: str, camera: Camera, now: float) -> Camera:
    """Register the camera, or replace its settings. Its tracker state and its events are kept."""
    if camera.url and is_demo(camera_id):
        raise OptionError("url: a demo camera cannot have one; add a camera of your own")
    stored = find_camera(db, camera_id)
    url = camera.url and restore_secrets(camera.url, stored.url if stored else None)
    camera = camera.model_copy(update={"id": camera_id, "url": url, "status": None})
    # A change of zones or of `url` may change the tracker's deadlines, so it is due at once.
    settings = camera.model_dump(mode="json", exclude={"demo"})
    row: dict[str, Any] = {"settings": settings, "due": now}
    if stored and stored.url != url:
        row |= {"error": None, "error_time": None}
    insert = build_upsert(db, cameras).values(id=camera_id, **row)
    db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=row))
    if url:
        db.execute(
            build_upsert(db, leases).values(camera=camera_id, until=now).on_conflict_do_nothing()
        )
    else:
        db.execute(delete(leases).where(leases.c.camera == camera_id))
    return camera


def delete_camera(db: Connection, camera_id: str) -> bool:
    """Returns whether the camera existed."""
    return bool(db.execute(delete(cameras).where(cameras.c.id == camera_id)).rowcount)


def create_camera_not_found_error() -> NotFoundError:
    return NotFoundError("no camera with this id was added")
