"""Routes for the operator's tools: health, readiness and metrics."""

import asyncio
from typing import TypedDict

from fastapi import APIRouter, Request
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from plate_locator import __version__

from ..errors import HttpError
from ..openapi import SECURED, describe_errors
from ..service import get_service

router = APIRouter(tags=["operations"])


class Health(TypedDict):
    status: str
    version: str


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def health() -> Health:
    """The process answers."""
    return Health(status="ok", version=__version__)


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", responses=describe_errors())
async def readiness(request: Request) -> Health:
    """A worker is running. A full queue does not make the service unready."""
    if not get_service(request).pool.is_ready:
        raise HttpError(503, "not_ready", "no worker is running")
    return Health(status="ready", version=__version__)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, **describe_errors()},
    openapi_extra=SECURED,
)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    service = get_service(request)
    service.authorizer.check_client(request)
    text = await asyncio.to_thread(generate_latest, service.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
