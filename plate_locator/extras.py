"""The libraries that only calibration, training or the redaction of video needs."""

import importlib
from types import ModuleType

from .errors import MissingExtraError

_CALIBRATE = ("jinja2", "matplotlib", "scipy", "skimage", "sklearn")


def import_extra(name: str, extra: str = "calibrate") -> ModuleType:
    """A module of an extra, or an error that says how to get it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs the extra '{extra}' ({error}). "
            f'In a checkout of Plate Locator, run: pip install ".[{extra}]"'
        ) from None


def require_calibrate_extra() -> None:
    for name in _CALIBRATE:
        import_extra(name)
