"""What the locator returns. Coordinates are pixels of the upright original, inside the frame."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, NotRequired, Self, TypedDict

from pydantic import Field, TypeAdapter, ValidationError

from .errors import OptionError, describe_problems

Point = tuple[int, int]


class SizeJson(TypedDict):
    """In pixels of the upright image."""

    width: Annotated[int, Field(ge=1)]
    height: Annotated[int, Field(ge=1)]


class BoxJson(TypedDict):
    """The top left corner, and the sides."""

    x: int
    y: int
    width: Annotated[int, Field(ge=0)]
    height: Annotated[int, Field(ge=0)]


class AlternativeJson(TypedDict):
    """A less likely reading."""

    text: str
    score: Annotated[float, Field(ge=0, le=1)]


class PlateJson(TypedDict):
    """One plate. Its corners run clockwise from its text's top left, and its box is their bounds.

    The last three keys are there if it was read. `text` is null if it could not be.
    """

    box: BoxJson
    score: Annotated[float, Field(ge=0, le=1)]
    corners: Annotated[
        list[Annotated[list[int], Field(min_length=2, max_length=2)]],
        Field(min_length=4, max_length=4),
    ]
    text: NotRequired[str | None]
    text_score: NotRequired[Annotated[float, Field(ge=0, le=1)]]
    alternatives: NotRequired[list[AlternativeJson]]


class ResultJson(TypedDict):
    """Coordinates are pixels of the upright image. Plates come best first."""

    image: SizeJson
    plates: list[PlateJson]
    elapsed_ms: Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Box:
    x: int
    y: int
    width: int
    height: int

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def size(self) -> float:
        """The square root of the area: the measure of a plate throughout this project."""
        return math.sqrt(self.width * self.height)


@dataclass(frozen=True)
class Alternative:
    """A less likely reading, and the probability that it is the right one."""

    text: str
    score: float


@dataclass(frozen=True)
class Reading:
    """What a plate says."""

    text: str | None
    """Capitals and digits with no separators, top row first. None if it cannot be read."""
    text_score: float
    """The probability that the best reading is right, taking O for 0 and I for 1."""
    alternatives: tuple[Alternative, ...] = ()
    """The next best readings, best first. There are none where there is no text."""


@dataclass(frozen=True)
class Plate:
    """Where a plate is and, with `read=True`, the fields of its `Reading`."""

    box: Box
    score: float
    """From 0 to 1."""
    corners: tuple[Point, Point, Point, Point]
    """Top left, top right, bottom right, bottom left, as the text is read."""
    text: str | None = None
    text_score: float | None = None
    """None if reading was not asked for."""
    alternatives: tuple[Alternative, ...] = ()

    def to_dict(self) -> PlateJson:
        """The JSON form."""
        box = self.box
        data: PlateJson = {
            "box": {"x": box.x, "y": box.y, "width": box.width, "height": box.height},
            "score": self.score,
            "corners": [list(corner) for corner in self.corners],
        }
        if self.text_score is not None:
            data["text"], data["text_score"] = self.text, self.text_score
            data["alternatives"] = [{"text": a.text, "score": a.score} for a in self.alternatives]
        return data


@dataclass(frozen=True)
class Result:
    """Two results are equal when they agree on everything but time."""

    width: int
    height: int
    plates: tuple[Plate, ...]
    """Best first."""
    steps_ms: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)
    """Time spent in each step."""

    @property
    def elapsed_ms(self) -> float:
        return sum(self.steps_ms.values())

    def to_dict(self) -> ResultJson:
        """The JSON form, as the command line and the service give it."""
        return {
            "image": {"width": self.width, "height": self.height},
            "plates": [plate.to_dict() for plate in self.plates],
            "elapsed_ms": round(self.elapsed_ms, 2),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The result that `to_dict` gave. Other keys, such as a reply's `file`, are passed over.

        Raises:
            OptionError: `data` is not a result. The message names the key at fault.
        """
        if isinstance(data, Mapping) and "error" in data and "plates" not in data:
            raise OptionError("not a result, but the report of an error: see its key `error`")
        try:
            checked = _get_result_adapter().validate_python(data)
        except ValidationError as error:
            raise OptionError(f"not a result: {describe_problems(error.errors())}") from None
        size, plates = checked["image"], tuple(map(_parse_plate, checked["plates"]))
        return cls(size["width"], size["height"], plates, {"total": checked["elapsed_ms"]})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The result in the service's reply, or in one line that `--json` printed.

        Raises:
            OptionError: `text` is not JSON, or not a result.
        """
        try:
            data = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        except (ValueError, RecursionError) as error:
            raise OptionError(f"not the JSON of one result: {error}") from None
        return cls.from_dict(data)


@cache
def _get_result_adapter() -> TypeAdapter[ResultJson]:
    return TypeAdapter(ResultJson)


def _parse_plate(data: PlateJson) -> Plate:
    a, b, c, d = ((x, y) for x, y in data["corners"])
    others = tuple(Alternative(**each) for each in data.get("alternatives", ()))
    reading = data.get("text"), data.get("text_score"), others
    return Plate(Box(**data["box"]), data["score"], (a, b, c, d), *reading)
