"""Prometheus metrics. Workers report to the main process, so no totals need merging."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from plate_locator import Result

OTHER_CAMERAS = "(other)"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, max_cameras: int) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._max_cameras = max_cameras
        self._cameras: set[str] = set()

        def add_counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(name, description, labels, "plate_locator", registry=self.registry)

        def add_gauge(name: str, description: str, *labels: str) -> Gauge:
            return Gauge(name, description, labels, "plate_locator", registry=self.registry)

        def add_histogram(name: str, description: str, *labels: str) -> Histogram:
            return Histogram(
                name, description, labels, "plate_locator", registry=self.registry, buckets=_BUCKETS
            )

        self.requests = add_counter("requests", "Requests answered.", "route", "status")
        self.request_seconds = add_histogram("request_seconds", "Time to answer.", "route")
        self.step_seconds = add_histogram("step_seconds", "Time a picture spent in a step.", "step")
        self._get_step_histogram = cache(self.step_seconds.labels)
        self.pictures = add_counter("pictures", "Pictures searched.")
        self.plates = add_counter("plates", "Plates found.")
        self.queue = add_gauge("queue_length", "Pictures waiting for a worker.")
        self.workers = add_gauge("workers", "Worker processes running.")
        self.worker_restarts = add_counter("worker_restarts", "Workers that died or hung.")
        self.settled_events = {
            name: add_counter(f"{name}_events", "Events for this receiver, by end.", "outcome")
            for name in ("webhook", "mqtt")
        }
        self.outbox_waiting = add_gauge("outbox_waiting", "Events not yet delivered.", "receiver")
        self.receiver_reached = add_gauge("receiver_reached", "1 if it was last time.", "receiver")
        self.storage_failing = add_gauge("storage_failing", "1 while nothing can be stored.")
        self.stored_bytes = add_gauge("stored_bytes", "Of events and their pictures.")
        self.last_frame = add_gauge(
            "camera_last_frame_timestamp_seconds", "When it last sent a frame.", "camera"
        )
        self.profile_bypassed = add_gauge(
            "profile_bypassed", "1 while the camera does not fit its profile.", "camera"
        )
        self.outages = add_counter(
            "stream_outages", "Times that a pulled camera was lost or could not be reached."
        )
        self.broken_profiles = add_gauge("broken_profiles", "Profile files that cannot be read.")

    def record_result(self, result: Result) -> None:
        self.pictures.inc()
        self.plates.inc(len(result.plates))
        for step, milliseconds in result.steps_ms.items():
            self._get_step_histogram(step).observe(milliseconds / 1000)

    def record_frame(self, camera: str) -> None:
        """Clients choose camera ids, so only the first `max_cameras` get their own label."""
        if len(self._cameras) < self._max_cameras:
            self._cameras.add(camera)
        self.last_frame.labels(
            camera if camera in self._cameras else OTHER_CAMERAS
        ).set_to_current_time()
