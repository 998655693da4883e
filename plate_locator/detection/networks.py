"""The networks that detection requires. `models.model_set.Models` implements this interface."""

from typing import Protocol

from ..inference.network import Network
from ..reading.recognizer import Recognizer
from .tuning import DetectorTuning


class DetectorModels(Protocol):
    @property
    def heatmap(self) -> Network: ...

    @property
    def verifier(self) -> Network: ...

    @property
    def large_verifier(self) -> Network: ...

    @property
    def detector(self) -> DetectorTuning: ...

    @property
    def recognizer(self) -> Recognizer: ...
