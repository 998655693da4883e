"""The open systems that we compare with, at their own defaults, on one thread."""

from pathlib import Path

import cv2
import numpy as np

from plate_locator import Box, Plate, Result
from plate_locator.imaging.arrays import Floats, Pixels
from plate_locator.imaging.boxes import suppress_overlaps, to_corners, to_xyxy
from plate_locator.inference.network import create_session

_NMS_IOU = 0.5


def _letterbox_image(bgr: Pixels, side: int, filling: int) -> tuple[Floats, tuple[int, int], float]:
    """A square of RGB from 0 to 1, where the image starts in it, and the image's scale."""
    height, width = bgr.shape[:2]
    scale = side / max(height, width)
    small = cv2.resize(bgr, (int(width * scale), int(height * scale)))
    top, left = ((side - length) // 2 for length in small.shape[:2])
    square = np.full((side, side, 3), filling, np.uint8)
    square[top : top + small.shape[0], left : left + small.shape[1]] = small
    return cv2.dnn.blobFromImage(square, 1 / 255, swapRB=True), (left, top), scale


def _build_plate(points: Floats, score: float) -> Plate:
    """From a box's two points and the four corners."""
    (x, y), (right, bottom), a, b, c, d = ((round(u), round(v)) for u, v in points.tolist())
    return Plate(Box(x, y, right - x, bottom - y), float(score), (a, b, c, d))


class Peer:
    """HyperLPR3's detector."""

    THRESHOLD = 0.25

    def __init__(self, directory: Path, side: int) -> None:
        self._side = side
        self._session = create_session(directory / f"y5fu_{side}x_sim.onnx", fixed_shapes=True)
        self._input = self._session.get_inputs()[0].name

    def locate(self, image: Pixels | bytes, min_score: float = THRESHOLD) -> Result:
        bgr = (
            cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR)
            if isinstance(image, bytes)
            else image
        )
        assert bgr is not None
        blob, origin_xy, scale = _letterbox_image(bgr, self._side, 0)
        # Rows: centre box, objectness, eight corner values, two classes.
        rows = self._session.run(None, {self._input: blob})[0][0]
        rows = rows[rows[:, 4] > min_score]
        boxes, scores = to_xyxy(rows[:, :4]), rows[:, 4]
        plates = []
        for index in suppress_overlaps(boxes, scores, _NMS_IOU):
            points = np.concatenate([boxes[index], rows[index, 5:13]]).reshape(6, 2)
            plates.append(_build_plate((points - origin_xy) / scale, scores[index]))
        return Result(bgr.shape[1], bgr.shape[0], tuple(plates))


class YoloPeer:
    """fast-alpr's detector, YOLOv9-t at 416, which suppresses its own overlaps."""

    FILE = "yolo-v9-t-416-license-plates-end2end1.onnx"
    THRESHOLD = 0.4

    def __init__(self, directory: Path) -> None:
        self._session = create_session(directory / self.FILE, fixed_shapes=True)
        self._input = self._session.get_inputs()[0].name

    def locate(self, bgr: Pixels, min_score: float = THRESHOLD) -> Result:
        blob, origin_xy, scale = _letterbox_image(bgr, 416, 114)
        # Rows: the image's index, xyxy, the class, the score.
        rows = self._session.run(None, {self._input: blob})[0]
        plates = [
            _build_plate(
                (np.vstack([row[1:5].reshape(2, 2), to_corners(row[1:5])]) - origin_xy) / scale,
                row[6],
            )
            for row in sorted(rows, key=lambda row: -row[6])
            if row[6] >= min_score
        ]
        return Result(bgr.shape[1], bgr.shape[0], tuple(plates))


class PeerReader:
    """fast-plate-ocr's cct-xs-v2: RGB stretched to 128x64 in, and ten slots out."""

    _SLOT = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

    def __init__(self, path: Path) -> None:
        self._session = create_session(path, fixed_shapes=True)

    def read(self, bgr: Pixels) -> str:
        rgb = cv2.cvtColor(cv2.resize(bgr, (128, 64)), cv2.COLOR_BGR2RGB)
        slots = self._session.run(["plate"], {"input": rgb[None]})[0][0]
        return "".join(self._SLOT[index] for index in slots.argmax(axis=1)).replace("_", "")
