"""Reading accuracy on labelled crops, and on plates that are occluded or at the frame's edge."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plate_locator import Box, Locator, Picture, Reading
from plate_locator.datasets.evaluation import get_detected_boxes
from plate_locator.datasets.labels import LabelledImage
from plate_locator.imaging.arrays import Pixels
from plate_locator.imaging.boxes import compute_iou
from plate_locator.reading.alphabet import fold
from plate_locator.reading.voting import CONFIDENT_SCORE

REGIONS = {
    "algeria": "dz", "argentina": "ar", "chile": "cl", "china": "cn", "czechia": "cz",
    "india": "in", "indonesia": "id", "two-rows": "vn", "uzbekistan": "uz", "vietnam": "vn",
}  # fmt: skip
"""The groups whose plates are of one country."""


@dataclass(frozen=True)
class Crop:
    pixels: Pixels
    text: str
    group: str


def read_labelled_crops(directory: Path) -> list[Crop]:
    with (directory / "labels.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [Crop(Picture(directory / row["file"]).bgr(), row["text"], row["group"]) for row in rows]


def compute_accuracy(
    labelled: Sequence[Crop], texts: Sequence[str | None], same: Callable[[str], str] = fold
) -> dict[str, float]:
    """By group, and then the mean of the groups. No text counts as a wrong one."""
    outcomes = defaultdict(list)
    for crop, text in zip(labelled, texts, strict=True):
        outcomes[crop.group].append(same(text or "") == same(crop.text))
    groups = {group: 100 * float(np.mean(right)) for group, right in outcomes.items()}
    return groups | {"mean": float(np.mean(list(groups.values())))}


def read_in_region(locator: Locator, crop: Crop) -> Reading:
    return locator.read(crop.pixels, regions=[REGIONS[crop.group]] if crop.group in REGIONS else [])


def count_with_text(locator: Locator, images: Sequence[LabelledImage]) -> tuple[int, int, int]:
    """Of the labelled plates: how many get a text in their image, how many as crops, and all."""
    located = cropped = 0
    for image in images:
        picture = Picture(image.path)
        result = locator.locate(picture, read=True, min_score=0.3)
        has_text = np.array([plate.text is not None for plate in result.plates], bool)
        located += int(
            (compute_iou(image.boxes, get_detected_boxes(result)[has_text]) > 0.3).any(axis=1).sum()
        )
        for left, top, right, bottom in image.boxes.clip(0).round().astype(int):
            cropped += locator.read(picture.grey()[0][top:bottom, left:right]).text is not None
    return located, cropped, sum(len(image.boxes) for image in images)


def _find_confident_plates(
    locator: Locator, images: Sequence[LabelledImage]
) -> Iterator[tuple[Pixels, Box, str]]:
    """Each image with one large plate that reads confidently, with its box and folded text."""
    for image in images:
        plates = locator.locate(pixels := Picture(image.path).bgr(), read=True).plates
        if (
            len(plates) == 1
            and (plates[0].text_score or 0) >= CONFIDENT_SCORE
            and plates[0].box.width >= 60
        ):
            yield pixels, plates[0].box, fold(plates[0].text or "")


def count_occluded_texts(locator: Locator, images: Sequence[LabelledImage]) -> tuple[int, int, int]:
    """Counts plates with an occluded end: those with a wrong text, a confident wrong text, and all.

    Only plates that read confidently without the occlusion are used.
    """
    rng, scores = np.random.default_rng(0), []
    for pixels, box, whole in _find_confident_plates(locator, images):
        hidden, width = (box.width * rng.uniform((0.15, 0.5), (0.4, 1))).astype(int)
        left = box.x + (box.width - hidden if rng.random() < 0.5 else hidden - width)
        post = pixels[:, max(0, left) : left + width]
        post[:] = rng.uniform(40, 215) + np.linspace(-20, 20, post.shape[1])[:, None]
        found = locator.locate(pixels, read=True).plates
        others = [each.text_score or 0 for each in found if fold(each.text or whole) != whole]
        scores.append(max(others, default=0))
    return (
        sum(each > 0 for each in scores),
        sum(each >= CONFIDENT_SCORE for each in scores),
        len(scores),
    )


def count_at_frame_edge(
    locator: Locator, images: Sequence[LabelledImage], is_cut: bool
) -> tuple[int, int, int, int]:
    """How many plates keep their text, get another, and get another confidently; and all.

    They are those that read confidently in the whole image, which is then cropped on one side:
    2 to 10 px beyond the plate or, if `is_cut`, through 5% to 45% of it.
    """
    rng, outcomes = np.random.default_rng(0), []
    for pixels, box, whole in _find_confident_plates(locator, images):
        for side in range(4):
            window = [0, 0, pixels.shape[1], pixels.shape[0]]
            inwards = box.xyxy[side - 2] - box.xyxy[side]
            shift = (
                inwards * rng.uniform(0.05, 0.45)
                if is_cut
                else -np.sign(inwards) * rng.integers(2, 11)
            )
            window[side] = max(0, box.xyxy[side] + round(shift))
            part = pixels[window[1] : window[3], window[0] : window[2]]
            scores = {
                fold(p.text): p.text_score or 0
                for p in locator.locate(part, read=True).plates
                if p.text
            }
            wrong = max((score for text, score in scores.items() if text != whole), default=0)
            outcomes.append((whole in scores, wrong > 0, wrong >= CONFIDENT_SCORE, True))
    right, other, confident, total = np.sum(outcomes, axis=0).tolist()
    return right, other, confident, total
