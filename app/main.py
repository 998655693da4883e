"""The ASGI application, for `uvicorn app.main:app`. `plate-locator serve` is the usual way in."""

from .api.application import create_app
from .settings import load_settings

app = create_app(load_settings())
