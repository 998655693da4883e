"""`serve`: the HTTP service under uvicorn."""

import socket
from argparse import Namespace

from plate_locator import OptionError

from ...garbage_collection import freeze_new_objects
from ...settings import load_settings


def run(args: Namespace) -> int:
    names = "host", "port", "workers", "preset", "profiles", "models"
    settings = load_settings(**{name: getattr(args, name) for name in names})
    with freeze_new_objects():  # only now, so that a bad setting is reported at once
        import uvicorn

        from ...api.application import create_app
        from ...api.authorization import API_KEY_ADVICE, is_loopback
        from ...api.connection_timeouts import create_protocol_class

    try:
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(settings.host, settings.port)]
    except (OSError, UnicodeError) as error:
        raise OptionError(f"cannot listen on '{settings.host}': {error}") from None
    if not settings.api_keys and not all(map(is_loopback, addresses)):
        raise OptionError(f"refusing to listen on {settings.host} without a key. {API_KEY_ADVICE}")
    with freeze_new_objects():
        application = create_app(settings)
    uvicorn.run(
        application,
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        http=create_protocol_class(settings),
        timeout_keep_alive=settings.idle_seconds,
        timeout_graceful_shutdown=int(settings.upload_seconds + settings.job_seconds),
    )
    return 0
