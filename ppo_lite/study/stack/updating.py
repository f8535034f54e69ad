"""`update`, for every run of a stack."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from ...batch import Batch
from ...config import Config
from ...objectives import AdaptiveKL, FixedKL, Objective
from ...plumbing.monitor import BUILT_IN, Monitor
from ...updating import value_loss
from .members import Member
from .minibatches import AllRuns, OneRun, Picked, Rows, shuffled_parts
from .networks import StackedPolicy
from .optimizers import StackedOptimizer, column

NO_ROWS = np.zeros(0, np.int64)


class Turn:
    """One run's part in one update. With an empty batch, it sits the update out."""

    def __init__(
        self, member: Member, batch: Batch, objective: Objective, config: Config, progress: float
    ) -> None:
        self.member, self.batch, self.objective, self.progress = member, batch, objective, progress
        self.rate_scale = 1 - progress if config.anneal_learning_rate else 1.0
        self.clip_scale = 1 - progress if config.anneal_clip else 1.0
        self.stepping = len(batch) > 0
        if self.stepping:
            self.monitor = Monitor(batch, objective, progress)
        parts = math.ceil(len(batch) / config.minibatch_size)
        self._parts = shuffled_parts(len(batch), parts, config.epochs, member.generator)

    def next_rows(self) -> np.ndarray:
        rows = next(self._parts, NO_ROWS) if self.stepping else NO_ROWS
        self.stepping = len(rows) > 0
        return rows

    def view(self, picked: Picked, run: int) -> OneRun:
        return OneRun(picked, run, self.progress, self.clip_scale)


def update_stack(
    policy: StackedPolicy,
    optimizers: dict[str, StackedOptimizer],
    turns: Sequence[Turn],
    config: Config,
) -> dict[int, dict[str, float]]:
    """Improve every run's weights in place. Returns the diagnostics of those that took part."""
    rows = Rows(policy, [turn.batch for turn in turns])
    rate_scales = [turn.rate_scale for turn in turns]
    while any(map(len, chosen := [turn.next_rows() for turn in turns])):
        picked = rows.pick(chosen, config.minibatch_size)
        _backward(picked, turns, config)
        stepping = [turn.stepping for turn in turns]
        lengths = {name: each.step(rate_scales, stepping) for name, each in optimizers.items()}
        for turn, *own in zip(turns, *lengths.values()):
            if turn.stepping:
                with nullcontext() if math.isfinite(sum(own)) else turn.member:  # it will raise
                    turn.monitor.end_step(dict(zip(lengths, own)))

    reports = {}
    with torch.no_grad():
        everything = [np.arange(len(turn.batch)) for turn in turns]
        after = rows.pick(everything, config.num_envs * config.horizon)
        for run, (turn, alone) in enumerate(zip(turns, policy.policies)):
            if len(turn.batch):
                rate = config.learning_rate * turn.rate_scale
                reports[run] = turn.monitor.report(turn.view(after, run), rate)
                if alone.normalizer is not None:
                    alone.normalizer.observe(turn.batch.obs)
    policy.gather_normalizers()
    return reports


def _backward(picked: Picked, turns: Sequence[Turn], config: Config) -> None:
    """Give each run's weights the gradient of its own loss, and stop a run at its `max_kl`."""
    # The package's objectives are called once for all runs. One of the user's may do anything with
    # its rows, so it is called for each run.
    shared = _shared_objective([turn.objective for turn in turns])
    kls = None if config.max_kl is None else (picked.stacked("kl") * picked.shares).sum(1).tolist()
    own_surrogates = []
    for run, turn in enumerate(turns):
        if not turn.stepping:
            continue
        mb = turn.monitor.begin_step(turn.view(picked, run))
        if kls and config.max_kl is not None and kls[run] > config.max_kl:
            turn.stepping = False
        elif shared is None:
            with turn.member:
                surrogate = turn.monitor.checked(turn.objective(mb))
                turn.monitor.require_finite(surrogate)
            own_surrogates.append(surrogate.reshape(()))

    objective, betas = shared or (None, None)
    scales = column([turn.clip_scale for turn in turns]) if config.anneal_clip else 1.0
    everyone = AllRuns(picked, scales, betas)
    loss = value_loss(everyone, config.value_clip)
    if objective is not None:
        loss = loss - objective(everyone)
    if config.entropy_coef:
        loss = loss - config.entropy_coef * everyone.entropy.mean()
    # Times the number of rows, the mean is a sum, and `AllRuns` weighs its terms.
    loss = loss * picked.index.numel()
    (loss - torch.stack(own_surrogates).sum() if own_surrogates else loss).backward()


def _shared_objective(objectives: list[Objective]) -> tuple[Objective, Tensor | None] | None:
    """An objective for all runs, if there is one, and each run's factor `[S, 1]` on the KL."""
    if all(type(objective) is AdaptiveKL for objective in objectives):
        return FixedKL(1.0), column([vars(objective)["beta"] for objective in objectives])
    return (objectives[0], None) if all(type(each) in BUILT_IN for each in objectives) else None
