"""Visits: who came and went, who is inside, and which bays are taken."""

from typing import Annotated, TypedDict

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response, StreamingResponse
from pydantic import Field

from ....db.timestamps import IsoDateOrTime, parse_start_us
from ....domain import visits
from ....domain.csv_export import VISIT_COLUMNS
from ....domain.occupancy import Period, Point, compute_occupancy
from ....domain.search import MAX_PAGE_SIZE, Id, VisitQuery, find_visits
from ....domain.validation import InputModel
from ....domain.visits import Visit
from ....pipeline.zone_occupancy import Bay, get_bays
from ...openapi import SECURED, describe_json_body
from ...service import get_service
from .dependencies import CSV, Body, SiteDependency, build_csv_response, parse_body

router = APIRouter(prefix="/v1")


class Visits(TypedDict):
    """Newest first. `inside` counts the vehicles in the site now, whatever the search."""

    visits: list[Visit]
    next: str | None
    inside: int


class Occupancy(TypedDict):
    """Oldest first."""

    points: list[Point]


class Bays(TypedDict):
    bays: list[Bay]


class Closing(InputModel):
    exited: IsoDateOrTime | None = Field(None, description="By default, now.")


@router.get("/visits", openapi_extra=SECURED)
def search_visits(site: SiteDependency, search: Annotated[VisitQuery, Query()]) -> Visits:
    with site.database.read_transaction() as db:
        (rows, cursor), inside = find_visits(db, search), visits.count_inside(db)
    found = [visits.serialize_visit(row, site.get_timestamp_us()) for row in rows]
    return Visits(visits=found, next=cursor, inside=inside)


@router.get("/visits.csv", response_class=Response, responses=CSV, openapi_extra=SECURED)
def export_visits(
    site: SiteDependency, search: Annotated[VisitQuery, Query()]
) -> StreamingResponse:
    """All that the search finds, whatever its `limit`."""

    def fetch_page(before: int | None) -> tuple[list[Visit], str | None]:
        found = search_visits(
            site, search.model_copy(update={"before": before, "limit": MAX_PAGE_SIZE})
        )
        return found["visits"], found["next"]

    return build_csv_response("visits", VISIT_COLUMNS, search.before, fetch_page)


@router.get("/occupancy", openapi_extra=SECURED)
def get_occupancy(site: SiteDependency, period: Annotated[Period, Query()]) -> Occupancy:
    """How many vehicles were inside, at even steps. By default, over the last 24 hours."""
    with site.database.read_transaction() as db:
        return Occupancy(points=compute_occupancy(db, period, site.get_timestamp_us()))


@router.get("/bays", openapi_extra=SECURED)
def list_bays(request: Request, site: SiteDependency) -> Bays:
    """Every camera's bays, and who stands in each."""
    with site.database.read_transaction() as db:
        return Bays(bays=get_bays(db, get_service(request).profiles.get_profile))


@router.post("/visits/{visit}/close", openapi_extra=describe_json_body(Closing))
def close_visit(site: SiteDependency, visit: Id, body: Body) -> Visit:
    """Say that a vehicle whose exit was not seen has gone."""
    exited, now = parse_body(Closing, body).exited, site.get_timestamp_us()
    with site.database.write_transaction() as db:
        visits.close_visit(db, visit, min(parse_start_us(exited), now) if exited else now)
        return visits.serialize_visit(visits.get_visit_row(db, visit), now)
