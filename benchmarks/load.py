"""Load tests with wrk, against a service that this starts on loopback."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plate_locator import Locator
from plate_locator.imaging.arrays import Floats
from plate_locator.parallel import count_usable_cores
from tests.processes import Server, get_workers, run_service

from .measurement import SIZES, encode_jpeg, load_directory_frames, measure_mean_ms, read_status_mb
from .tables import print_table

_SOAK_STAGES = 4
_ROUNDS = 7


@dataclass(frozen=True)
class Load:
    statuses: Floats
    ms: Floats
    seconds: int
    socket_errors: int

    @property
    def served_a_second(self) -> float:
        return float((self.statuses == 200).sum() / self.seconds)

    def format_cells(self) -> list[object]:
        counts = [int((self.statuses == status).sum()) for status in (200, 503)]
        others = len(self.statuses) - sum(counts) + self.socket_errors
        median, tail = np.percentile(self.ms[self.statuses == 200], (50, 99))
        return [
            round(len(self.statuses) / self.seconds),
            round(self.served_a_second),
            median,
            tail,
            counts[1],
            others,
        ]


def _run_wrk(
    server: Server,
    images: list[Path],
    connections: int,
    seconds: int,
    rate: float = 0,
    read: bool = False,
) -> Load:
    """Flat out, or at about `rate` requests a second."""
    results, pause = server.log.with_name("replies"), 1000 * connections / rate if rate else 0
    script = Path(__file__).with_name("load.lua")
    flags = "-t", 1, "-c", connections, "-d", seconds, "--timeout", 10, "-s", script
    url = f"{server.url}/v1/locate" + ("?read=true" if read else "")
    command = "wrk", *flags, url, "--", results, pause, *images
    summary = subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout
    errors = sum(map(int, re.findall(r"(?:connect|read|write|timeout) (\d+)", summary)))
    statuses, microseconds = np.loadtxt(results).T
    return Load(statuses, microseconds / 1000, seconds, errors)


def _measure_max_throughput(server: Server, images: list[Path], seconds: int, read: bool) -> Load:
    """Also prints its rate relative to the library's.

    The two alternate, since a host's speed drifts.
    """
    cores, jpegs = count_usable_cores(), [path.read_bytes() for path in images]
    locate, rates, loads = Locator(read=read).locate, [], []
    _run_wrk(server, images, 4 * cores, 2, read=read)
    for _ in range(_ROUNDS):
        rates.append(1000 / measure_mean_ms({"": locate}, jpegs)[""])
        loads.append(_run_wrk(server, images, 4 * cores, seconds, read=read))
    fractions = [load.served_a_second / (cores * r) for load, r in zip(loads, rates, strict=True)]
    middle = np.argsort(fractions)[_ROUNDS // 2]
    print(
        f"{'With' if read else 'Without'} reading, the library does {rates[middle]:.0f} a second "
        f"on one thread, and the service {fractions[middle]:.0%} of {cores} × that "
        f"({min(fractions):.0%} to {max(fractions):.0%} in {_ROUNDS} rounds)."
    )
    return loads[int(middle)]


def _measure_memory(server: Server) -> list[object]:
    return [
        round(read_status_mb("VmRSS", server.process.pid)),
        max(round(read_status_mb("VmRSS", w.pid)) for w in get_workers(server)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pictures", type=Path, help="any folder; its pictures are brought to each size"
    )
    parser.add_argument("--seconds", type=int, default=20, help="for each level of load")
    parser.add_argument(
        "--requests", type=int, default=20_000, help="of mixed sizes, to watch memory"
    )
    args = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("wrk is needed; on Debian: apt install wrk")
    cores = count_usable_cores()

    with tempfile.TemporaryDirectory() as scratch, run_service(Path(scratch)) as server:
        files: dict[str, list[Path]] = {}
        # Varied sizes test for a leak with each new input shape.
        odd = {f"odd{n}": (500 + 61 * n, 1000 - 29 * n) for n in range(24)}
        for label, size_wh in (SIZES | odd).items():
            for number, frame in enumerate(
                load_directory_frames(
                    args.pictures, size_wh, {"4K": 2}.get(label, 1 if label in odd else 24)
                )
            ):
                files.setdefault(label, []).append(path := Path(scratch, f"{label}-{number}.jpg"))
                path.write_bytes(encode_jpeg(frame))

        full = _measure_max_throughput(server, files["720p"], args.seconds, read=False)
        reading = _measure_max_throughput(server, files["720p"], args.seconds, read=True)
        rate = full.served_a_second
        half = _run_wrk(server, files["720p"], 64 * cores, args.seconds, rate / 2)
        triple = _run_wrk(
            server, files["720p"], 400, args.seconds, 3.2 * rate
        )  # replies slow it a little
        print_table(
            [
                "720p load",
                "sent a second",
                "200s a second",
                "p50 of 200s, ms",
                "p99, ms",
                "503s",
                "other",
            ],
            [
                ["flat out", *full.format_cells()],
                ["flat out, reading", *reading.format_cells()],
                ["half", *half.format_cells()],
                ["three times", *triple.format_cells()],
            ],
        )

        _run_wrk(server, files["1080p"], 4 * cores, 5)
        rows, done = [["1080p only", *_measure_memory(server)]], 0
        mixed = [path for paths in files.values() for path in paths]
        for stage in range(1, _SOAK_STAGES + 1):
            while done < args.requests * stage / _SOAK_STAGES:
                done += len(_run_wrk(server, mixed, 4 * cores, 3).statuses)
            rows.append([f"{done} of mixed sizes, to 4K", *_measure_memory(server)])
        print_table(["after", "front process, MB", "largest worker, MB"], rows)


if __name__ == "__main__":
    main()
