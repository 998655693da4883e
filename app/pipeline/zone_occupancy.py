"""Which vehicle is stationary in each named zone, according to the stored trackers."""

from typing import Any, TypedDict

from sqlalchemy import Connection, Row, select

from ..db.schema import cameras
from ..db.timestamps import format_timestamp
from ..domain.camera_state import format_vehicle_id
from ..domain.cameras import Camera, ProfileLookup, create_camera_not_found_error
from .checkpoint_storage import load_session


class Standing(TypedDict):
    vehicle: str
    text: str | None
    text_score: float | None
    since: str | None


class ZoneState(TypedDict):
    """`occupant` is null while the zone is empty."""

    name: str
    bay: bool
    occupant: Standing | None


class Bay(TypedDict):
    """`occupant` is null while it is free."""

    camera: str
    name: str
    occupant: Standing | None


def get_zone_states(db: Connection, camera_id: str, get_profile: ProfileLookup) -> list[ZoneState]:
    """Raises `NotFoundError` if the camera is not registered."""
    if (row := db.execute(select(cameras).where(cameras.c.id == camera_id)).first()) is None:
        raise create_camera_not_found_error()
    return _compute_zone_states(row, get_profile)


def get_bays(db: Connection, get_profile: ProfileLookup) -> list[Bay]:
    """Of all cameras."""
    return [
        Bay(camera=row.id, name=zone["name"], occupant=zone["occupant"])
        for row in db.execute(select(cameras).order_by(cameras.c.id)).all()
        for zone in _compute_zone_states(row, get_profile)
        if zone["bay"]
    ]


def _compute_zone_states(camera_row: Row[Any], get_profile: ProfileLookup) -> list[ZoneState]:
    camera, state = Camera.model_validate(camera_row.settings), camera_row.state
    profile = get_profile(camera)
    occupants = {
        name: Standing(
            vehicle=format_vehicle_id(state["prefix"], occupant.vehicle),
            text=occupant.text,
            text_score=occupant.text_score,
            since=format_timestamp(occupant.since),
        )
        for name, occupant in load_session(camera, profile, state).occupants().items()
        if occupant
    }
    return [
        ZoneState(name=zone.name, bay=zone.bay, occupant=occupants.get(zone.name))
        for zone in (profile.zones if profile else ())
    ]
