import re

import httpx
import pytest
from starlette.requests import Request

from app.api.authorization import Authorizer
from app.api.errors import HttpError
from app.settings import Settings
from tests.processes import run_service
from tests.support import ADMIN_KEY, KEY

NOT_THE_SITES = re.compile(
    r"/v1/(locate|crops|draw|redact|explain|vision|image|plate-reader|profiles/check)"
    r"|/v1/cameras/{camera}/frames|/healthz|/readyz|/metrics"
)


def site_routes(server):
    """Whatever is not known to be open to API keys, so that a new route is tried too."""
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    routes = [
        (method, server.url + re.sub(r"{\w+}", "1", path.replace("{picture}", "crop")))
        for path, methods in paths.items()
        for method in methods
        if not NOT_THE_SITES.match(path)
    ]
    assert len(routes) >= 21
    return routes


def statuses(server, **request):
    with httpx.Client() as client:
        return {client.request(*route, **request).status_code for route in site_routes(server)}


def test_an_api_key_cannot_read_or_change_the_site(server):
    assert statuses(server, json={}) == {401}
    assert statuses(server, json={}, auth=("", KEY)) == {403}
    assert statuses(server, json={}, headers={"Authorization": f"Bearer {KEY}"}) == {403}
    assert statuses(server, json={}, params={"key": ADMIN_KEY}) == {401}
    assert httpx.get(f"{server.url}/v1/cameras/1", auth=("", ADMIN_KEY)).status_code == 404


def test_an_admin_key_works_everywhere_but_in_a_url(server, jpeg):
    with httpx.Client(base_url=server.url, auth=("", ADMIN_KEY), timeout=60) as admin:
        assert admin.get("/v1/events").status_code == 200
        assert admin.post("/v1/locate", content=jpeg).status_code == 200
        form = {"Origin": "https://site.example", "Content-Type": "text/plain"}
        assert (
            admin.post("/v1/lists/a/plates", content='{"text": "A1"}', headers=form).status_code
            == 403
        )
    assert httpx.get(f"{server.url}/v1/cameras/a/frames?key={ADMIN_KEY}").status_code == 401


def test_without_keys_only_local_clients_get_admin_access(tmp_path):
    with run_service(tmp_path, workers=1) as server:
        for headers in (
            {"Origin": "https://site.example"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": "site.example"},
            {"X-Forwarded-For": "192.0.2.7"},
        ):
            assert statuses(server, json={}, headers=headers) == {403}
        assert not statuses(server, json={}, headers={"Origin": server.url}) & {401, 403, 500}


@pytest.mark.parametrize(
    ("settings", "scope", "cause"),
    [
        ({}, {"server": ("192.0.2.7", 80)}, "without a key"),
        ({}, {"http_version": "1.0"}, "through a proxy"),
        ({"api_keys": KEY}, {}, "none is set.*PLATE_LOCATOR_ADMIN_KEYS"),
        ({"api_keys": KEY, "trusted_networks": "127.0.0.0/8"}, {}, "none is set"),
        ({"admin_keys": ADMIN_KEY}, {}, "admin key is missing"),
    ],
)
def test_a_possibly_remote_client_is_refused(settings, scope, cause):
    local = {"server": ("127.0.0.1", 80), "client": ("127.0.0.1", 1), "headers": []}
    with pytest.raises(HttpError, match=cause):
        Authorizer(Settings(**settings)).check_admin(Request({"type": "http", **local, **scope}))
