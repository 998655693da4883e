"""Logs one JSON object a line to standard error, without images, keys, paths or queries."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

_logger = logging.getLogger("plate_locator")


def format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def log(level: int, message: str, **fields: Any) -> None:
    _logger.log(level, message, extra={"fields": fields})


def log_exception(message: str, **fields: Any) -> None:
    """Log an error with the traceback of the exception that is being handled."""
    _logger.exception(message, extra={"fields": fields})


class _JsonFormatter(logging.Formatter):
    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__()
        self._fields = fields

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_current_time(),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **self._fields,
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}), default=str)


def configure_logging(level: str, **fields: str) -> None:
    """`fields` go into every line."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter(fields))
    for name in ("plate_locator", "uvicorn"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level.upper())
    # The first prints whole URLs, in which cameras put keys; the second quotes bytes of bodies.
    logging.getLogger("uvicorn.access").disabled = True
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
