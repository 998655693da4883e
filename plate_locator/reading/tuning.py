"""The recognizer's alphabet and score calibration, as a manifest stores them."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

_Fraction = Annotated[float, Field(ge=0, le=1)]


class RecognizerTuning(BaseModel):
    """A text's odds are score_odds x (the network's odds)^score_power."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    alphabet: str = Field(min_length=1)
    """The character of each of the network's classes but the first, which is the blank."""
    score_power: float = Field(1, gt=0, le=10)
    score_odds: float = Field(1, gt=0, le=1000)
    min_text_score: _Fraction = 0.5
    """Below this there is no text: a reading must be likelier right than wrong."""
