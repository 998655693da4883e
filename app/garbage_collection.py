"""Excludes objects that live as long as the process from garbage collection."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeze_new_objects() -> Iterator[None]:
    """For imports at start-up: collecting during them takes a quarter of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
