"""How time and memory grow with the frame, and what awkward images cost."""

import argparse
from pathlib import Path

import numpy as np

from plate_locator import Locator, Picture
from plate_locator.imaging.arrays import Pixels
from plate_locator.synthetic.hard_negatives import draw_page
from plate_locator.synthetic.scenes import draw_scene

from .measurement import SIZES, encode_jpeg, load_directory_frames, measure_mean_ms, measure_peak_mb
from .tables import print_table


def _locate_jpeg(jpeg: bytes) -> None:
    Locator().locate(Picture(jpeg).bgr())


def _make_worst_case_frame(size_wh: tuple[int, int]) -> dict[str, list[Pixels]]:
    rng = np.random.default_rng(0)
    rows, columns = np.indices(size_wh[::-1])
    return {
        "noise": [rng.integers(0, 256, (*size_wh[::-1], 3), np.uint8) for _ in range(4)],
        "checkerboard": [
            ((rows // n + columns // n) % 2 * 255).astype(np.uint8) for n in (1, 2, 3, 4, 6, 8)
        ],
        "page of text": [draw_page(rng, size_wh) for _ in range(8)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of ordinary photographs")
    args = parser.parse_args()
    locator = Locator()

    def measure_cost(frames: list[Pixels]) -> float:
        return measure_mean_ms({"": locator.locate}, frames, rounds=3)[""]

    rows = []
    for label, size_wh in [*list(SIZES.items())[1:], ("8K", (7680, 4320))]:
        frames = load_directory_frames(args.pictures, size_wh, 12)
        ms = measure_cost(frames)
        rows.append(
            [
                label,
                ms,
                f"{ms * 1e6 / np.prod(size_wh):.2f}",
                round(measure_peak_mb(_locate_jpeg, encode_jpeg(frames[0]))),
            ]
        )
    print_table(["frame", "ms", "ms a megapixel", "peak MB, with the colour frame"], rows)

    ratios = {}
    for label, size_wh in list(SIZES.items())[1:]:
        ordinary = measure_cost(load_directory_frames(args.pictures, size_wh, 30))
        ratios[label] = {
            name: max(measure_cost([frame]) for frame in frames) / ordinary
            for name, frames in _make_worst_case_frame(size_wh).items()
        }
    print_table(
        ["× an ordinary frame, worst of several", *ratios],
        ([name, *(each[name] for each in ratios.values())] for name in ratios["720p"]),
    )

    scenes = [
        draw_scene(np.random.default_rng(1), (3840, 2160), cars, car_width=250).image
        for cars in (1, 10, 100)
    ]
    print_table(
        ["plates found in a 4K frame", "ms"],
        ([len(locator.locate(s).plates), measure_cost([s])] for s in scenes),
    )


if __name__ == "__main__":
    main()
