"""Reads the locator's options from a request's query parameters and fields."""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import ImmutableMultiDict

from plate_locator import OptionError, Options
from plate_locator.reading.formats import is_known_region
from plate_locator.redaction.mask_settings import MaskSettings

from ..typo_suggestions import reject_typos
from .encodings import parse_json
from .errors import HttpError

Fields = ImmutableMultiDict[str, Any]
_MAX_FIELDS = 100
_JSON_TEXT = ("include", "exclude", "plate_size", "add", "protect")
_REPEATABLE = ("include", "exclude", "regions", "patterns", "add", "protect")
# Ordinary words come near the shortest names: `speed` is no misspelling of `seed`, nor `location`
# of `rotation`.
_TYPO_CHECKED = [
    name for name in (*Options.model_fields, "profile") if len(name) > 4 and name != "rotation"
]
_TYPO_CHECKED_FOR_CAMERAS = ("min_score", "min_size", "max_size")
_COMPATIBLE_NAMES = {
    *Options.model_fields,
    *("profile", "min_confidence", "camera_id", "timestamp", "mmc"),
}
_MAX_REGIONS_LENGTH = 2000
_BOOLEAN = TypeAdapter(bool)


def merge_fields(*groups: Iterable[tuple[str, Any]]) -> Fields:
    """The groups as one, without empty values. Of a name that repeats, `get` gives the last."""
    pairs = [pair for group in groups for pair in group]
    if len(pairs) > _MAX_FIELDS:
        raise HttpError(413, "too_many_values", f"the request has over {_MAX_FIELDS} fields")
    return Fields([(name, value) for name, value in pairs if value not in ("", None)])


def parse_program_options(base: Options, fields: Fields) -> Options:
    """Names that are not options are ignored, unless ignoring them would mislead."""
    reject_typos(fields, _TYPO_CHECKED)
    if "models" in fields:
        raise OptionError("models: a request cannot choose them; start the service with --models")
    return _apply_fields(base, fields)


def merge_compatible_fields(
    query: Iterable[tuple[str, Any]], body: Iterable[tuple[str, Any]]
) -> Fields:
    """The fields of another product's client, without those that we would reject.

    That product has other names than ours, and knows regions whose formats we do not ship.
    """
    fields = merge_fields(query, (pair for pair in body if pair[0] in _COMPATIBLE_NAMES))
    codes = re.findall(r"[\w-]+", str(fields.getlist("regions"))[:_MAX_REGIONS_LENGTH])
    others = [pair for pair in fields.multi_items() if pair[0] != "regions"]
    known = ",".join(filter(is_known_region, dict.fromkeys(codes)))
    return Fields([*others, ("regions", known)] if known else others)


def parse_camera_options(base: Options, query: Fields, body: Iterable[tuple[str, Any]]) -> Options:
    """Cameras add names of their own, such as `speed` and `region`, and must not be refused.

    A `preset` that is a number is one of those: it is the position of a camera that can turn. So
    is a field of the body that has an option's name, but no value that the option could take.
    """
    reject_typos(query, _TYPO_CHECKED_FOR_CAMERAS)
    query_pairs = [
        (name, v) for name, v in query.multi_items() if name != "preset" or not v.isdigit()
    ]
    options = _apply_fields(base, Fields(query_pairs))
    fields = merge_fields(pair for pair in body if pair[0] in Options.model_fields)
    for name in Options.model_fields:
        if name in fields:
            with suppress(OptionError):
                given = [*query.getlist(name), *fields.getlist(name)]
                options = _apply_fields(options, Fields([(name, value) for value in given]))
    return options


def parse_redaction_keywords(fields: Fields) -> dict[str, Any]:
    """The validated keyword arguments for `Redactor`."""
    reject_typos(fields, ("style", "protect", "keep_location"))
    covering = MaskSettings.from_arguments(**_parse_values(fields, MaskSettings.model_fields))
    try:
        keep_location = _BOOLEAN.validate_python(fields.get("keep_location", False))
    except ValidationError:
        raise OptionError("keep_location must be true or false") from None
    return dict(covering, keep_location=keep_location)


def _apply_fields(base: Options, fields: Fields) -> Options:
    return base.apply_changes(**_parse_values(fields, Options.model_fields))


def _parse_values(fields: Fields, names: Container[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in (pair for pair in fields.multi_items() if pair[0] in names):
        if name in _JSON_TEXT and isinstance(value, str):
            try:
                value = parse_json(value.encode(errors="replace"))
            except HttpError as http_error:
                raise OptionError(f"{name}: {http_error.message}") from None
        if name in _REPEATABLE:
            values.setdefault(name, []).extend(value if isinstance(value, list) else [value])
        else:
            values[name] = value
    return values
