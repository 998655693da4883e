"""Real images, rotated or spoilt as cameras and weather do, against the same images unchanged.

None of the changes shares code with training. A plate is found if a box overlaps it by IoU 0.5,
and upright if that box's corners also run the way its text does.
"""

import argparse
from pathlib import Path

import numpy as np

from plate_locator import Locator
from tests.measures.cars import load_single_cars
from tests.measures.conditions import CONDITIONS, evaluate_condition

from .tables import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, help="a COCO folder that was not trained on")
    parser.add_argument("--models", type=Path, help="networks other than the shipped ones")
    parser.add_argument("--every", type=int, default=1, help="take one photo in this many")
    args = parser.parse_args()
    locator, cars = Locator(models=args.models), load_single_cars(args.val)[:: args.every]
    fractions = {
        name: 100
        * np.mean([evaluate_condition(locator, name, *each) for each in enumerate(cars)], 0)
        for name in CONDITIONS
    }
    print_table(
        [f"{len(cars)} photos", "found, %", "% of unchanged", "found upright, %"],
        (
            [name, found, 100 * found / fractions["unchanged"][0], upright]
            for name, (found, upright) in fractions.items()
        ),
    )


if __name__ == "__main__":
    main()
