import importlib.util
import os
import time

import numpy as np
import pytest

from plate_locator.parallel import WorkerLostError
from plate_locator.training.batches import BatchQueue
from plate_locator.training.config import Schedule
from tests.support import skip_unless


def draw_step_batch(step):
    """Four samples whose inputs and targets both identify the step."""
    return np.full((4, 2, 2, 4), step % 251, np.uint8), np.full((4, 2), divmod(step, 251), float)


def get_step(batch):
    inputs, targets = batch
    assert (inputs == targets[0, 1]).all()
    return int(targets[0] @ (251, 1))


@pytest.fixture
def torch():
    skip_unless(importlib.util.find_spec("torch"), "the extra `train`")
    return importlib.import_module("torch")


@pytest.mark.parametrize("worker_count", [0, 1])
def test_queue_yields_batches_in_step_order(worker_count):
    with BatchQueue(draw_step_batch, 7, worker_count) as queue:
        batches = [queue.take_next() for _ in range(100)]
    assert list(map(get_step, batches)) == list(range(7, 107))


def test_workers_never_draw_the_same_step():
    steps = []
    with BatchQueue(draw_step_batch, 0, 3) as queue:
        while len(steps) < 300:
            steps += map(get_step, queue.take_ready())
    assert len(set(steps)) == len(steps)


def test_queue_raises_when_a_worker_exits():
    def exit_at_step_two(step):
        return os._exit(3) if step == 2 else draw_step_batch(step)

    with BatchQueue(exit_at_step_two, 0, 1) as queue:
        assert [get_step(queue.take_next()) for _ in range(2)] == [0, 1]
        with pytest.raises(WorkerLostError, match="status 3"):
            queue.take_next()


def test_replay_buffer_keeps_the_newest_samples_with_their_targets(torch, monkeypatch):
    from plate_locator.training import replay

    monkeypatch.setattr(replay, "_MIN_SAMPLE_COUNT", 400)
    with BatchQueue(draw_step_batch, 0, 0) as queue:
        buffer = replay.ReplayBuffer(queue, torch.device("cpu"), max_bytes=40 * 32)
        inputs, targets = buffer.draw_batch()
    assert set(targets[:, 1].tolist()) == set(range(91, 101))
    assert (inputs[:, 0, 0, 0] * 32 + 128 == targets[:, 1]).all()


@pytest.mark.parametrize(
    "name", ["augment_bands", "augment_verifier_crops", "augment_recognizer_crops"]
)
def test_augmentation_changes_samples_and_keeps_them_aligned(torch, bgr, name):
    from plate_locator.inference.inputs import standardise_input
    from plate_locator.training import replay
    from plate_locator.training.export import to_float

    torch.manual_seed(0)
    corners = [(top, left) for top in range(300, 500, 50) for left in range(200, 1000, 100)]
    crops = [bgr[top : top + 48, left : left + 128, 1].copy() for top, left in corners]
    inputs = torch.tensor(to_float(np.stack([standardise_input(c, np.s_[:, :], 2) for c in crops])))
    augmented = getattr(replay, name)(inputs)
    assert not torch.equal(augmented, inputs)
    assert torch.corrcoef(torch.stack([inputs.flatten(), augmented.flatten()]))[0, 1] > 0.95


def test_timed_round_gets_its_fraction_of_the_minutes(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 1000)
    schedule = Schedule(100, 0.1, (0.25, 1.0))
    assert [schedule.compute_deadline(index, 4) for index in (0, 1)] == [1060, 1180]
    assert schedule.compute_deadline(0, None) is None


def test_timed_steps_follow_the_clock_and_stop_at_the_deadline(torch, monkeypatch):
    from plate_locator.training import fitting

    monkeypatch.setattr(time, "monotonic", iter([10, 10, 12, 17, 21]).__next__)
    steps = list(fitting._count_steps(100, 200, deadline=20))
    monkeypatch.undo()
    assert steps == [100, 120, 170]


def test_replayed_training_fits_and_exports_both_networks(torch, tmp_path, monkeypatch):
    """The GPU's code path, on the CPU: the target is the mean of the input."""
    from plate_locator.inference.network import load_network
    from plate_locator.training import fitting, replay
    from plate_locator.training.layers import build_conv_block

    monkeypatch.setattr(fitting, "has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (10**6, 10**6))
    monkeypatch.setattr(replay, "BATCH_SIZE", 32)
    monkeypatch.setattr(replay, "_MIN_SAMPLE_COUNT", 256)

    class MeanNetwork(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.features, self.head = build_conv_block(4, 32), torch.nn.Linear(32, 1)

        def forward(self, inputs):
            return self.head(self.features(inputs.permute(0, 3, 1, 2)).mean(dim=(2, 3)))

    def draw_level_batch(step):
        levels = np.random.default_rng(step).integers(64, 192, (16, 1))
        inputs = np.tile(levels[..., None, None], (1, 4, 4, 4)).astype(np.uint8)
        return inputs, (levels.astype(np.float32) - 128) / 32

    specs = tuple(fitting.NetworkSpec(name, MeanNetwork) for name in ("small.onnx", "large.onnx"))
    loss = torch.nn.functional.mse_loss
    task = fitting.Task(specs, loss, loss, replay.augment_bands, steps=300, learning_rate=0.02)
    fitting.fit_task(task, draw_level_batch, tmp_path, end_step=300, seed=0)
    inputs, targets = draw_level_batch(10**6)
    for spec in specs:
        assert abs(load_network(tmp_path / spec.file_name)(inputs) - targets).mean() < 0.2
