"""The destinations of events: a webhook and an MQTT broker."""
