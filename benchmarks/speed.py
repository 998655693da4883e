"""Time and memory beside HyperLPR3, interleaved in one run, one thread each."""

import argparse
from pathlib import Path

import numpy as np

from plate_locator import Locator
from plate_locator.datasets.coco import read_coco

from . import peer
from .measurement import SIZES, encode_jpeg, load_frames, measure_mean_ms, measure_peak_mb
from .tables import print_table

_NAMES = ("balanced", "fast", "thorough", "HyperLPR3 640", "HyperLPR3 320")


def _load_contender(name: str, peer_directory: Path) -> Locator | peer.Peer:
    return peer.Peer(peer_directory, int(name.split()[1])) if " " in name else Locator(name)  # type: ignore[arg-type]


def _locate_all(name: str, peer_directory: Path, jpegs: list[bytes]) -> None:
    contender = _load_contender(name, peer_directory)
    for jpeg in jpegs:
        contender.locate(jpeg)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, help="a COCO folder that was not trained on")
    parser.add_argument("peer", type=Path, help="holds y5fu_320x_sim.onnx and y5fu_640x_sim.onnx")
    parser.add_argument("--group", default="street", help="the photos to make frames of")
    parser.add_argument("--frames", type=int, default=30)
    args = parser.parse_args()
    contenders = {name: _load_contender(name, args.peer) for name in _NAMES}

    paths = [image.path for image in read_coco(args.val) if image.group == args.group]
    calls = {name: each.locate for name, each in contenders.items()}
    decoded, encoded, memory, steps = {}, {}, {}, []
    for label, size_wh in SIZES.items():
        frames = load_frames(paths, size_wh, args.frames if label != "4K" else args.frames // 2)
        jpegs = list(map(encode_jpeg, frames))
        decoded[label], encoded[label] = (
            measure_mean_ms(calls, frames, 3),
            measure_mean_ms(calls, jpegs, 3),
        )
        memory[label] = {
            name: round(measure_peak_mb(_locate_all, name, args.peer, jpegs[:4])) for name in _NAMES
        }
        for name in _NAMES[:2] if label == "720p" else _NAMES[:1]:
            laps = [calls[name](jpeg).steps_ms for jpeg in jpegs]
            steps.append(
                [
                    f"{name}, {label}",
                    *(f"{np.mean([lap[step] for lap in laps]):.2f}" for step in laps[0]),
                ]
            )
    for title, table in (("ms, decoded frame", decoded), ("ms, from JPEG bytes", encoded)):
        print_table(
            [title, *SIZES],
            ([name, *(f"{table[size][name]:.2f}" for size in SIZES)] for name in _NAMES),
        )
    print_table(
        ["peak MB, whole process", *SIZES],
        ([name, *(memory[size][name] for size in SIZES)] for name in _NAMES),
    )
    print_table(["ms by step, from JPEG", *laps[0]], steps)
    pairs = ("balanced", "HyperLPR3 640"), ("fast", "HyperLPR3 320")
    print_table(
        ["times as fast, decoded frame", *SIZES],
        (
            [f"{own}, against {other}", *(ms[other] / ms[own] for ms in decoded.values())]
            for own, other in pairs
        ),
    )


if __name__ == "__main__":
    main()
