"""Describes requests for /docs. The routes read their own bodies, so FastAPI cannot infer them."""

import base64
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from plate_locator import Options, encode

from .errors import Error

SECURED: dict[str, Any] = {"security": [{"bearer": []}, {"basic": []}]}
SECURITY_SCHEMES = {name: {"type": "http", "scheme": name} for name in ("bearer", "basic")}
FILE: dict[str, Any] = {"type": "string", "format": "binary"}
_BASE64: dict[str, Any] = {"type": "string", "contentEncoding": "base64"}
_BLANK_IMAGE = base64.b64encode(encode(np.zeros((32, 32, 3), np.uint8), ".png")).decode()
_PROFILE = {
    "type": "string",
    "description": "The name of one of the service's camera profiles, or a profile's JSON.",
}
_REFERENCE = "#/components/schemas/{model}"
_BODIES: list[type[BaseModel]] = []


def describe_errors(model: type = Error) -> dict[int | str, dict[str, Any]]:
    """A router's error responses."""
    return {
        "4XX": {"model": model, "description": "Bad input, a missing key, or a limit passed."},
        "503": {"model": model, "description": "Overloaded: try again after `Retry-After`."},
    }


def describe_json_body(model: type[BaseModel], **other_types: dict[str, Any]) -> dict[str, Any]:
    """A route whose body is this model, or of the other content types."""
    _BODIES.append(model)
    schemas = {"application/json": {"$ref": _REFERENCE.format(model=model.__name__)}, **other_types}
    content = {name: {"schema": schema} for name, schema in schemas.items()}
    return SECURED | {"requestBody": {"required": True, "content": content}}


def build_body_schemas() -> dict[str, Any]:
    """The schemas that the results of `describe_json_body` refer to."""
    _, top = models_json_schema([(each, "validation") for each in _BODIES], ref_template=_REFERENCE)
    return top["$defs"]


def describe_form_body(**fields: dict[str, Any]) -> dict[str, Any]:
    """A route that takes a multipart form with these fields."""
    return SECURED | {"requestBody": {"content": _describe_form(fields)}}


def describe_image_body(many: bool = False, **extra_parameters: dict[str, Any]) -> dict[str, Any]:
    """A route that takes an image as the body, in a form or in JSON, with the options."""
    options = Options.model_json_schema()["properties"] | {"profile": _PROFILE}
    name, file, text = (
        ("images", _describe_array(FILE), _describe_array(_BASE64))
        if many
        else ("image", FILE, _BASE64)
    )
    example = {name: [_BLANK_IMAGE] if many else _BLANK_IMAGE, "preset": "fast", "read": True}
    content = {
        **_describe_form({name: file}),
        "application/octet-stream": {"schema": FILE},
        "application/json": {
            "schema": {"type": "object", "required": [name], "properties": {name: text, **options}},
            "example": example,
        },
    }
    parameters = [_describe_query_parameter(*each) for each in (options | extra_parameters).items()]
    return SECURED | {
        "parameters": parameters,
        "requestBody": {"required": True, "content": content},
    }


def _describe_array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _describe_form(fields: dict[str, Any]) -> dict[str, Any]:
    return {"multipart/form-data": {"schema": {"type": "object", "properties": fields}}}


def _describe_query_parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    description = schema.get("description", "")
    schema = next(iter(schema.get("anyOf", [schema])))  # an optional value is just left out
    is_json = schema.get("type") == "array" and schema.get("items", {}).get("type") != "string"
    form = {"content": {"application/json": {"schema": schema}}} if is_json else {"schema": schema}
    return {"name": name, "in": "query", "description": description, **form}
