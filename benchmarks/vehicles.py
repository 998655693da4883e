"""Whether each vehicle gets one set of events, with its own text and no other's."""

import argparse
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from plate_locator import Locator, Result
from plate_locator.imaging.arrays import Floats
from plate_locator.reading.alphabet import DIGITS, LETTERS, fold, normalise
from plate_locator.tracking import Event, Session, sharpness
from tests.measures.reading import Crop, read_labelled_crops

from .tables import print_table
from .traffic import KINDS, render_traffic

RATES = 1, 2, 5, 10
_LIST_LENGTH = 10_000
_COLUMNS = [
    "vehicles", "one set", "right text", "`read`", "wrong `read`", "wrong matches",
    "wrong direction", "of no car",
]  # fmt: skip


@dataclass(frozen=True)
class Located:
    """One frame: what the locator found, and where the cars' plates truly are."""

    result: Result
    sharpness: Sequence[float]
    centres: dict[int, Floats]


@dataclass(frozen=True)
class Recording:
    kind: str
    fps: int
    away: bool
    texts: list[str]
    """Each car's label, folded."""
    frames: dict[float, Located]
    """By time."""


def record_sequences(
    locator: Locator, plates: Sequence[Crop], rng: np.random.Generator, cars: int
) -> Iterator[Recording]:
    """A sequence of `cars` cars for each kind and rate. Plates are drawn by lot, legible or not."""
    distinct = list({_fold_text(plate.text): plate for plate in plates}.values())
    drawn = iter(rng.permutation(len(distinct)))
    for kind, fps in product(KINDS, RATES):
        chosen, away, frames = [distinct[next(drawn)] for _ in range(cars)], rng.random() < 0.5, {}
        for shot in render_traffic(rng, kind, fps, chosen, away):
            result = locator.locate(shot.pixels, read=True)
            frames[shot.seconds] = Located(result, sharpness(shot.pixels, result), shot.centres)
        yield Recording(kind, fps, away, [_fold_text(plate.text) for plate in chosen], frames)


def build_known_plates(plates: Sequence[Crop], rng: np.random.Generator) -> set[str]:
    """Every label, and neighbours of theirs: the same but for the last three characters."""
    texts = [_fold_text(plate.text) for plate in plates]
    known = set(texts)
    while len(known) < _LIST_LENGTH:
        text = texts[rng.integers(len(texts))]
        ending = (rng.choice(list(DIGITS if char in DIGITS else LETTERS)) for char in text[-3:])
        known.add(fold(text[:-3] + "".join(ending)))
    return known


def compute_events(recording: Recording) -> list[Event]:
    """The session is stored and loaded at every frame, as replicas of the service do."""
    session, events = Session(), list[Event]()
    for seconds, frame in recording.frames.items():
        events += session.update(frame.result, seconds, frame.sharpness).events
        session = Session(saved=session.to_json())
    return [*events, *session.finish().events]


def score_recording(recording: Recording, known: set[str]) -> Counter[str]:
    """A car has one set if one vehicle's events show it, and those show no other car."""
    counts = Counter(vehicles=len(recording.texts))
    sets = defaultdict(list)
    for event in compute_events(recording):
        sets[event.vehicle].append((event, car := _find_nearest_car(event, recording)))
        is_wrong = car is None or _fold_text(event.text) != recording.texts[car]
        counts["`read`"] += event.kind == "read"
        counts["wrong `read`"] += event.kind == "read" and is_wrong
        if event.kind != "appeared" and is_wrong and _fold_text(event.text) in known:
            counts["wrong matches"] += 1
            label = None if car is None else recording.texts[car]
            print(f"wrong match: `{event.kind}` gave {event.text}, and the label is {label}")
    counts["of no car"] = sum(all(car is None for _, car in each) for each in sets.values())
    for index, text in enumerate(recording.texts):
        own = [each for each in sets.values() if any(car == index for _, car in each)]
        if len(own) == 1 and all(car == index for _, car in own[0]):
            left, _ = own[0][-1]
            counts["one set"] += 1
            counts["right text"] += _fold_text(left.text) == text
            if recording.kind != "fast passes":
                counts["wrong direction"] += left.direction == (
                    "towards" if recording.away else "away"
                )
    return counts


def _find_nearest_car(event: Event, recording: Recording) -> int | None:
    """The car nearest to the event's image: a false box on a car counts against that car."""
    centres, centre = recording.frames[event.best.seconds].centres, event.best.plate.box.centre
    return min(centres, key=lambda car: math.dist(centres[car], centre), default=None)


def _fold_text(text: str | None) -> str:
    return fold(normalise(text or ""))


def print_report(recordings: Sequence[Recording], known: set[str]) -> None:
    totals: dict[str, Counter[str]] = {
        name: Counter() for name in (*KINDS, *(f"{fps} a second" for fps in RATES), "all")
    }
    for recording in recordings:
        counts = score_recording(recording, known)
        for name in (recording.kind, f"{recording.fps} a second", "all"):
            totals[name].update(counts)
    rows = ([name, *(counts[column] for column in _COLUMNS)] for name, counts in totals.items())
    print_table(["", *_COLUMNS], rows)
    for column in ("one set", "right text"):
        print(f"{column}: {totals['all'][column] / totals['all']['vehicles']:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path, help="plates that were not trained on, and labels.csv")
    parser.add_argument("--cars", type=int, default=10, help="in each of the 20 sequences")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="20 sequences for each")
    parser.add_argument("--models", type=Path)
    args = parser.parse_args()
    plates, locator = read_labelled_crops(args.crops), Locator(models=args.models)
    rngs = [np.random.default_rng(seed) for seed in args.seeds]
    recordings = [
        each for rng in rngs for each in record_sequences(locator, plates, rng, args.cars)
    ]
    print_report(recordings, build_known_plates(plates, rngs[0]))


if __name__ == "__main__":
    main()
