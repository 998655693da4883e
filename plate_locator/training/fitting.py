"""Fits a task's networks for one round, with checkpoints."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..parallel import count_usable_cores
from ..paths import path_exists
from .batches import Batches, BatchQueue
from .export import export_network, to_float
from .onnx_import import ExportedNetwork, import_weights
from .optimiser import Optimiser, has_bfloat16
from .replay import Augmentation, ReplayBuffer

_CHECKPOINT_EVERY = 200
# An earlier round's export is used only for mining and labelling, so a rough calibration will do.
_CALIBRATION_BATCHES, _EARLIER_ROUND_CALIBRATION_BATCHES = 12, 2
_STATISTICS_BATCHES = 40
_MAX_BATCHES_PER_STEP = 1 << 20
_DISTILLATION_WEIGHT = 0.5
_IMITATION_FRACTION = 0.08
_DEVICE_NAME = "cuda" if torch.cuda.device_count() else "cpu"  # this does not initialise CUDA

Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class NetworkSpec:
    file_name: str
    build: Callable[[], nn.Module]
    start: ExportedNetwork | None = None
    """The network to go on from, in place of a new one."""
    frozen_layers: tuple[str, ...] = ()
    columns: slice = slice(None)
    """The columns of a batch's inputs that this network takes."""


@dataclass(frozen=True)
class Task:
    """One network, or a small and a large one that train on the same batches."""

    networks: tuple[NetworkSpec, ...]
    loss: Loss
    distillation_loss: Loss
    """How far outputs are from another network's."""
    augment: Augmentation
    """Applied to replayed samples."""
    steps: int
    """Over all rounds."""
    learning_rate: float
    rehearses: bool = False
    """Whether each network is held to its start, on the inputs that have no target.

    Otherwise the small network distils the large one.
    """
    initial_weight_fraction: float = 0
    """With rehearsal: the final weights are interpolated towards the initial ones by this fraction.
    """


def has_gpu() -> bool:
    return _DEVICE_NAME == "cuda"


def _compute_rate_factor(step: float, steps: int) -> float:
    """A short warm-up, a plateau, and a linear fall over the last 70%."""
    return min(1.0, (step + 1) / min(100, steps / 10), (steps - step) / (0.7 * steps))


def _count_steps(start: float, end: int, deadline: float | None) -> Iterator[float]:
    """Each update's position in the schedule. With a `deadline`, it follows the clock."""
    if deadline is None:
        yield from range(int(start), end)
        return
    began = time.monotonic()
    while start < end and (now := time.monotonic()) < deadline:
        yield start + (end - start) * (now - began) / (deadline - began)


def _build_network(spec: NetworkSpec, task: Task, batches: Batches) -> nn.Module:
    network: nn.Module = spec.build()
    if spec.start:
        sample = np.concatenate([batches(step)[0][:, :, spec.columns] for step in range(4)])
        import_weights(network, spec.start, torch.from_numpy(to_float(sample)))
    for name in spec.frozen_layers:
        network.get_submodule(name).requires_grad_(False).eval()
    for module in network.modules():
        # One site's images would give statistics that hold nowhere else.
        if task.rehearses and isinstance(module, nn.BatchNorm2d):
            module.eval()
    return network


class _Trainer:
    def __init__(self, task: Task, batches: Batches, seed: int) -> None:
        torch.manual_seed(seed)
        self._task, self.device = task, torch.device(_DEVICE_NAME)
        self.networks = nn.ModuleList(_build_network(n, task, batches) for n in task.networks)
        self.networks.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.initial = copy.deepcopy(self.networks).requires_grad_(False)
        self.optimiser = Optimiser(self.networks)

    def run_networks(
        self, networks: nn.ModuleList, inputs: Tensor, augments: bool = False
    ) -> list[Tensor]:
        outputs = []
        for spec, network in zip(self._task.networks, networks, strict=True):
            own_inputs = inputs[:, :, spec.columns]
            own_inputs = self._task.augment(own_inputs) if augments else own_inputs
            with torch.autocast(self.device.type, torch.bfloat16, has_bfloat16(self.device)):
                outputs.append(network(own_inputs).float())
        return outputs

    def compute_loss(self, inputs: Tensor, targets: Tensor, step: float, augments: bool) -> Tensor:
        task, labelled_count = self._task, len(targets)
        outputs = self.run_networks(self.networks, inputs, augments)
        losses = [task.loss(each[:labelled_count], targets) for each in outputs]
        if task.rehearses:
            initial_outputs = self.run_networks(self.initial, inputs[labelled_count:])
            pairs = zip(outputs, initial_outputs, strict=True)
            losses += [
                task.distillation_loss(own[labelled_count:], initial) for own, initial in pairs
            ]
        elif len(outputs) == 2:
            small, large = outputs
            # A new large network first imitates the small one, which aligns their CTC outputs.
            imitation = 0 if task.networks[1].start else 1 - step / task.steps / _IMITATION_FRACTION
            if imitation > 0:
                losses.append(imitation * task.distillation_loss(large, small.detach()))
            else:
                losses.append(_DISTILLATION_WEIGHT * task.distillation_loss(small, large.detach()))
        return torch.stack(losses).sum()

    def save_checkpoint(self, path: Path, step: float) -> None:
        state = step, self.networks.state_dict(), self.optimiser.get_state()
        torch.save(state, path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)

    def load_checkpoint(self, path: Path) -> float:
        """Returns the step to go on from."""
        if not path_exists(path):
            return 0
        step, weights, state = torch.load(path, map_location="cpu")
        self.networks.load_state_dict(weights)
        self.optimiser.load_state(state)
        return float(step)


def fit_task(
    task: Task,
    batches: Batches,
    directory: Path,
    end_step: int,
    seed: int,
    deadline: float | None = None,
    line: int | None = None,
) -> None:
    """Goes on from the checkpoint in `directory` to `end_step`, and exports the networks.

    Args:
        deadline: The `time.monotonic()` at which to reach `end_step`, whatever the speed.
        line: For one of several tasks that run at once, each on one core: its progress bar's line.
    """
    core_count = count_usable_cores() if line is None else 1
    spare_core_count = max(1, core_count - 1)
    torch.set_num_threads(1 if has_gpu() else spare_core_count)  # one core draws the batches
    torch.backends.cudnn.benchmark = True
    trainer = _Trainer(task, batches, seed)
    checkpoint = (directory / task.networks[0].file_name).with_suffix(".pt")
    start = trainer.load_checkpoint(checkpoint)
    replays = has_gpu() and not task.rehearses
    worker_count = spare_core_count if replays else int(core_count > 1)
    # A replayed run takes any number of batches in a round, so each round has its own range.
    first_batch = int(start) * (_MAX_BATCHES_PER_STEP if replays else 1)

    with (
        BatchQueue(batches, first_batch, worker_count) as queue,
        tqdm(desc=checkpoint.stem, total=task.steps, position=line, mininterval=2) as bar,
    ):
        buffer = None
        if replays:  # in a quarter of the GPU's free memory
            buffer = ReplayBuffer(queue, trainer.device, torch.cuda.mem_get_info()[0] // 4)
        smoothed = 0.0
        for count, step in enumerate(_count_steps(start, end_step, deadline), 1):
            if buffer:
                inputs, targets = buffer.draw_batch()
            else:
                pixels, labels = queue.take_next()
                inputs = torch.from_numpy(to_float(pixels)).to(trainer.device)
                targets = torch.from_numpy(labels).to(trainer.device)
            loss = trainer.compute_loss(inputs, targets, step, augments=replays)
            loss.backward()  # type: ignore[no-untyped-call]
            trainer.optimiser.step(task.learning_rate * _compute_rate_factor(step, task.steps))
            smoothed += (loss.item() - smoothed) / min(count, 100)
            drawn = {"samples": buffer.sample_count} if buffer else {}
            bar.set_postfix({"loss": f"{smoothed:.3f}", "updates": count} | drawn, refresh=False)
            bar.update(int(step) + 1 - bar.n)
            if count % _CHECKPOINT_EVERY == 0:
                trainer.save_checkpoint(checkpoint, step + 1)
        if buffer:  # the batch normalisations' statistics must be those of unaugmented inputs
            with torch.no_grad():
                for _ in range(_STATISTICS_BATCHES):
                    trainer.run_networks(trainer.networks, buffer.draw_batch()[0])
    trainer.save_checkpoint(checkpoint, end_step)

    is_last_round = end_step == task.steps
    if is_last_round and task.initial_weight_fraction:
        for own, first in zip(
            trainer.networks.state_dict().values(),
            trainer.initial.state_dict().values(),
            strict=True,
        ):
            if own.is_floating_point():
                own.lerp_(first, task.initial_weight_fraction)
    batch_count = _CALIBRATION_BATCHES if is_last_round else _EARLIER_ROUND_CALIBRATION_BATCHES
    samples = [batches(task.steps + index)[0] for index in range(batch_count)]
    for spec, network in zip(task.networks, trainer.networks.cpu(), strict=True):
        export_network(
            network, [each[:, :, spec.columns] for each in samples], directory / spec.file_name
        )
