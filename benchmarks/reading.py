"""The recognizer beside fast-plate-ocr's cct-xs-v2: accuracy by group and time, in one run."""

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from plate_locator import Locator, Picture, Plate, crops
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.labels import LabelledImage
from plate_locator.extras import import_extra
from plate_locator.imaging.arrays import Pixels
from plate_locator.reading.alphabet import fold
from plate_locator.reading.formats import get_formats
from plate_locator.reading.plate_reading import read_plates
from plate_locator.reading.tuning import RecognizerTuning
from tests.measures.reading import (
    Crop,
    compute_accuracy,
    count_at_frame_edge,
    count_occluded_texts,
    count_with_text,
    read_in_region,
    read_labelled_crops,
)

from .measurement import measure_mean_ms
from .peer import PeerReader
from .tables import print_table

_SCORE_BINS = (0.5, 0.7, 0.9, 0.99, 1.001)


def _rectify_best_plate(locator: Locator, pixels: Pixels) -> Pixels:
    return next(iter(crops(pixels, locator.locate(pixels, min_score=0.3))), pixels)


def _report_accuracy(locator: Locator, peer: PeerReader, labelled: Sequence[Crop]) -> None:
    readings = [locator.read(crop.pixels) for crop in labelled]
    texts = [reading.text for reading in readings]
    as_cut = compute_accuracy(labelled, [peer.read(crop.pixels) for crop in labelled])
    straight = compute_accuracy(
        labelled, [peer.read(_rectify_best_plate(locator, c.pixels)) for c in labelled]
    )
    better = {group: max(as_cut[group], straight[group]) for group in as_cut if group != "mean"}
    columns = {
        "folded": compute_accuracy(labelled, texts),
        "exact": compute_accuracy(labelled, texts, str),
        "exact, region given": compute_accuracy(
            labelled, [read_in_region(locator, crop).text for crop in labelled], str
        ),
        "cct-xs-v2, folded": better | {"mean": float(np.mean(list(better.values())))},
    }
    print_table(
        ["% right", *columns], ([g, *(column[g] for column in columns.values())] for g in as_cut)
    )

    scores = np.array([reading.text_score for reading in readings])
    right = np.array([fold(t or "") == fold(c.text) for t, c in zip(texts, labelled, strict=True)])
    rows = []
    for low, high in [*itertools.pairwise(_SCORE_BINS), (0.9, _SCORE_BINS[-1])]:
        within = (scores >= low) & (scores < high)
        fractions = within.mean(), scores[within].mean(), right[within].mean()
        rows.append([f"{low:g} to {min(high, 1):g}", *(100 * float(each) for each in fractions)])
    print_table(["text_score", "% of plates", "mean score, %", "% right"], rows)
    print(f"No text: {100 * texts.count(None) / len(texts):.1f}% of plates\n")


def _fit_calibration(locator: Locator, labelled: Sequence[Crop]) -> None:
    """Logistic regression of being right on the uncalibrated score's logit."""
    plain = RecognizerTuning(alphabet=locator.models.recognizer_tuning.alphabet, min_text_score=0)
    raw = Locator(models=replace(locator.models, recognizer_tuning=plain))
    readings = [raw.read(crop.pixels) for crop in labelled]
    scores = np.clip([reading.text_score for reading in readings], 0.001, 0.999)
    right = [fold(r.text or "") == fold(c.text) for r, c in zip(readings, labelled, strict=True)]
    logits = np.log(scores / (1 - scores))[:, None]
    fit = import_extra("sklearn.linear_model").LogisticRegression(C=1e6).fit(logits, right)
    print(f"score_power {fit.coef_.item():.2f}, score_odds {np.exp(fit.intercept_.item()):.2f}\n")


def _report_speed(
    locator: Locator, peer: PeerReader, images: Sequence[LabelledImage], cut: Sequence[Crop]
) -> None:
    """Times our recognizer from the plate's corners, and the peer from its box."""
    recognizer, formats = locator.models.recognizer, get_formats((), ())
    located: list[tuple[Picture, Pixels, Plate]] = []
    for image in images:
        picture = Picture(pixels := Picture(image.path).bgr())
        located += [(picture, pixels, plate) for plate in locator.locate(picture).plates]

    def crop_box(pixels: Pixels, plate: Plate) -> Pixels:
        left, top, right, bottom = plate.box.xyxy
        return pixels[top:bottom, left:right]

    in_frames = measure_mean_ms(
        {
            "ours": lambda each: read_plates(recognizer, each[0], [each[2]], formats),
            "peer": lambda each: peer.read(crop_box(*each[1:])),
        },
        located,
    )
    as_crops = measure_mean_ms(
        {"ours": locator.read, "peer": peer.read}, [c.pixels for c in cut[::4]], 3
    )
    print_table(
        ["ms a plate", "ours", "cct-xs-v2", "times as fast"],
        (
            [name, f"{ms['ours']:.2f}", f"{ms['peer']:.2f}", ms["peer"] / ms["ours"]]
            for name, ms in ((f"{len(located)} located plates", in_frames), ("crops", as_crops))
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path, help="plates that were not trained on, and labels.csv")
    parser.add_argument("photos", type=Path, help="holds the COCO folders val and hard")
    parser.add_argument("peer", type=Path, help="cct_xs_v2_global.onnx")
    parser.add_argument("--models", type=Path)
    args = parser.parse_args()
    locator, peer = Locator(models=args.models), PeerReader(args.peer)
    labelled = read_labelled_crops(args.crops)
    _report_accuracy(locator, peer, labelled)
    _fit_calibration(locator, labelled)
    bengali = [image for image in read_coco(args.photos / "hard") if image.group == "bangla"]
    print_table(
        ["Bengali plates given a text in their photos", "as crops", "of"],
        [count_with_text(locator, bengali)],
    )
    val = read_coco(args.photos / "val")
    print_table(
        ["behind a post, given another text", "a sure one", "of"],
        [count_occluded_texts(locator, val)],
    )
    print_table(
        ["at the frame's edge", "same text", "another text", "a confident one", "of"],
        ([name, *count_at_frame_edge(locator, val, name == "cut")] for name in ("near", "cut")),
    )
    _report_speed(locator, peer, val, labelled)


if __name__ == "__main__":
    main()
