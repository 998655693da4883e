"""Builds the locator that the command's arguments ask for."""

from argparse import Namespace
from typing import Any

from plate_locator import Locator, Options


def create_locator(args: Namespace) -> Locator:
    options: dict[str, Any] = {name: getattr(args, name, None) for name in Options.model_fields}
    return Locator(profile=args.profile, models=args.models, **options)
