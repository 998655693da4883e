"""From the plates of successive frames to vehicles that come and go.

`session.py` is the state machine. For each frame it has `matching.py` pair plates with tracks,
`track.py` follow each, `confirmation.py` say which are vehicles, and `timeouts.py` say which
have gone.
"""

from .events import Event, Observation, Occupant, Step
from .quality import sharpness
from .session import Session
from .timeouts import LOST_TIMEOUT_SECONDS
from .tracker import Tracker

__all__ = [
    "LOST_TIMEOUT_SECONDS",
    "Event",
    "Observation",
    "Occupant",
    "Session",
    "Step",
    "Tracker",
    "sharpness",
]
