"""Learning: K epochs of minibatch steps on one batch."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from .batch import Batch, Minibatch
from .config import Config
from .monitor import Monitor
from .objectives import Objective
from .optimizers import optimizer_settings, weights_of
from .policy import Policy
from .sequences import shuffle_sequences
from .utils.validation import require_same_shape


def update(
    policy: Policy, optimizers: dict[str, torch.optim.Optimizer], batch: Batch,
    objective: Objective, config: Config, progress: float = 0.0,
) -> dict[str, float]:  # fmt: skip
    """Improve `policy` in place on `batch`, and return this update's diagnostics, such as its KL.

    The actor maximises `objective`, and the critic learns to predict the returns. `optimizers` come
    from `make_optimizers`. `progress` is the share of the run that is over, which the annealing
    settings of `config` need.
    """
    actor_optimizer, critic_optimizer = optimizers["actor"], optimizers["critic"]
    actor_limit, critic_limit = (s.max_grad_norm for s in optimizer_settings(config).values())
    if config.anneal_learning_rate:
        for optimizer in (actor_optimizer, critic_optimizer):
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * (1 - progress)
    clip_scale = 1 - progress if config.anneal_clip else 1.0
    monitor = Monitor(batch, objective, progress)  # it measures, and raises on a NaN; nothing more

    for rows in minibatches(batch, config):
        mb = Minibatch(policy, rows, progress, clip_scale)  # the forward pass
        monitor.see_minibatch(mb)
        if config.max_kl is not None and mb.kl.mean() > config.max_kl:
            break
        surrogate = objective(mb)
        critic_loss = value_loss(mb, config.value_clip)
        monitor.see_losses(surrogate, critic_loss)
        if config.entropy_coef:
            surrogate = surrogate + config.entropy_coef * mb.entropy.mean()
        loss = critic_loss - surrogate  # each network feels only the term that depends on it

        actor_optimizer.zero_grad()
        critic_optimizer.zero_grad()
        loss.backward()
        actor_norm = clip_grad_norm_(weights_of(actor_optimizer), actor_limit)
        critic_norm = clip_grad_norm_(weights_of(critic_optimizer), critic_limit)
        monitor.see_gradients(actor_norm.item(), critic_norm.item())
        actor_optimizer.step()
        critic_optimizer.step()

    policy.zero_grad()
    with torch.no_grad():
        after = Minibatch(policy, batch, progress, clip_scale)
    # The normaliser learns only now. Had it moved since acting, the first ratio would not be 1.
    if policy.normalizer is not None:
        policy.normalizer.observe(batch.obs)
    if config.reward_scale is not None:  # `Agent.value` must know the critic's units
        policy.reward_scale.value, policy.reward_scale.adapts = config.reward_scale, False
    return monitor.report(after, actor_optimizer.param_groups[0]["lr"])


def minibatches(batch: Batch, config: Config) -> Iterator[Batch]:
    """K passes over the batch, each in a new order, in parts of at most M rows (lesson 03)."""
    # The parts are made equal, or a remainder of a few rows would get a whole step to itself.
    parts = math.ceil(len(batch) / config.minibatch_size)
    for _ in range(config.epochs):
        if batch.position is None:
            yield from batch[torch.randperm(len(batch))].split(parts)
        else:  # an LSTM needs whole sequences (lesson 11)
            yield from (batch[rows] for rows in shuffle_sequences(batch.position, parts))


def value_loss(mb: Minibatch, clip: float | None) -> Tensor:
    """Half the critic's mean squared error (lesson 02), or lesson 08's clipped variant of it."""
    if clip is None:
        return 0.5 * ((mb.values - mb.returns) ** 2).mean()
    return clipped_value_loss(mb.values, mb.old_values, mb.returns, clip)


def clipped_value_loss(
    values: Tensor, old_values: Tensor, returns: Tensor, epsilon: float
) -> Tensor:
    """A loss to MINIMISE, from `[B]` tensors (lesson 08). It is half the mean of the larger squared
    distance from `returns`: that of `values`, or of those held within `epsilon` of `old_values`."""
    require_same_shape(values=values, old_values=old_values, returns=returns)
    clipped = old_values + (values - old_values).clamp(-epsilon, epsilon)
    return 0.5 * torch.maximum((values - returns) ** 2, (clipped - returns) ** 2).mean()
