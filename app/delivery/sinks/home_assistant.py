"""Home Assistant's MQTT messages: discovery of each camera as a device, and entity states.

No state is retained: the broker would replay it when Home Assistant restarts, which could open a
gate, and would keep a plate after its erasure.
"""

import json
import re
from typing import Any

from plate_locator import __version__

from .base import Message
from .mqtt_connection import Publication
from .mqtt_topics import Topics

_UNKNOWN_STATE = "None"  # the payload that clears a sensor


class HomeAssistant:
    def __init__(self, discovery_prefix: str, topics: Topics) -> None:
        self._prefix, self._topics = discovery_prefix, topics
        self.birth_topic = f"{discovery_prefix}/status"

    def build_discovery(self, camera: str) -> list[Publication]:
        configs = self._build_configs(camera).items()
        return [Publication(topic, json.dumps(config), retain=True) for topic, config in configs]

    def build_removal(self, camera: str) -> list[Publication]:
        return [Publication(topic, "", retain=True) for topic in self._build_configs(camera)]

    def build_states(self, message: Message) -> list[Publication]:
        """The state updates for an event. A late event only clears, as a value may open a gate.

        They have QoS 0, so that the broker does not queue them while Home Assistant is offline.
        """
        if message.is_superseded:  # the entities show the next vehicle already
            return []
        event, payloads = message.event, dict[str, bytes | str]()
        kind, text = event["event"], event.get("text")
        if kind == "left":
            payloads["plate"] = _UNKNOWN_STATE
        if kind in ("read", "left") and not message.is_late:
            if kind == "read" and text:
                if event.get("lists"):
                    payloads["listed"] = message.encode_body()
                payloads["plate"] = payloads["last_plate"] = text
            if jpeg := message.scene or message.crop:
                payloads["picture"] = jpeg
        return [
            Publication(self._topics.get_camera_topic(event["camera"], name), payload, qos=0)
            for name, payload in payloads.items()
        ]

    def _build_configs(self, camera: str) -> dict[str, dict[str, Any]]:
        node = f"{_escape_identifier(self._topics.prefix)}__{_escape_identifier(camera)}"
        common = {
            "device": {"identifiers": [node], "name": camera, "model": "Plate Locator camera"},
            "origin": {"name": "Plate Locator", "sw_version": __version__},
        }

        def build_entity(name: str, title: str, topic_option: str) -> dict[str, Any]:
            return {
                "name": title,
                "unique_id": f"{node}__{name}",
                topic_option: self._topics.get_camera_topic(camera, name),
                "availability_topic": self._topics.status,
            }

        configs = {
            ("sensor", "last_plate"): build_entity("last_plate", "Last plate", "state_topic"),
            ("sensor", "plate"): build_entity("plate", "Plate in view", "state_topic"),
            ("image", "picture"): build_entity("picture", "Last vehicle", "image_topic"),
            ("device_automation", "listed"): {
                "automation_type": "trigger",
                "topic": self._topics.get_camera_topic(camera, "listed"),
                "type": "read",
                "subtype": "listed plate",
            },
        }
        return {
            f"{self._prefix}/{component}/{node}/{name}/config": config | common
            for (component, name), config in configs.items()
        }


def _escape_identifier(text: str) -> str:
    """Escape what a discovery topic may not hold. Different texts give different results."""
    return re.sub(r"[^A-Za-z0-9-]", lambda char: f"_{ord(char[0]):x}_", text)
