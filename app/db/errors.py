"""Storage errors. No message quotes a password or a stored text."""

from plate_locator import PlateLocatorError


class StorageError(PlateLocatorError):
    """The database is unavailable, so the change must not be acknowledged."""


class DiskFullError(StorageError):
    """The database's disk has no free space."""

    def __init__(self) -> None:
        super().__init__("the database's disk is full")


class NotFoundError(PlateLocatorError):
    """The requested camera, list, event, image or visit does not exist."""
