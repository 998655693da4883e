"""The options that a caller may change."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, TypedDict, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from .errors import OptionError, describe_problems
from .imaging.zones import Zones
from .reading.formats import check_region
from .reading.patterns import expand_layouts, parse_pattern

PresetName = Literal["balanced", "fast", "thorough", "paper"]
PRESET_NAMES: tuple[PresetName, ...] = get_args(PresetName)
GENERAL_PRESETS = tuple(name for name in PRESET_NAMES if name != "paper")
"""The presets that need no `plate_count` or `plate_size`."""
_MAX_LAYOUTS = 500
MIN_PLATE_SIZE = 5.0
"""No search looks for smaller plates: they have no shape left."""
Size = Annotated[float, Field(ge=MIN_PLATE_SIZE, le=1e5)]


def _parse_rotation(given: Any) -> Any:
    """Degrees come as text from a query or the environment, and -90 is as usual as 270."""
    if isinstance(given, str) and re.fullmatch(r"\s*-?[0-9]{1,3}\s*", given):
        given = int(given)
    return given % 360 if type(given) is int and -360 < given < 0 else given


Rotation = Annotated[Literal[0, 90, 180, 270], BeforeValidator(_parse_rotation)]
"""Degrees clockwise by which the scene is rotated in the image."""
ROTATIONS: tuple[Rotation, ...] = (0, 90, 180, 270)


class Options(BaseModel):
    """What to look for. Sizes are the square root of a box's area, in pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: PresetName = "balanced"
    min_score: Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, description="Drop plates that score less. Default: the networks' own."
    )
    min_size: Size | None = Field(
        None, description="Smallest plate, as the square root of its area in pixels."
    )
    max_size: Size | None = Field(None, description="Largest plate, in the same measure.")
    include: Zones = Field((), description="Polygons; a plate's centre must lie in one of them.")
    exclude: Zones = Field((), description="Polygons; a plate's centre must lie in none of them.")
    rotation: Rotation | None = Field(
        None, description="Degrees clockwise by which the scene is turned. Default: the profile's."
    )
    read: bool = Field(False, description="Read each plate's text.")
    regions: tuple[str, ...] = Field(
        (), max_length=200, description="Prefer these regions' formats, such as `de` or `us-ca`."
    )
    patterns: tuple[str, ...] = Field(
        (), max_length=50, description="Prefer these formats, such as `@@-###`."
    )
    plate_count: Annotated[int, Field(ge=1, le=25)] | None = Field(
        None, description="Preset paper only: how many plates there are."
    )
    plate_size: tuple[Size, Size] | None = Field(
        None, description="Preset paper only: a plate's width and height in pixels."
    )
    combine: Literal["sum", "norm"] = Field(
        "sum", description="Preset paper only: how the three deviations make a fitness."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the swarm.")

    @field_validator("regions", mode="before")
    @classmethod
    def _split_regions(cls, given: Any) -> Any:
        """People type "de,pl" as often as they give a list."""
        entries = [given] if isinstance(given, str) else given
        if not (isinstance(entries, list | tuple) and all(isinstance(e, str) for e in entries)):
            return given
        return " ".join(entries).replace(",", " ").replace(";", " ").split()

    @field_validator("regions")
    @classmethod
    def _validate_regions(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(check_region, regions)))

    @field_validator("patterns", mode="before")
    @classmethod
    def _wrap_single_pattern(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str) else given

    @field_validator("patterns")
    @classmethod
    def _validate_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        if sum(len(expand_layouts(parse_pattern(pattern))) for pattern in patterns) > _MAX_LAYOUTS:
            raise ValueError(f"their repeats may combine in up to {_MAX_LAYOUTS} ways in all")
        return patterns

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise ValueError(f"min_size {self.min_size:g} is above max_size {self.max_size:g}")
        if self.preset != "paper" and (self.plate_count or self.plate_size):
            raise ValueError("plate_count and plate_size are for preset paper only")
        return self

    @property
    def given(self) -> dict[str, Any]:
        """Only those that were set, since `Locator.redact` has other defaults for the rest."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def apply_changes(self, **changes: Any) -> Options:
        """A checked copy. A change to None leaves that option as it is."""
        changes = {name: value for name, value in changes.items() if value is not None}
        if not changes:
            return self
        try:
            return Options(**self.given | changes)
        except ValidationError as error:
            raise OptionError(describe_problems(error.errors())) from None


class Keywords(TypedDict, total=False):
    """`Options` as keyword arguments, for editors and type checkers. None keeps the default."""

    min_score: float | None
    min_size: float | None
    max_size: float | None
    include: Sequence[Sequence[Sequence[float]]] | None
    exclude: Sequence[Sequence[Sequence[float]]] | None
    rotation: int | None
    read: bool | None
    regions: Sequence[str] | None
    patterns: Sequence[str] | None
    plate_count: int | None
    plate_size: tuple[float, float] | None
    combine: Literal["sum", "norm"] | None
    seed: int | None


class CallKeywords(Keywords, total=False):
    """`Locator(...)` takes the preset by position too, so only its methods' keywords list it."""

    preset: PresetName | None
