"""Erasing a plate, and the state of storage and delivery."""

import math
from typing import TypedDict

from fastapi import APIRouter, Request

from ....db.errors import StorageError
from ....delivery.outbox import ReceiverStatus
from ....domain.retention import get_stored_bytes
from ....domain.site import Erasure
from ....domain.validation import PlateText
from ...openapi import SECURED
from ...service import get_service
from .dependencies import SiteDependency

router = APIRouter(prefix="/v1")


class Delivery(TypedDict):
    receivers: list[ReceiverStatus]


class Storage(TypedDict):
    """`error` says why the database cannot be read, or why the last change was not stored."""

    error: str | None
    stored_bytes: int | None
    max_stored_bytes: int
    retention_days: float


@router.delete("/plates/{text}", openapi_extra=SECURED)
def erase_plate(
    request: Request, site: SiteDependency, text: PlateText, rewrite: bool = False
) -> Erasure:
    """Erase its events, pictures, visits, list entries and waiting deliveries, for good.

    The database's files are then built anew, and nothing can be stored meanwhile. So a record of
    over 200 MB is rewritten at night, unless `rewrite` asks for that now.
    """
    # Any of their frames may show it.
    get_service(request).unregistered_cameras.drop_frames_before(math.inf)
    return site.erase_plate(text, rewrite_now=rewrite)


@router.get("/delivery", openapi_extra=SECURED)
def delivery_status(site: SiteDependency) -> Delivery:
    return Delivery(receivers=site.outbox.get_status())


@router.get("/storage", openapi_extra=SECURED)
def storage_status(request: Request, site: SiteDependency) -> Storage:
    settings, failure, size = get_service(request).settings, site.database.failure, None
    try:
        with site.database.read_transaction() as db:
            size = get_stored_bytes(db)
    except StorageError as error:
        failure = error
    return Storage(
        error=str(failure) if failure else None,
        stored_bytes=size,
        max_stored_bytes=settings.max_stored_bytes,
        retention_days=settings.retention_days,
    )
