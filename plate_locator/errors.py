"""Every error that the library raises on purpose descends from `PlateLocatorError`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_MESSAGES_BY_TYPE = {
    "extra_forbidden": "this name is not known; check its spelling",
    "missing": "it is missing",
    "string_pattern_mismatch": "it holds a character that is not allowed",
}


class PlateLocatorError(Exception):
    """Something given to the library cannot be used. The message names the cause."""


class ImageError(PlateLocatorError):
    """An image is missing, empty, truncated or not an image."""


class ImageTooLargeError(ImageError):
    """An image has more pixels or bytes than the stated limit."""


class VideoError(PlateLocatorError):
    """A video is missing or damaged, or cannot be written whole."""


class OptionError(PlateLocatorError, ValueError):
    """An option or argument has an impossible value."""


class ProfileError(PlateLocatorError):
    """A camera profile cannot be read, or does not fit the frame."""


class DatasetError(PlateLocatorError):
    """A directory of labelled images cannot be read."""


class CalibrationError(PlateLocatorError):
    """The frames do not support a profile that could be trusted."""


class MissingExtraError(PlateLocatorError, ImportError):
    """A feature needs libraries that are not installed."""


def describe_problems(problems: Sequence[Mapping[str, Any]]) -> str:
    """pydantic's first few problems on one line. It never quotes input, which may be secret."""
    lines = []
    for problem in problems[:3]:
        where = ".".join(str(part)[:40] for part in problem["loc"])
        what = _format_problem(problem)
        lines.append(f"{where}: {what}" if where else what)
    return "; ".join(lines)


def describe_json(complaint: str) -> str:
    """Converts a JSON parser's error message to one for users."""
    if complaint.startswith("EOF"):
        is_empty = complaint.endswith("line 1 column 0")
        return "it is empty" if is_empty else "it stops short of its end"
    if complaint.startswith("recursion"):
        return "its brackets are nested too deeply"
    if complaint.endswith("line 1 column 1"):
        return "it is another kind of file or text"
    position = re.search(r" at line \d+ column \d+$", complaint)
    what = "a comma too many" if complaint.startswith("trailing comma") else "a mistake"
    return f"it has {what}{position[0] if position else ''}"


def _format_problem(problem: Mapping[str, Any]) -> str:
    kind, message = problem["type"], problem["msg"]
    if kind == "json_invalid":
        return f"the JSON is not valid: {describe_json(message.removeprefix('Invalid JSON: '))}"
    if kind in ("value_error", *_MESSAGES_BY_TYPE):
        return _MESSAGES_BY_TYPE.get(kind) or message.removeprefix("Value error, ")
    # The rest read "Input should be a valid integer, unable to parse string as an integer".
    message = re.sub(r" after validation|, unable to .*", "", message)
    return re.sub(r"^\w+ should", "it must", message).replace("valid tuple", "list")
