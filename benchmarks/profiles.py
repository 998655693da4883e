"""What a camera profile gains, on frames that calibration never saw."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from plate_locator import CalibrationError, Locator, Picture
from plate_locator.calibration import calibrate
from plate_locator.calibration.validation import compare_on_frame
from plate_locator.datasets.coco import read_coco
from plate_locator.datasets.labels import LabelledImage
from plate_locator.imaging.arrays import Pixels
from plate_locator.imaging.boxes import compute_sizes, to_cxcywh
from plate_locator.parallel import map_parallel
from plate_locator.synthetic.random_choice import choose_item
from plate_locator.synthetic.sequences import Gate

from .measurement import encode_jpeg, measure_mean_ms
from .tables import print_table


def _place_at_gate(image: LabelledImage, backdrop: Pixels, rng: np.random.Generator) -> Pixels:
    """The image in a lane of a 720p view, its plate placed and sized as at the rendered gate."""
    nearness, pixels = rng.random(), Picture(image.path).bgr()
    scale = (46 + 20 * nearness) * rng.uniform(0.9, 1.1) / float(compute_sizes(image.boxes[0]))
    plate = np.array([choose_item(rng, (384, 896)), 430 + 140 * nearness]) + rng.normal(0, 22, 2)
    car = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    shift = np.column_stack([np.eye(2), (plate - scale * to_cxcywh(image.boxes[0])[:2]).round()])
    return cv2.warpAffine(
        car, shift, (1280, 720), backdrop.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )


def _measure_profile(
    name: str, learning: Sequence[Pixels], unseen: Sequence[Pixels]
) -> list[object]:
    try:
        profile = calibrate(
            list(map(encode_jpeg, learning)), partial(map_parallel, jobs=None)
        ).profile
    except CalibrationError as error:
        return [name, len(learning), len(unseen), f"refused: {error}", "", "", ""]
    kept = np.concatenate([compare_on_frame(profile, frame).kept for frame in unseen])
    ms = measure_mean_ms(
        {"without": Locator().locate, "with": Locator(profile=profile).locate}, unseen, 3
    )
    gained = (
        sum(len(Locator(profile=profile).locate(frame).plates) for frame in unseen) - kept.sum()
    )
    return [
        name,
        len(learning),
        len(unseen),
        f"{kept.sum()} of {len(kept)}, and {gained} more boxes",
        ms["without"],
        ms["with"],
        ms["without"] / ms["with"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="holds val/ with the group `carpark`")
    args = parser.parse_args()
    rows = []
    for seed in range(3):
        gate = Gate(np.random.default_rng(seed))
        frames = [gate.draw_snapshot().image for _ in range(400)]
        rows.append(_measure_profile(f"rendered gate {seed + 1}", frames[:200], frames[200:]))
    if args.data:
        labelled = [each for each in read_coco(args.data / "val") if each.group == "carpark"]
        rng = np.random.default_rng(0)
        framed = [_place_at_gate(image, gate.empty, rng) for image in labelled]
        images = [Picture(image.path).bgr() for image in labelled]
        for name, frames in (("`carpark` in a fixed view", framed), ("`carpark` as taken", images)):
            rows.append(_measure_profile(f"{name}, first half", frames[:60], frames[60:]))
            rows.append(_measure_profile(f"{name}, second half", frames[60:], frames[:60]))
    print_table(
        [
            "camera",
            "frames given",
            "unseen frames",
            "plates kept",
            "ms without",
            "ms with",
            "speed-up",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
