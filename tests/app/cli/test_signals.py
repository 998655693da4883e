"""However a batch ends, no worker is left, no traceback is shown, and the report is true."""

import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.processes import COMMAND, ROOT
from tests.support import SAMPLES, parse_json_lines, run_cli

COUNT = 400  # their report overfills a pipe, so the batch cannot end before the test reads on


@pytest.fixture
def batch(tmp_path):
    """`draw` on two worker processes, once it has reported its first file."""
    (folder := tmp_path / "in").mkdir()
    for number in range(COUNT):
        (folder / f"{number:03}.jpg").symlink_to(SAMPLES / "two-cars-small.jpg")
    command = [*COMMAND, "draw", "--json", "--jobs", "2", folder, "--out", tmp_path / "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as process:
        process.first_line = process.stdout.readline()
        children = psutil.Process(process.pid).children()
        process.workers = [each for each in children if "spawn_main" in str(each.cmdline())]
        assert len(process.workers) == 2
        yield process
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def finish(batch):
    """The pipes close only when every worker has gone too."""
    stdout, stderr = batch.communicate(timeout=120)
    assert b"Traceback" not in stderr
    return parse_json_lines(batch.first_line + stdout), stderr.decode()


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP)],
)
@pytest.mark.slow
def test_what_was_written_is_what_was_reported(batch, tmp_path, send, number):
    send(batch.pid, number)
    lines, stderr = finish(batch)
    assert batch.returncode == 128 + number
    assert [line["written"][0] for line in lines] == sorted(map(str, (tmp_path / "out").iterdir()))
    assert f"{len(lines)} done, {COUNT - len(lines)} not reached" in stderr


def test_workers_do_not_outlive_a_killed_command(batch):
    batch.kill()
    assert len(finish(batch)[0]) < COUNT


@pytest.mark.slow
def test_a_killed_workers_file_is_retried(batch):
    batch.workers[0].kill()
    lines, _ = finish(batch)
    assert (batch.returncode, [len(line["plates"]) for line in lines]) == (0, [2] * COUNT)


@pytest.mark.parametrize("args", [["locate"], ["locate", "--json"], ["evaluate", "--preset=fast"]])
def test_a_full_standard_output(args):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = run_cli(*args, SAMPLES, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.endswith("cannot write to standard output: No space left on device\n")
    assert "Traceback" not in done.stderr
