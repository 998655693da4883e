"""Caches, in memory, the latest frame of each camera that pushes and is not registered."""

import pickle
import threading
from typing import TypedDict

from plate_locator import Picture

from ..db.timestamps import format_timestamp

MAX_CAMERAS = 100
MAX_BYTES = 32_000_000


class Newcomer(TypedDict):
    id: str
    last_frame: str | None


class UnregisteredCameraCache:
    """Over either limit, the cameras with the oldest frames are evicted."""

    def __init__(self) -> None:
        # A pickled `Picture` is little more than its file, so its length is its memory cost.
        self._frames: dict[str, tuple[float, bytes]] = {}
        self._lock = threading.Lock()

    def put_frame(self, camera: str, image: Picture, timestamp: float) -> None:
        data = pickle.dumps(image)
        with self._lock:
            frames = self._frames
            frames.pop(camera, None)
            frames[camera] = timestamp, data if len(data) <= MAX_BYTES else b""
            size = sum(len(data) for _, data in frames.values())
            while len(frames) > MAX_CAMERAS or size > MAX_BYTES:
                size -= len(frames.pop(next(iter(frames)))[1])

    def get_image(self, camera: str) -> Picture | None:
        _, data = self._frames.get(camera, (0, b""))
        return pickle.loads(data) if data else None

    def get_timestamp(self, camera: str) -> float | None:
        """When the camera's frame arrived."""
        return self._frames.get(camera, (None,))[0]

    def list_cameras(self) -> list[Newcomer]:
        with self._lock:
            timestamps = {camera: timestamp for camera, (timestamp, _) in self._frames.items()}
        return [
            Newcomer(id=camera, last_frame=format_timestamp(timestamps[camera]))
            for camera in sorted(timestamps)
        ]

    def drop_camera(self, camera: str) -> None:
        with self._lock:
            self._frames.pop(camera, None)

    def drop_frames_before(self, timestamp: float) -> None:
        with self._lock:
            self._frames = {
                name: each for name, each in self._frames.items() if each[0] > timestamp
            }
