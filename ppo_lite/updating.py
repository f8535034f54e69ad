"""Learning: K epochs of minibatch steps on one batch."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from .batch import Batch, Minibatch
from .config import Config
from .extensions.memory import sequence_starts
from .objectives import Clip, Objective, clipped_value_loss
from .plumbing.optimizers import Optimizer
from .policy import Policy


def minibatches(batch: Batch, config: Config) -> Iterator[Batch]:
    """K passes over the batch, each in a new order, in nearly equal parts of at most M rows.

    Equal parts, because a remainder of a few rows would get a whole optimiser step to itself.
    With memory, whole sequences are dealt out instead of rows, so a part may exceed M.
    """
    parts = math.ceil(len(batch) / config.minibatch_size)
    for _ in range(config.epochs):
        if batch.position is None:
            yield from batch[torch.randperm(len(batch))].split(parts)
            continue
        sequence = sequence_starts(batch.position).cumsum(0) - 1  # of each row
        lengths = sequence.bincount()
        order, part = torch.randperm(len(lengths)), torch.empty_like(lengths)
        middles = lengths[order].cumsum(0) - lengths[order] / 2
        part[order] = (middles * parts / len(batch)).long()
        yield from (batch[part[sequence] == index] for index in part.unique())


def update(
    policy: Policy,
    optimizers: dict[str, Optimizer],
    batch: Batch,
    objective: Objective,
    config: Config,
    progress: float = 0.0,
) -> dict[str, float]:
    """Improve `policy` in place, and return this update's diagnostics.

    `progress` is the share of the run that is over, for annealing.
    """
    if len(batch) == 0:
        raise ValueError("The batch is empty: every step of its rollout was an autoreset step.")
    rate_scale = 1 - progress if config.anneal_learning_rate else 1.0
    clip_scale = 1 - progress if config.anneal_clip else 1.0

    policy.zero_grad()
    steps, first_ratio_error, norms = 0, 0.0, dict.fromkeys(optimizers, 0.0)
    for rows in minibatches(batch, config):
        mb = Minibatch(policy, rows, progress, clip_scale)
        if steps == 0:
            first_ratio_error = (mb.ratio - 1).abs().max().item()
        if config.max_kl is not None and mb.kl.mean() > config.max_kl:
            break
        steps += 1

        gain = _checked(objective(mb))
        if config.entropy_coef:
            gain = gain + config.entropy_coef * mb.entropy.mean()
        value_loss = _value_loss(mb, config.value_clip)
        _require_finite("The critic's loss", value_loss.item(), steps, progress)
        _require_finite("The actor's loss", -gain.item(), steps, progress)
        (value_loss - gain).backward()  # the networks share nothing: each feels only its own term
        for name, optimizer in optimizers.items():
            norm = optimizer.step(rate_scale)
            _require_finite(f"The {name}'s gradient", norm, steps, progress)
            norms[name] += norm

    epsilon = getattr(objective, "epsilon", Clip.epsilon) * clip_scale
    with torch.no_grad():
        measured = diagnostics(Minibatch(policy, batch), epsilon)
    if policy.normalizer is not None:  # only now, when this batch's old outputs are done with
        policy.normalizer.observe(batch.obs)
    return measured | {
        **{f"{name}_grad_norm": total / max(steps, 1) for name, total in norms.items()},
        "first_ratio_error": first_ratio_error,
        "optimizer_steps": steps,
        "learning_rate": config.learning_rate * rate_scale,
    }


def _value_loss(mb: Minibatch, clip: float | None = None) -> Tensor:
    if clip is not None:
        return clipped_value_loss(mb.values, mb.old_values, mb.returns, clip)
    return 0.5 * ((mb.values - mb.returns) ** 2).mean()


def _require_finite(what: str, value: float, step: int, progress: float) -> None:
    if not math.isfinite(value):
        raise FloatingPointError(
            f"{what} is NaN or infinite ({value}) at optimiser step {step} of an update, "
            f"{progress:.0%} into the run. Check the objective and the advantages, "
            "or lower the learning rate."
        )


def _checked(gain: object) -> Tensor:
    if not isinstance(gain, Tensor) or gain.numel() != 1:
        got = f"shape {list(gain.shape)}" if isinstance(gain, Tensor) else repr(gain)
        raise TypeError(
            f"The objective must return a scalar tensor, such as a .mean(), but returned {got}."
        )
    if not gain.requires_grad:
        raise ValueError(
            "The objective carries no gradient. Compute it from mb.log_prob, mb.ratio or mb.kl, "
            "without .detach(), .item() or NumPy."
        )
    return gain


def diagnostics(mb: Minibatch, epsilon: float) -> dict[str, float]:
    """Where an update left the policy. `mb` holds the whole batch."""
    spread = mb.returns.var(correction=0).item()
    unexplained = (mb.returns - mb.old_values).var(correction=0).item()
    return {
        "kl": mb.kl.mean().item(),
        "entropy": mb.entropy.mean().item(),
        "clip_fraction": ((mb.ratio - 1).abs() > epsilon).float().mean().item(),
        "min_ratio": mb.ratio.min().item(),
        "max_ratio": mb.ratio.max().item(),
        "value_loss": _value_loss(mb).item(),
        "explained_variance": 1 - unexplained / spread if spread > 0 else math.nan,
    }
