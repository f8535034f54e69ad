"""`update`, for every run of a stack."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from ...batch import Batch
from ...config import Config
from ...monitor import Monitor
from ...objectives import AdaptiveKL, Clip, FixedKL, Objective, PolicyGradient, Unclipped
from ...updating import value_loss
from .generators import Generators
from .minibatches import AllRuns, OneRun, PaddedMinibatch, StackedBatch, shuffled_parts
from .networks import StackedPolicy
from .optimizers import StackedOptimizer, column

NO_ROWS = np.zeros(0, np.int64)
BUILT_IN = (PolicyGradient, Unclipped, FixedKL, AdaptiveKL, Clip)


class RunUpdate:
    """One run's part in one update. With an empty batch, it sits the update out."""

    def __init__(
        self, rngs: Generators, batch: Batch, objective: Objective, config: Config, progress: float
    ) -> None:
        self.rngs, self.batch, self.objective, self.progress = rngs, batch, objective, progress
        self.rate_scale = 1 - progress if config.anneal_learning_rate else 1.0
        self.clip_scale = 1 - progress if config.anneal_clip else 1.0
        self.stepping = len(batch) > 0
        if self.stepping:
            self.monitor = Monitor(batch, objective, progress)
        parts = math.ceil(len(batch) / config.minibatch_size)
        self._parts = shuffled_parts(len(batch), parts, config.epochs, rngs.torch)

    def next_rows(self) -> np.ndarray:
        rows = next(self._parts, NO_ROWS) if self.stepping else NO_ROWS
        self.stepping = len(rows) > 0
        return rows

    def view(self, picked: PaddedMinibatch, run: int) -> OneRun:
        return OneRun(picked, run, self.progress, self.clip_scale)


def update_stack(
    policy: StackedPolicy,
    optimizers: dict[str, StackedOptimizer],
    updates: Sequence[RunUpdate],
    config: Config,
) -> dict[int, dict[str, float]]:
    """Improve every run's weights in place. Returns the diagnostics of those that took part."""
    rows = StackedBatch(policy, [update.batch for update in updates])
    rate_scales = [update.rate_scale for update in updates]
    while any(map(len, chosen := [update.next_rows() for update in updates])):
        picked = rows.pick(chosen, config.minibatch_size)
        _backward(picked, updates, config)
        stepping = [update.stepping for update in updates]
        lengths = {name: each.step(rate_scales, stepping) for name, each in optimizers.items()}
        for update, *norms in zip(updates, *lengths.values()):
            if update.stepping:
                with nullcontext() if math.isfinite(sum(norms)) else update.rngs:  # it will raise
                    update.monitor.see_gradients(*norms)

    reports = {}
    with torch.no_grad():
        everything = [np.arange(len(update.batch)) for update in updates]
        after = rows.pick(everything, config.num_envs * config.horizon)
        for run, (update, its_policy) in enumerate(zip(updates, policy.policies)):
            if len(update.batch):
                rate = config.learning_rate * update.rate_scale
                reports[run] = update.monitor.report(update.view(after, run), rate)
                if its_policy.normalizer is not None:
                    its_policy.normalizer.observe(update.batch.obs)
    policy.gather_normalizers()
    return reports


def _backward(picked: PaddedMinibatch, updates: Sequence[RunUpdate], config: Config) -> None:
    """Give each run's weights the gradient of its own loss, and stop a run at its `max_kl`."""
    # The package's objectives are called once for all runs. One of the user's may do anything with
    # its rows, so it is called for each run.
    shared = _shared_objective([update.objective for update in updates])
    kls = None if config.max_kl is None else (picked.stacked("kl") * picked.shares).sum(1).tolist()
    own_surrogates = []
    for run, update in enumerate(updates):
        if not update.stepping:
            continue
        update.monitor.see_minibatch(mb := update.view(picked, run))
        if kls and config.max_kl is not None and kls[run] > config.max_kl:
            update.stepping = False
        elif shared is None:
            with update.rngs:
                update.monitor.see_losses(surrogate := update.objective(mb))
            own_surrogates.append(surrogate.reshape(()))

    objective, betas = shared or (None, None)
    scales = column([update.clip_scale for update in updates]) if config.anneal_clip else 1.0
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
