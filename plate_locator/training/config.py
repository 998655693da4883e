"""A training run's configuration and schedule."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..datasets.labels import Notify

Part = Literal["detector", "reader"]


@dataclass(frozen=True)
class TrainingConfig:
    models: Path | None = None
    """Networks to start from, in place of the shipped ones, or of new ones."""
    only: Part | None = None
    length: float = 1.0
    """Multiplies the number of steps."""
    minutes: float | None = None
    """The duration of training, which then replaces the number of steps."""
    seed: int = 0
    from_scratch: bool = False
    plates: Path | None = None
    """Rectified plates, with `labels.csv`: pasted into images, and used to train the recognizer."""
    fonts: Sequence[Path] = ()
    """Directories of further fonts to render the recognizer's plates in."""
    unread: Sequence[str] = ()
    """The groups of images whose plates the recognizer must reject."""
    notify: Notify = lambda _: None


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    round_ends: tuple[float, ...]
    """As fractions of the steps."""

    def compute_round_ends(self, length: float) -> list[int]:
        steps = max(2 * len(self.round_ends), round(self.steps * length))
        return [round(steps * fraction) for fraction in self.round_ends]

    def compute_deadline(self, round_index: int, minutes: float | None) -> float | None:
        """The `time.monotonic()` at which a round that starts now must end, in a timed run."""
        start, end = (0, *self.round_ends)[round_index : round_index + 2]
        return None if minutes is None else time.monotonic() + 60 * minutes * (end - start)
