import pytest

from plate_locator import Alternative, Box, Plate, Reading
from plate_locator.reading.voting import Votes


def count_votes(*readings):
    votes = Votes()
    for reading in readings:
        votes.add_reading(Plate(Box(0, 0, 80, 20), 0.9, ((0, 0),) * 4, *reading))
    return votes


@pytest.mark.parametrize(
    ("readings", "text", "score"),
    [
        ([], None, 0),
        ([(None, 0.3)], None, 0),
        ([("AB123", 0.95), (None, 0.1)], "AB123", 0.95),
        ([("AB123", 0.7)] * 100, "AB123", 0.7),
        ([("AB128", 0.6)] * 3 + [("AB123", 0.99)], "AB123", 0.774),
        ([("AB128", 0.95), ("AB123", 0.95)], None, 0.475),
        ([("A0123", 0.9), ("AO123", 0.9), ("AO123", 0.91), ("A0123", 0.89)], "AO123", 0.9),
        ([("AB123", 0.95)] * 2 + [("B123", 0.99)] * 50, "AB123", 0.95),
        ([("AB1", 0.99), ("AB12", 0.99), ("AB123", 0.98)], "AB123", 0.98),
        ([("AB123", 0.99)] * 30 + [("1AB123", 0.95)] * 2, "AB123", 0.958),
    ],
    ids=[
        *("none", "no text", "abstains", "doubt stays", "sure wins", "tie", "twins"),
        *("partly hidden", "coming into sight", "a bolt read as 1"),
    ],
)
def test_weighted_vote(readings, text, score):
    reading = count_votes(*readings).reading
    assert (reading.text, reading.text_score) == (text, pytest.approx(score, abs=0.002))


def test_single_frame_keeps_its_own_reading():
    reading = "AB123", 0.8, (Alternative("AB128", 0.15),)
    assert count_votes(reading).reading == Reading(*reading)


def test_votes_stay_bounded_and_correctable():
    votes = count_votes(*((f"AB{n}", 0.9) for n in range(1000, 6000)), *[("CD4567", 0.99)] * 100)
    assert (votes.reading.text, len(votes.candidates)) == ("CD4567", 5)
    assert votes.score > 0.85
