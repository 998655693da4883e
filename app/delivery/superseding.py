"""Detects a `left` that must not clear a sink's state, because the next vehicle has been read."""

from collections.abc import Sequence

MAX_RECENT_EVENTS = 100  # bounds the scan at a camera that gives no `read`


def is_last_read_vehicle_in_view(newest_first: Sequence[tuple[str, object]]) -> bool:
    """Whether the vehicle of the camera's latest `read` has had no `left`.

    `newest_first` holds the kind and the vehicle of each of the camera's recent events.
    """
    read_vehicles = [vehicle for kind, vehicle in newest_first if kind == "read"]
    return bool(read_vehicles) and ("left", read_vehicles[0]) not in newest_first
