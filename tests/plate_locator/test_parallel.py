import os
import signal
import threading

import pytest

from plate_locator.imaging.formats import MAX_PIXELS
from plate_locator.parallel import WorkerLostError, map_parallel


@pytest.mark.parametrize(("count", "jobs"), [(0, 2), (1, 2), (30, 1), (30, 3), (150, 2)])
def test_results_keep_their_order(count, jobs):
    assert list(map_parallel(str, range(count), jobs)) == list(map(str, range(count)))


@pytest.mark.parametrize("fork", [False, True])
def test_task_error_is_raised_at_its_index(fork):
    results = map_parallel(int, ["1", "x", "3"], 2, fork=fork)
    assert next(results) == 1
    with pytest.raises(ValueError, match="invalid literal"):
        next(results)


def test_item_is_retried_once_after_a_crash(tmp_path):
    def crash_or_return(item):
        if item == "always" or (item == "once" and not (tmp_path / "died").exists()):
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    items = ["a", "once", "b", "always", "c"]
    results = map_parallel(
        crash_or_return, items, 1, fork=True, on_lost=lambda item, _: f"lost {item}"
    )
    assert list(results) == ["a", "once", "b", "lost always", "c"]
    with pytest.raises(WorkerLostError, match="killed"):
        list(map_parallel(crash_or_return, items, 2, fork=True))


def test_closing_kills_busy_workers():
    results = map_parallel(
        lambda wait: signal.pause() if wait else os.getpid(), [0, 1], 1, fork=True
    )
    worker = next(results)
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_largest_images_run_serially():
    log = []
    for _ in map_parallel(log.append, range(4), 4, pixels=lambda _: MAX_PIXELS):
        log.append("done")
    assert log == [0, "done", 1, "done", 2, "done", 3, "done"]


def test_ordinary_images_run_concurrently():
    together = threading.Barrier(4, timeout=60)
    turns = map_parallel(lambda _: together.wait(), range(4), 4, pixels=lambda _: 12_000_000)
    assert sorted(turns) == [0, 1, 2, 3]
