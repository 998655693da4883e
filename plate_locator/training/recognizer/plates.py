"""Extracts the labelled plates of training images."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ...datasets.labels import LabelledImage
from ...locator import Locator
from ...models.model_set import Models
from ...reading.alphabet import normalise
from ..detector.mining import estimate_corners_only
from ..flat_plates import FlatPlate
from ..images import TrainingImage, load_image


def extract_labelled_plates(labelled: LabelledImage, models: Models) -> list[FlatPlate]:
    """The image's plates that have a text.

    `models` estimate the corners of those with only a box.
    """
    image = load_image(labelled)
    image.set_estimated_corners(estimate_corners_only(image, Locator(models=models)).quadrilaterals)
    texts = [normalise(text or "") for text in image.texts]
    return [
        replace(plate, text=text, checked=not labelled.model_texts)
        for plate, text in zip(extract_unreadable_plates(image), texts, strict=True)
        if text
    ]


def extract_unreadable_plates(image: TrainingImage) -> list[FlatPlate]:
    """An image's plates, as ones that have no text to read."""
    plates = []
    for box, corners in zip(image.boxes, image.quadrilaterals, strict=True):
        width, height = (box[2:] - box[:2]).tolist()
        scale = min(1.0, 176 / width)
        left, top = np.maximum(box[:2] - (width / 3, height / 2), 0).astype(int)
        part = image.grey[top : int(box[3] + height / 2), left : int(box[2] + width / 3)]
        pixels = cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        aspect, size = min(5.0, max(1.2, width / height)), math.sqrt(width * height)
        plates.append(FlatPlate(pixels, (corners - (left, top)) * scale, None, aspect, size))
    return plates
