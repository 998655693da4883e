"""Searching, exporting and correcting events, and their images."""

from typing import Annotated, TypedDict

from fastapi import APIRouter, Query
from fastapi.responses import Response, StreamingResponse

from ....domain.corrections import correct_vehicle_text
from ....domain.csv_export import EVENT_COLUMNS, build_event_row
from ....domain.events import Event, ImageKind, get_event_image, get_event_row, serialize_event
from ....domain.search import MAX_PAGE_SIZE, EventQuery, Id, find_events
from ....domain.validation import InputModel, PlateText
from ...openapi import SECURED, describe_json_body
from .dependencies import CSV, JPEG, Body, SiteDependency, build_csv_response, parse_body

router = APIRouter(prefix="/v1")


class Events(TypedDict):
    """Newest first. For the next page, send `next` as `before`."""

    events: list[Event]
    next: str | None


class Correction(InputModel):
    text: PlateText


@router.get("/events", openapi_extra=SECURED)
def search_events(site: SiteDependency, search: Annotated[EventQuery, Query()]) -> Events:
    with site.database.read_transaction() as db:
        rows, cursor = find_events(db, search)
    return Events(events=list(map(serialize_event, rows)), next=cursor)


@router.get("/events.csv", response_class=Response, responses=CSV, openapi_extra=SECURED)
def export_events(
    site: SiteDependency, search: Annotated[EventQuery, Query()]
) -> StreamingResponse:
    """All that the search finds, whatever its `limit`."""

    def fetch_page(before: int | None) -> tuple[list[Event], str | None]:
        found = search_events(
            site, search.model_copy(update={"before": before, "limit": MAX_PAGE_SIZE})
        )
        return list(map(build_event_row, found["events"])), found["next"]

    return build_csv_response("events", EVENT_COLUMNS, search.before, fetch_page)


@router.get("/events/{event}", openapi_extra=SECURED)
def get_event(site: SiteDependency, event: Id) -> Event:
    with site.database.read_transaction() as db:
        return serialize_event(get_event_row(db, event))


@router.patch("/events/{event}", openapi_extra=describe_json_body(Correction))
def correct_text(site: SiteDependency, event: Id, body: Body) -> Event:
    """Correct the text in all of this vehicle's events, and in its visit."""
    text = parse_body(Correction, body).text
    with site.database.write_transaction() as db:
        correct_vehicle_text(db, event, text, site.get_timestamp_us())
        return serialize_event(get_event_row(db, event))


@router.get(
    "/events/{event}/{picture}", response_class=Response, responses=JPEG, openapi_extra=SECURED
)
def get_picture(site: SiteDependency, event: Id, picture: ImageKind) -> Response:
    with site.database.read_transaction() as db:
        return Response(get_event_image(db, event, picture), media_type="image/jpeg")
