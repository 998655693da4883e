"""The base model and the field types for an operator's input."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from plate_locator.reading.alphabet import MAX_LENGTH, normalise

from ..db.demo_names import is_demo


class InputModel(BaseModel):
    # An unknown field is an error: a misspelt filter would match every row, and an entry with a
    # misspelt end date would never expire.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {name: value for name, value in data.items() if value not in ("", None)}


NAME = re.compile(r"\w[\w .:-]{0,63}")
NAME_RULE = "up to 64 letters, digits, spaces and . : - _"


def _validate_plate_text(text: str) -> str:
    if not 0 < len(text := normalise(text)) <= MAX_LENGTH:
        raise ValueError(f"a plate's text has 1 to {MAX_LENGTH} letters and digits")
    return text


def _validate_name(name: str) -> str:
    if not (NAME.fullmatch(name) or is_demo(name)):
        raise ValueError(f"it may have {NAME_RULE}")
    return name


PlateText = Annotated[str, Field(max_length=100), AfterValidator(_validate_plate_text)]
"""A text as typed, normalized to what the recognizer would output."""
Name = Annotated[str, AfterValidator(_validate_name)]
"""Of a camera or a list."""
