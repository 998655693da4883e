"""Plate detection for a camera whose frames are decoded in this process."""

from collections.abc import Callable
from dataclasses import dataclass

from plate_locator import Locator, Picture, Result
from plate_locator.guard import ProfileGuard, locate_frame


@dataclass(frozen=True)
class PlateDetector:
    locator: Locator
    drift_monitor: ProfileGuard | None
    """Chooses the profile for each frame, if the camera has one."""
    on_result: Callable[[Result], None]

    def detect_plates(self, image: Picture, timestamp: float) -> Result:
        """The tracker tells vehicles apart by their texts, so plates are always read."""
        monitor = self.drift_monitor
        profile = monitor.next_profile(timestamp) if monitor else None
        result = locate_frame(self.locator, image, profile, read=True)
        if monitor and profile:
            monitor.observe(profile, result)
        self.on_result(result)
        return result
