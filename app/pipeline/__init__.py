"""From frames to stored events: motion detection, plate detection and tracking."""
