"""Why the worker pool did not run a job."""

from plate_locator import PlateLocatorError


class PoolError(PlateLocatorError):
    """The job was rejected, dropped or lost. Its image may well be valid."""


class QueueFullError(PoolError):
    def __init__(self) -> None:
        super().__init__("the queue is full: try again shortly")


class PixelLimitError(PoolError):
    def __init__(self, max_pixels: int) -> None:
        super().__init__(f"over {max_pixels} pixels would be decoding at once")


class ClientDisconnectedError(PoolError):
    def __init__(self) -> None:
        super().__init__("the client hung up before its picture was searched")


class JobLostError(PoolError):
    """The job timed out, or two workers in a row died while they had it."""

    def __init__(self) -> None:
        super().__init__("no worker finished this picture")
