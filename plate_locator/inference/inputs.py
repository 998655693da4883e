"""Encodes pixels as the uint8 input of a quantised network."""

import cv2
import numpy as np

from ..imaging.arrays import Floats, Pixels

ZERO = 128
UNIT = 32
"""The networks take bytes, where the byte b stands for (b - ZERO) / UNIT."""


def to_input(values: Floats, gain: float = 1.0, offset: float = 0.0) -> Pixels:
    """ZERO + gain x values + offset, rounded and saturated to a byte."""
    return cv2.addWeighted(values, gain, values, 0, ZERO + offset, dtype=cv2.CV_8U)


def space_to_depth(grey: Pixels) -> Pixels:
    """(height, width) as (height / 2, width / 2, 4): each 2x2 block becomes four channels.

    onnxruntime's fast int8 convolution needs a multiple of four input channels.
    """
    pairs = grey.view(np.uint16)
    return cv2.merge([pairs[0::2], pairs[1::2]]).view(np.uint8)


def standardise_input(grey: Pixels, middle: tuple[slice, slice], contrast_floor: float) -> Pixels:
    """A network's input, whatever the exposure: `middle` gets mean 0 and a deviation near 1."""
    mean, deviation = cv2.meanStdDev(grey[middle])
    gain = UNIT / (deviation.item() + contrast_floor)
    return space_to_depth(to_input(grey, gain, -gain * mean.item()))
