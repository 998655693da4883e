"""HTTP errors, all in one format: {"error": {"code": ..., "message": ...}}."""

from collections.abc import Mapping
from typing import TypedDict

from starlette.responses import JSONResponse

from plate_locator import ImageError, ImageTooLargeError, PlateLocatorError, ProfileError

from ..db.errors import DiskFullError, NotFoundError, StorageError
from ..workers.errors import ClientDisconnectedError, JobLostError, PixelLimitError, QueueFullError

_DEEPSTACK_PREFIXES = ("/v1/vision/", "/v1/image/")
_HEADERS = {
    401: {"WWW-Authenticate": 'Basic realm="plate-locator", charset="UTF-8"'},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_STATUS_AND_CODE_BY_TYPE = (  # a subclass comes before its base class
    (ImageTooLargeError, 413, "image_too_large"),
    (ImageError, 400, "bad_image"),
    (ProfileError, 422, "profile_mismatch"),
    (NotFoundError, 404, "not_found"),
    (DiskFullError, 503, "disk_full"),
    (QueueFullError, 503, "overloaded"),
    (JobLostError, 503, "worker_lost"),
    (PixelLimitError, 429, "too_many_pixels"),
    (ClientDisconnectedError, 499, "client_gone"),  # nginx's status; only logs and metrics show it
)


class Cause(TypedDict):
    code: str
    message: str


class Error(TypedDict):
    error: Cause


class DeepStackError(TypedDict):
    """The only shape that DeepStack's and CodeProject.AI's clients know."""

    success: bool
    error: str


class HttpError(Exception):
    """Raised anywhere in a request's handling, it becomes the response."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, code, message)
        self.status, self.code, self.message = status, code, message
        self.headers = {**_HEADERS.get(status, {}), **(headers or {})}

    @classmethod
    def from_error(cls, error: PlateLocatorError | HttpError) -> HttpError:
        if isinstance(error, HttpError):
            return error
        for error_type, status, code in _STATUS_AND_CODE_BY_TYPE:
            if isinstance(error, error_type):
                return cls(status, code, str(error))
        if isinstance(error, StorageError):  # its message may name the database's host and user
            return cls(503, "storage_failing", "the database cannot be used; the log says why")
        return cls(422, "bad_option", str(error))

    def to_dict(self) -> Error:
        return {"error": {"code": self.code, "message": self.message}}

    def to_response(self, path: str) -> JSONResponse:
        if path.startswith(_DEEPSTACK_PREFIXES):
            status = 400 if self.status == 422 else self.status
            reply = DeepStackError(success=False, error=self.message)
            return JSONResponse(reply, status, self.headers)
        return JSONResponse(self.to_dict(), self.status, self.headers)


def create_bad_request_error(message: str) -> HttpError:
    return HttpError(400, "bad_request", message)


def create_too_large_error(max_bytes: int) -> HttpError:
    message = f"the upload is too large: the service takes up to {max_bytes / 1e6:g} MB"
    return HttpError(413, "body_too_large", message)
