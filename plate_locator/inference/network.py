"""Runs a quantised network on the calling thread, and prepares bytes for its input."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from ..errors import OptionError
from ..imaging.arrays import Floats, Pixels
from .runtime import onnxruntime, prepare_process


def create_session(path: Path, fixed_shapes: bool = False) -> onnxruntime.InferenceSession:
    prepare_process()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    # A memory pattern is kept for every input shape ever seen, which a long run cannot afford.
    options.enable_mem_pattern = fixed_shapes
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])


class Network:
    """An ONNX model with one input and one output. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._session = create_session(path)

    def __reduce__(self) -> tuple[Callable[[Path], Network], tuple[Path]]:
        """So that a `Locator` can be sent to another process."""
        return load_network, (self._path,)

    def __call__(self, batch: Pixels) -> Floats:
        output: Floats = self._session.run(["output"], {"input": batch})[0]
        return output


def load_network(path: Path) -> Network:
    """Loaded once a process, and again if the file changes."""
    try:
        return _load_cached(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise OptionError(f"cannot read the network {path}: {error.strerror}") from None
    except Exception as error:  # onnxruntime's exceptions have no common base class
        raise OptionError(f"{path} is not a network that can be run: {error}") from None


@lru_cache(maxsize=16)
def _load_cached(path: Path, _changed: int) -> Network:
    return Network(path)
