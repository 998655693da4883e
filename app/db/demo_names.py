"""The reserved names of the demo's cameras and list. Users' names cannot hold parentheses."""

from sqlalchemy import ColumnElement

ENTRY, EXIT, BAYS = CAMERAS = "Entry (demo)", "Exit (demo)", "Bays (demo)"
LIST = "Staff (demo)"
_NAMES = (*CAMERAS, LIST)


def is_demo(name: str) -> bool:
    return name in _NAMES


def match_demo_status(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    """Matches the demo's names if `name` is one, and otherwise all other names."""
    return column.in_(_NAMES) if is_demo(name) else column.not_in(_NAMES)
