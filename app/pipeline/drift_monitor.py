"""Reports, in the log and a metric, when a camera no longer matches its profile."""

import logging

from plate_locator import Profile
from plate_locator.guard import ProfileGuard

from ..logs import log
from ..metrics import Metrics


def create_drift_monitor(profile: Profile, camera: str, metrics: Metrics) -> ProfileGuard:
    """A `ProfileGuard` that reports its changes. Use it with `guard.locate_frame`."""
    gauge = metrics.profile_bypassed.labels(camera)
    gauge.set(0)

    def report_change(bypassed: bool) -> None:
        gauge.set(bypassed)
        if monitor.other_size_wh:
            log(
                logging.WARNING,
                "the frame has another shape than the profile: searching whole frames, and "
                "leaving out what its zones might hide; calibrate again",
                camera=camera,
                frame="{}x{}".format(*monitor.other_size_wh),
                profile=f"{profile.frame.width}x{profile.frame.height}",
            )
        elif bypassed:
            message = "plates outside the profile: searching whole frames; was the camera re-aimed?"
            log(logging.WARNING, message, camera=camera)
        else:
            log(logging.INFO, "the camera fits its profile again: using it", camera=camera)

    monitor = ProfileGuard(profile, report_change)
    return monitor
