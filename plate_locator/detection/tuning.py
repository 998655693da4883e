"""The detector's thresholds and score exponents, as a manifest stores them."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

_Fraction = Annotated[float, Field(ge=0, le=1)]


class DetectorTuning(BaseModel):
    """A score is confidence^belief_power x predicted IoU^fit_power x fitness^fitness_power."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    min_score: _Fraction
    """The default threshold."""
    lane_min_score: _Fraction
    """The default threshold within a profile's lanes, where position and size are a prior."""
    min_hint: _Fraction
    """The finest octave is searched only around small-object scores that reach this."""
    belief_power: float = Field(ge=0, le=10)
    fit_power: float = Field(ge=0, le=10)
    fitness_power: float = Field(gt=0, le=10)
