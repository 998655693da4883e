"""Rejects misspelt names of settings and options, where unknown names are otherwise ignored."""

import difflib
from collections.abc import Collection, Iterable

from plate_locator import OptionError

_MIN_SIMILARITY = 0.85


def reject_typos(names: Iterable[str], known_names: Collection[str]) -> None:
    """Raises `OptionError` for a near match of a known name, which would be silently ignored."""
    for name in names:
        if name not in known_names:
            for suggestion in difflib.get_close_matches(name[:60], known_names, 1, _MIN_SIMILARITY):
                raise OptionError(f"unknown name '{name[:60]}': did you mean '{suggestion}'?")
