"""Builds the FastAPI application."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from plate_locator import PlateLocatorError, __version__
from plate_locator.errors import describe_problems

from ..c_libraries import configure_c_libraries
from ..logs import configure_logging
from ..settings import Settings
from .errors import HttpError
from .middleware import RequestObserver
from .openapi import SECURITY_SCHEMES, build_body_schemas
from .routes import admin, deepstack, images, operations, plate_recognizer, profiles, pushes, web_ui
from .service import Service


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):  # no such route, or not by that method
        code = error.detail.lower().replace(" ", "_")
        message = f"{error.detail}: /docs lists the routes"
        http_error = HttpError(error.status_code, code, message, error.headers)
    elif isinstance(error, RequestValidationError):  # each `loc` starts with "query" or "path"
        problems = [{**problem, "loc": problem["loc"][1:]} for problem in error.errors()]
        http_error = HttpError(422, "bad_option", describe_problems(problems))
    else:
        assert isinstance(error, HttpError | PlateLocatorError)
        http_error = HttpError.from_error(error)
    request.state.log["error"] = http_error.code
    return http_error.to_response(request.scope["path"])


def create_app(settings: Settings) -> FastAPI:
    configure_c_libraries()  # for the workers
    configure_logging(settings.log_level)
    service = Service(settings)
    app = FastAPIOffline(
        title="Plate Locator",
        version=__version__,
        description="Finds and reads licence plates in pictures, and keeps a site's record.",
        redoc_url=None,
        lifespan=lambda _: service.run_in_background(),
        redirect_slashes=False,  # a redirect would be built from a Host header that a proxy changed
        # FastAPI's own traces record URLs, in which cameras put keys.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    for routes in (images, pushes, profiles, plate_recognizer, deepstack, admin, operations):
        app.include_router(routes.router)
    app.include_router(web_ui.router)
    app.mount("/static", StaticFiles(directory=web_ui.WEB_DIRECTORY))
    for error_type in (HttpError, PlateLocatorError, HTTPException, RequestValidationError):
        app.add_exception_handler(error_type, _handle_error)
    app.add_middleware(RequestObserver, metrics=service.metrics)
    # Built on first use, since that takes a sixth of the time to start.
    app.openapi = cache(partial(_build_schema, app.openapi))  # type: ignore[method-assign]
    return app


def _build_schema(build_default: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The routes check keys and read bodies themselves, so FastAPI's own schema lacks both."""
    schema = build_default()
    components = schema["components"]
    components["securitySchemes"] = SECURITY_SCHEMES
    components["schemas"] = build_body_schemas() | components["schemas"]
    return schema
