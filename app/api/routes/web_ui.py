"""The web UI, and what it needs to know before anyone has signed in."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from string import Template

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from plate_locator import Options

from ..errors import HttpError
from ..service import get_service

WEB_DIRECTORY = Path(__file__).parents[2] / "web"
# Calibration's report is shown in a frame, where the page's policy applies to its inline style.
_REPORT = (files("plate_locator") / "calibration" / "report.html").read_text("utf-8")
(_REPORT_STYLE,) = re.findall("<style>(.*)</style>", _REPORT, re.DOTALL)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_REPORT_STYLE.encode()).digest()).decode()
_POLICY = (
    f"default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'sha256-{_STYLE_HASH}'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
def get_index_page(request: Request) -> HTMLResponse:
    service = get_service(request)
    defaults = {
        "preset": service.options.preset,
        "libraryPreset": Options().preset,
        "minScore": service.options.min_score,
        "frameScore": service.tuning.min_score,
        "laneScore": service.tuning.lane_min_score,
        "read": service.settings.read is not False,
        "regions": ", ".join(service.options.regions),
        "mostBytes": service.settings.max_body_bytes,
    }
    # Preloading fetches all modules in parallel, instead of one level of imports at a time.
    modules = "".join(
        f'<link rel="modulepreload" href="static/{path.relative_to(WEB_DIRECTORY).as_posix()}">'
        for path in sorted(WEB_DIRECTORY.rglob("*.js"))
    )
    template = Template((WEB_DIRECTORY / "index.html").read_text("utf-8"))
    text = template.substitute(defaults=html.escape(json.dumps(defaults)), modules=modules)
    return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY})


@router.get("/access")
async def access(request: Request) -> dict[str, bool]:
    """What the request's key, or its lack of one, may be used for."""
    service = get_service(request)

    def is_allowed(check: Callable[[Request], None]) -> bool:
        try:
            check(request)
        except HttpError:
            return False
        return True

    return {
        "pictures": is_allowed(service.authorizer.check_client),
        "site": is_allowed(service.authorizer.check_admin),
        "signedIn": service.authorizer.has_key(request),
        "hasAdminKeys": bool(service.settings.admin_keys),
    }
