"""Lists of known plates."""

from typing import Any, TypedDict

from fastapi import APIRouter
from fastapi.responses import Response

from ....domain import lists
from ....domain.list_import import DateOrder, parse_list_csv
from ....domain.lists import Entry, PlateList, Summary
from ....domain.validation import Name, PlateText
from ...encodings import get_first_character
from ...errors import create_bad_request_error
from ...openapi import SECURED, describe_json_body
from .dependencies import Body, SiteDependency, parse_body

router = APIRouter(prefix="/v1/lists")
_OR_CSV: dict[str, Any] = {"text/csv": {"type": "string"}}


class Lists(TypedDict):
    lists: list[Summary]


@router.get("", openapi_extra=SECURED)
def list_lists(site: SiteDependency) -> Lists:
    with site.database.read_transaction() as db:
        return Lists(lists=lists.get_list_summaries(db))


@router.get("/{name}", response_model=PlateList, openapi_extra=SECURED)
def get_list(site: SiteDependency, name: Name) -> Response:
    with site.database.read_transaction() as db:
        return Response(lists.get_list_json(db, name), media_type="application/json")


@router.put(
    "/{name}", response_model=PlateList, openapi_extra=describe_json_body(PlateList, **_OR_CSV)
)
def put_list(
    site: SiteDependency, name: Name, body: Body, dates: DateOrder | None = None
) -> Response:
    """Replace a list, from JSON or CSV. A CSV file leaves `forgiving` as it was."""
    if not body.strip():
        raise create_bad_request_error('the body is empty: to empty a list, send {"plates": []}')
    if get_first_character(body) in (b"{", b"["):
        content = parse_body(PlateList, body)
        plates, forgiving = content.plates, content.forgiving
    else:
        plates, forgiving = parse_list_csv(body, dates), None
    with site.database.write_transaction() as db:
        lists.put_list(db, name, plates, forgiving)
    return get_list(site, name)


@router.delete("/{name}", status_code=204, openapi_extra=SECURED)
def delete_list(site: SiteDependency, name: Name) -> None:
    with site.database.write_transaction() as db:
        lists.delete_list(db, name)


@router.post("/{name}/plates", openapi_extra=describe_json_body(Entry))
def add_plate(site: SiteDependency, name: Name, body: Body) -> Entry:
    """Add one plate, or replace its entry. The list is made if there is none."""
    entry = parse_body(Entry, body)
    with site.database.write_transaction() as db:
        lists.put_entry(db, name, entry)
    return entry


@router.delete("/{name}/plates/{text}", status_code=204, openapi_extra=SECURED)
def remove_plate(site: SiteDependency, name: Name, text: PlateText) -> None:
    with site.database.write_transaction() as db:
        lists.delete_entry(db, name, text)
