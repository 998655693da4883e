"""The names of our MQTT topics."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Topics:
    prefix: str

    @property
    def status(self) -> str:
        return f"{self.prefix}/status"

    def get_camera_topic(self, camera: str, name: str) -> str:
        """`camera` is percent-encoded, so that it is one topic level and holds no wildcard."""
        return f"{self.prefix}/{quote(camera, safe='', errors='replace')}/{name}"
