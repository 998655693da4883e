from itertools import islice

import pytest

from app.net.backoff import generate_backoff_delays


def test_backoff_delays_double_up_to_the_maximum():
    taken = list(islice(generate_backoff_delays(5), 2000))
    assert taken == pytest.approx([0.5, 1, 2, 4] + [5] * 1996, rel=0.2)
    assert len(set(taken[4:])) > 1
