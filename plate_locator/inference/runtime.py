"""The few process-wide switches that the libraries under us offer no other way to set."""

import os

import cv2
import numpy as np

# Unless this is set before it loads, onnxruntime stores a device id and reports to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

__all__ = ["onnxruntime", "prepare_process"]
_HEAP_BYTES = 16_000_000


def prepare_process() -> None:
    cv2.setNumThreads(1)  # OpenCV has no setting for one call, and each of ours uses one thread
    # glibc gives freed memory back to the system, and faulting it in again costs a fifth of a
    # frame's time. It keeps blocks up to the size of the largest that it has seen freed.
    np.empty(_HEAP_BYTES, np.uint8)
