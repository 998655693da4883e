"""Checks a profile for the zone editor, so that the rules stand in one place."""

from fastapi import APIRouter, Request

from plate_locator import Profile, ProfileError

from ..errors import HttpError
from ..openapi import SECURED, describe_errors
from ..service import get_service

router = APIRouter(prefix="/v1", tags=["cameras"], responses=describe_errors())
_BODY = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Profile"}}}}


@router.post("/profiles/check", openapi_extra=SECURED | {"requestBody": _BODY})
async def check_profile(request: Request) -> Profile:
    """The profile with its defaults filled in, or what is wrong with it. Nothing is stored."""
    service = get_service(request)
    service.authorizer.check_client(request)
    try:
        async with service.body_reader.read_body(
            request, lambda _, body, __: Profile.parse(body)
        ) as profile:
            return profile
    except ProfileError as error:
        raise HttpError(422, "bad_profile", str(error)) from None
