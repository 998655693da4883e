"""How long each screen of the web page takes to be usable, with 50 cameras and many events.

python -m benchmarks.page --events 1000000 --data Directory
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from playwright.sync_api import Page, sync_playwright

from app.domain.site import Site
from app.metrics import Metrics
from app.settings import Settings
from plate_locator import encode
from plate_locator.synthetic.sequences import Gate
from tests.processes import Server, run_service

from .record import fill_database
from .tables import print_table

# Each screen's address, and what it shows once its data has come.
SCREENS = {
    "cameras": [".camera .plate", ".camera img:not([hidden])"],
    "cameras/bays 0": [".stage img:not([hidden])", ".zone-list li"],
    "vehicles": [".records .plate", ".records img:not([hidden])"],
    "occupancy": [".chart svg", ".bays .bay", ".records .plate"],
    "lists": [".tiles a"],
    "lists/staff": [".entries .plate"],
    "delivery": ["progress", "[aria-label=Webhook]"],
    "try": [".sample"],
}
_BAY = np.array([[0, 0], [160, 0], [160, 240], [0, 240]])
_BAYS = {
    "version": 2,
    "frame": {"width": 1280, "height": 720},
    "zones": [
        {"name": f"{row}{x + 1}", "zone": (_BAY + [160 * x, 240 * y]).tolist(), "bay": True}
        for y, row in enumerate("ABC")
        for x in range(8)
    ],
}


@contextmanager
def run_large_site(data: Path, events: int) -> Iterator[Server]:
    """A service on `data`, which is filled unless it has been. Each camera has just seen a car."""
    if not (data / "site.db").exists():
        site = Site(Settings(data=data), Metrics(1))
        fill_database(site, events)
        site.database.close()
    gate = Gate(np.random.default_rng(0))
    with (
        tempfile.TemporaryDirectory() as logs,
        run_service(Path(logs), workers=1, data=data) as server,
        httpx.Client(base_url=f"{server.url}/v1", timeout=600) as client,
    ):
        for number in range(2):  # the record has 48 cameras
            client.put(f"/cameras/bays {number}", json={"profile": _BAYS}).raise_for_status()
        for number, camera in enumerate(client.get("/cameras").json()["cameras"]):
            gate.draw_car(frame := gate.empty.copy(), gate.cars[number % len(gate.cars)], 0.45, 1)
            client.post(f"/cameras/{camera['id']}/frames", content=encode(frame)).raise_for_status()
        yield server


def wait_until_shown(page: Page, selectors: list[str]) -> None:
    page.wait_for_function("all => all.every(each => document.querySelector(each))", arg=selectors)


def _time_action(page: Page, action: Callable[[], object], selectors: list[str]) -> float:
    started = time.perf_counter()
    action()
    wait_until_shown(page, selectors)
    return 1000 * (time.perf_counter() - started)


def _measure_round(page: Page, url: str) -> Iterator[tuple[str, float]]:
    for screen, shown in SCREENS.items():
        address = partial(page.goto, f"{url}/#/{screen}", wait_until="commit")
        page.goto("about:blank")
        yield f"`{screen}`, loading the page", _time_action(page, address, shown)
        page.goto(f"{url}/#/lists/none")
        wait_until_shown(page, [".empty"])
        yield f"`{screen}`, from another screen", _time_action(page, address, shown)
    page.goto(f"{url}/#/vehicles")
    wait_until_shown(page, SCREENS["vehicles"])
    for text, shown in [("Q", [".empty"]), ("123", [".records .plate"])]:
        typing = partial(page.get_by_label("Plate", exact=True).fill, text)
        yield f"searching vehicles for `{text}`", _time_action(page, typing, shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--data", type=Path, help="a data folder to fill, or to use again")
    args = parser.parse_args()
    times: dict[str, list[float]] = {}
    with (
        tempfile.TemporaryDirectory() as spare,
        run_large_site(args.data or Path(spare), args.events) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        for _ in range(args.rounds):
            for name, milliseconds in _measure_round(page, server.url):
                times.setdefault(name, []).append(milliseconds)
    rows = [(name, statistics.median(each), max(each)) for name, each in times.items()]
    print_table(["until usable", "median, ms", "slowest, ms"], rows)


if __name__ == "__main__":
    main()
