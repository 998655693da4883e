"""All that a session remembers, and its JSON."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from ..errors import OptionError, describe_problems
from .track import Track


@dataclass
class State:
    version: Literal[1]
    vehicles: int = 0
    """The last number given to a vehicle."""
    sightings: int = 0
    """The last number given to an observation."""
    frame_wh: tuple[int, int] | None = None
    frame_times: tuple[float, ...] = ()
    """The timestamps of the last three frames."""
    tracks: list[Track] = field(default_factory=list)

    def to_json(self) -> str:
        return _get_adapter().dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def from_json(text: str | bytes) -> State:
        try:
            return _get_adapter().validate_json(text)
        except ValidationError as error:
            raise OptionError(f"not a saved session: {describe_problems(error.errors())}") from None


@cache
def _get_adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)
