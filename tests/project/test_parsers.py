import subprocess
import sys

import pytest

from app.domain.list_import import parse_list_csv
from plate_locator import OptionError
from tests.processes import ROOT


def test_damaged_input_gives_a_result_or_our_own_error():
    """In a process of its own, whose memory and time are capped."""
    command = sys.executable, "-m", "tests.fuzzing", "150"
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr


def test_minute_of_forty_digits_is_no_date():
    with pytest.raises(OptionError, match="is not a date"):
        parse_list_csv(b"plate,until\nAB1,2030-05-21 8:" + b"9" * 40)
