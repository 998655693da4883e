"""Publishes events to the operator's MQTT broker."""

import threading
from collections.abc import Callable, Sequence

from ...net.errors import RemoteError
from ...settings import Settings
from .base import NOTICES, Message
from .home_assistant import HomeAssistant
from .mqtt_connection import MqttConnection, Publication
from .mqtt_topics import Topics


class MqttSink:
    """Requires `settings.mqtt_url`. `get_camera_ids` returns the cameras to announce."""

    name = "mqtt"
    accepts_notices = True

    def __init__(self, settings: Settings, get_camera_ids: Callable[[], Sequence[str]]) -> None:
        assert settings.mqtt_url
        self._url, self._get_camera_ids = settings.mqtt_url.get_secret_value(), get_camera_ids
        self.address = f"{self._url} {settings.mqtt_topic}"
        self._with_images, self._topics = settings.mqtt_pictures, Topics(settings.mqtt_topic)
        self._home_assistant = HomeAssistant(settings.mqtt_discovery_topic, self._topics)
        self._connection: MqttConnection | None = None
        self._connect_lock, self._discovery_lock = threading.Lock(), threading.Lock()
        self._must_announce, self._is_closed = threading.Event(), False

    def needs_images(self, kind: str) -> bool:
        return self._with_images or kind in ("read", "left")

    def keep_connected(self) -> bool:
        connection = self._get_connection()
        if self._must_announce.is_set():
            self._must_announce.clear()
            try:
                self._announce_cameras(connection)
            except Exception:
                self._must_announce.set()
                raise
        return True

    def send(self, message: Message) -> None:
        connection = self._get_connection()
        kind = message.event["event"]
        camera = message.event["camera"]
        if kind in NOTICES:
            home_assistant = self._home_assistant
            is_added = kind == "camera_added"
            build = home_assistant.build_discovery if is_added else home_assistant.build_removal
            with self._discovery_lock:
                connection.publish(build(camera))
            return
        topic = self._topics.get_camera_topic(camera, "events")
        connection.publish([Publication(topic, message.encode_body(self._with_images))])
        # `is_late` is evaluated again here, since the broker's acknowledgement may have been slow.
        connection.publish(self._home_assistant.build_states(message))

    def close(self) -> None:
        self._is_closed = True
        if self._connection:
            self._connection.close()

    def _get_connection(self) -> MqttConnection:
        with self._connect_lock:
            if self._is_closed:
                raise RemoteError("shutting down")
            if not (self._connection and self._connection.is_connected):
                if self._connection:
                    self._connection.close()
                will = Publication(self._topics.status, "offline", retain=True)
                topics = self._topics.status, self._home_assistant.birth_topic
                self._connection = MqttConnection(self._url, will, topics, self._handle_message)
                self._must_announce.set()
            return self._connection

    def _announce_cameras(self, connection: MqttConnection) -> None:
        connection.publish([Publication(self._topics.status, "online", retain=True)])
        with self._discovery_lock:  # or a camera could be announced after its removal
            for camera in self._get_camera_ids():
                connection.publish(self._home_assistant.build_discovery(camera))

    def _handle_message(self, topic: str, payload: bytes) -> None:
        """Announce again if Home Assistant has started, or a replica's will has said `offline`."""
        if payload == (b"online" if topic == self._home_assistant.birth_topic else b"offline"):
            self._must_announce.set()
