"""Rendered cars at a gate, and an API client for a site."""

from contextlib import contextmanager
from functools import cache

import httpx

from plate_locator import Locator, Result, encode
from plate_locator.results import Box, Plate
from tests.processes import run_service
from tests.support import make_gate


@cache
def render_empty_road():
    return encode(make_gate().empty)


@cache
def render_cars():
    """The text and a JPEG of each car that is read confidently, so that no test is marginal."""
    gate, locator, rendered = make_gate(), Locator(read=True), []
    for car in gate.cars:
        gate.draw_car(image := gate.empty.copy(), car, 0.3, 1)
        plates = locator.locate(jpeg := encode(image)).plates
        if len(plates) == 1 and plates[0].text_score >= 0.98:
            rendered.append((plates[0].text, jpeg))
    assert len(rendered) >= 3
    return rendered


def build_result(*texts):
    """What the locator would give for these plates, side by side."""
    plates = tuple(
        Plate(
            box=Box(x, 300, 160, 40),
            score=0.95,
            corners=((x, 300), (x + 160, 300), (x + 160, 340), (x, 340)),
            text=text,
            text_score=0.99,
        )
        for x, text in zip((100, 500, 900), texts, strict=False)
    )
    return Result(1280, 720, plates)


class Operator(httpx.Client):
    def __init__(self, server):
        super().__init__(base_url=f"{server.url}/v1", timeout=60)
        self.server = server

    def add(self, camera, **settings):
        self.put(f"/cameras/{camera}", json=settings).raise_for_status()

    def push(self, camera, jpeg):
        return self.post(f"/cameras/{camera}/frames", content=jpeg)

    def status(self, camera):
        return self.get(f"/cameras/{camera}").json()["status"]

    def find_events(self, **search):
        """Oldest first."""
        return self.get("/events", params=search).json()["events"][::-1]

    def get_kinds_and_texts(self, camera):
        return [(event["event"], event["text"]) for event in self.find_events(camera=camera)]


@contextmanager
def run_operator(folder, **settings):
    with run_service(folder, workers=1, **settings) as server, Operator(server) as client:
        yield client


def build_expected_events(text):
    return [("appeared", text), ("read", text), ("left", text)]
