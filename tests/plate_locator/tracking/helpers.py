"""Results made by hand, and what a session makes of them."""

import numpy as np

from plate_locator import Box, Plate, Result
from plate_locator.tracking import Session

TEXTS = "KAB4821", "WXC9037", "MDE5566", "RFG7190", "THJ2348", "ZLN6605"


def make_plate(x, y=400, width=100, score=0.9, text=None, text_score=0.99):
    x, y, width = round(x), round(y), round(width)
    height = width // 4
    corners = (x, y), (x + width, y), (x + width, y + height), (x, y + height)
    return Plate(Box(x, y, width, height), score, corners, text, text_score if text else None)


def make_result(*plates, size=(1920, 1080)):
    return Result(*size, plates)


def make_timestamps(start, end, fps=10):
    return np.arange(start, end - 1e-6, 1 / fps).tolist()


def run_session(plates_at, times, **options):
    """Every event, to the end."""
    session = Session(**options)
    events = [e for now in times for e in session.update(make_result(*plates_at(now)), now).events]
    return [*events, *session.finish().events]


def get_kinds(events):
    return [event.kind for event in events]


def get_final_texts(events):
    """Each vehicle's text at its `left`, once its events have been checked to be one set."""
    sets = {}
    for event in events:
        sets.setdefault(event.vehicle, []).append(event)
    assert list(sets) == list(range(1, len(sets) + 1))
    for each in sets.values():
        assert get_kinds(each) in (["appeared", "left"], ["appeared", "read", "left"])
    return [each[-1].text for each in sets.values()]
