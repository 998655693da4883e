"""A camera profile: where a fixed camera sees plates, and at what sizes. Needs no extra."""

import os
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_serializer,
    model_validator,
)

from .errors import ProfileError, describe_problems
from .imaging.zones import (
    MAX_ZONES,
    Zone,
    Zones,
    check_in_frame,
    compute_zone_bounds,
    contains_point,
)
from .options import Rotation, Size
from .results import Box

VERSION: Final = 2
_NEW_IN_VERSION_2 = ("zones", "rotation", "preset", "min_score")
MAX_PROFILE_BYTES = 2_000_000
_SHAPE_TOLERANCE = 0.01  # 1920x1088 and 854x480 are still 16:9
_Side = Annotated[int, Field(ge=1, le=100_000)]


class _Part(BaseModel):
    # An unknown key is an error, so that a misspelt edit is not silently ignored.
    model_config = ConfigDict(frozen=True, extra="forbid")


class Frame(_Part):
    width: _Side
    height: _Side


class Region(_Part):
    x: int = Field(ge=0)
    y: int = Field(ge=0)
    width: _Side
    height: _Side

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height


class Lane(_Part):
    """A part of the frame to search, and the plate sizes (square root of area) to search for."""

    name: str = Field("", max_length=200)
    region: Region
    min_size: Size
    max_size: Size

    @model_validator(mode="after")
    def _check_size_order(self) -> Self:
        if self.min_size > self.max_size:
            raise ValueError(f"min_size {self.min_size:g} is above max_size {self.max_size:g}")
        return self


class Proposal(_Part):
    """An exclude zone that calibration suggests. It does nothing until it is accepted."""

    accepted: bool = False
    reason: str = Field("", max_length=1000)
    zone: Zone


class NamedZone(_Part):
    """A place that events name when a plate's centre is in it. It hides no plate."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    zone: Zone
    bay: bool = Field(False, description="A car here stays until frames show that it has gone.")

    @cached_property
    def _xyxy(self) -> tuple[float, float, float, float]:
        return compute_zone_bounds([self.zone])

    def contains_point(self, x: float, y: float) -> bool:
        left, top, right, bottom = self._xyxy
        return left <= x <= right and top <= y <= bottom and contains_point([self.zone], (x, y))


class Profile(_Part):
    """Coordinates and sizes are pixels of `frame`. With no lanes, the whole frame is searched."""

    version: Literal[1, 2]
    frame: Frame
    rotation: Rotation = 0
    preset: Literal["balanced", "fast", "thorough"] | None = None
    min_score: Annotated[float, Field(gt=0, le=1)] | None = None
    lanes: tuple[Lane, ...] = Field((), max_length=32)
    include: Zones = ()
    exclude: Zones = ()
    proposals: tuple[Proposal, ...] = Field((), max_length=MAX_ZONES)
    zones: tuple[NamedZone, ...] = Field((), max_length=MAX_ZONES)

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, content: Any) -> Any:
        version = content.get("version") if isinstance(content, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise ValueError(
                f"it is version {version}, from a newer release; this one reads {VERSION}"
            )
        if version in (1, 2):  # the lowest that holds the content, so older releases can open it
            return content | {"version": 2 if any(map(content.get, _NEW_IN_VERSION_2)) else 1}
        return content

    @model_serializer(mode="wrap")
    def _serialise_lowest_version(self, serialise: Any):  # type: ignore[no-untyped-def]
        """Has no return type, since that would replace the model's in the API's description."""
        content = serialise(self)
        if any(getattr(self, key) for key in _NEW_IN_VERSION_2):
            return {k: v for k, v in content.items() if v is not None} | {"version": 2}
        return {k: v for k, v in content.items() if k not in _NEW_IN_VERSION_2} | {"version": 1}

    @model_validator(mode="after")
    def _check_within_frame(self) -> Self:
        width, height = self.frame.width, self.frame.height
        check_in_frame(self.include + self.excluded, (width, height))
        check_in_frame([each.zone for each in self.zones], (width, height))
        for name, count in Counter(each.name for each in self.zones).items():
            if count > 1:
                raise ValueError(f"{count} zones are named {name!r}")
        for lane in self.lanes:
            if lane.region.x >= width or lane.region.y >= height:
                raise ValueError(f"lane '{lane.name}' lies outside the {width}x{height} frame")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Profile:
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_PROFILE_BYTES + 1)
        except OSError as error:
            raise ProfileError(f"cannot read the profile {path}: {error.strerror}") from None
        return cls.parse(data, str(path))

    @classmethod
    def parse(cls, data: bytes, name: str = "the file") -> Profile:
        if len(data) > MAX_PROFILE_BYTES:
            raise ProfileError(f"{name} is over {MAX_PROFILE_BYTES // 10**6} MB: not a profile")
        try:
            return cls.model_validate_json(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise ProfileError(f"{name} is not UTF-8 text: save it as UTF-8") from None
        except ValidationError as error:
            raise ProfileError(
                f"{name} is not a valid profile: {describe_problems(error.errors())}"
            ) from None

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    @property
    def options(self) -> dict[str, Any]:
        """The locator's options that were chosen with the zones."""
        chosen = {"preset": self.preset, "min_score": self.min_score}
        return {name: value for name, value in chosen.items() if value is not None}

    @property
    def excluded(self) -> tuple[Zone, ...]:
        """The exclude zones, and the proposals that were accepted."""
        return self.exclude + tuple(each.zone for each in self.proposals if each.accepted)

    def compute_scale(self, size_wh: tuple[int, int]) -> tuple[float, float]:
        """The factors that take this profile's x and y to a frame of the same shape."""
        x, y = size_wh[0] / self.frame.width, size_wh[1] / self.frame.height
        if abs(x / y - 1) > _SHAPE_TOLERANCE:
            raise ProfileError(
                f"the frame is {size_wh[0]}x{size_wh[1]}, but the profile is for "
                f"{self.frame.width}x{self.frame.height}, another shape: calibrate again"
            )
        return x, y

    def find_zones(self, box: Box, size_wh: tuple[int, int]) -> tuple[str, ...]:
        """The named zones that hold a box's centre. A frame of another shape has none."""
        try:
            x, y = self.compute_scale(size_wh)
        except ProfileError:
            return ()
        x, y = box.centre[0] / x, box.centre[1] / y
        return tuple(each.name for each in self.zones if each.contains_point(x, y))

    def covers_box(self, box: Box, size_wh: tuple[int, int]) -> bool:
        """Whether a lane's region and size range contain `box`, in a frame of `size_wh`."""
        x, y = self.compute_scale(size_wh)
        left, top, right, bottom = box.xyxy
        return not self.lanes or any(
            lane.min_size <= box.size / x <= lane.max_size
            and lane.region.x - 1 <= left / x
            and lane.region.y - 1 <= top / y
            and right / x <= lane.region.xyxy[2] + 1
            and bottom / y <= lane.region.xyxy[3] + 1
            for lane in self.lanes
        )
