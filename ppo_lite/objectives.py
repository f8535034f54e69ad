"""The five objectives. Each formula takes `[B]` tensors, and returns a scalar to MAXIMISE."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .batch import Minibatch
from .utils.validation import explain_frozen, require_between, require_positive, require_same_shape

Objective = Callable[[Minibatch], Tensor]  # any function from a minibatch to a scalar will do


def policy_gradient_surrogate(log_prob: Tensor, advantages: Tensor) -> Tensor:
    """mean(log_prob * advantages). Its gradient is the policy gradient (lessons 01 and 02)."""
    require_same_shape(log_prob=log_prob, advantages=advantages)
    return (log_prob * advantages).mean()


def unclipped_surrogate(log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor) -> Tensor:
    """mean(ratio * advantages), where ratio = exp(log_prob - old_log_prob) (lesson 03)."""
    require_same_shape(log_prob=log_prob, old_log_prob=old_log_prob, advantages=advantages)
    return ((log_prob - old_log_prob).exp() * advantages).mean()


def kl_penalty_surrogate(
    log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor, kl: Tensor, beta: float
) -> Tensor:
    """mean(ratio * advantages - beta * kl), where `kl` is KL(old || new) at each state and
    ratio = exp(log_prob - old_log_prob) (lesson 04)."""
    return unclipped_surrogate(log_prob, old_log_prob, advantages) - beta * kl.mean()


def adapt_beta(beta: float, kl: float, target: float) -> float:
    """The next `beta`, after an update that moved by `kl` and aimed at `target` (lesson 04)."""
    if kl < target / 1.5:
        return beta / 2
    if kl > target * 1.5:
        return beta * 2
    return beta


def clipped_surrogate(
    log_prob: Tensor, old_log_prob: Tensor, advantages: Tensor, epsilon: float
) -> Tensor:
    """mean(min(ratio * advantages, clip(ratio, 1 - epsilon, 1 + epsilon) * advantages)), where
    ratio = exp(log_prob - old_log_prob) (lesson 05)."""
    require_same_shape(log_prob=log_prob, old_log_prob=old_log_prob, advantages=advantages)
    ratio = (log_prob - old_log_prob).exp()
    clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
    return torch.minimum(ratio * advantages, clipped * advantages).mean()


@dataclass(frozen=True)
class PolicyGradient:
    """The plain policy gradient. It is only justified for one optimiser step per batch."""

    def __call__(self, mb: Minibatch) -> Tensor:
        return policy_gradient_surrogate(mb.log_prob, mb.advantages)


@dataclass(frozen=True)
class Unclipped:
    """The importance-weighted surrogate, with nothing to hold it back."""

    def __call__(self, mb: Minibatch) -> Tensor:
        return unclipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages)


@explain_frozen
@dataclass(frozen=True)
class FixedKL:
    """The surrogate minus `beta` times the KL."""

    beta: float = 1.0

    def __post_init__(self) -> None:
        require_between("beta", self.beta, 0)

    def __call__(self, mb: Minibatch) -> Tensor:
        return kl_penalty_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, mb.kl, self.beta)


@explain_frozen
@dataclass(frozen=True)
class AdaptiveKL:
    """The KL penalty, with `beta` adjusted after each update to bring the KL near `target`."""

    target: float = 0.01
    beta: float = 1.0

    def __post_init__(self) -> None:
        require_positive("target", self.target)
        require_positive("beta", self.beta)

    def __call__(self, mb: Minibatch) -> Tensor:
        return kl_penalty_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, mb.kl, self.beta)

    def adapted(self, kl: float) -> "AdaptiveKL":
        """The objective for the update after one that moved by `kl`. This one stays as it is."""
        # If the target is out of reach for many updates in a row, beta would overflow, or reach 0
        # and never double again. The bounds prevent that.
        return replace(self, beta=min(max(adapt_beta(self.beta, kl, self.target), 1e-9), 1e9))


@explain_frozen
@dataclass(frozen=True)
class Clip:
    """PPO's clipped surrogate. Moving a ratio further than `epsilon` from 1 earns nothing."""

    epsilon: float = 0.2

    def __post_init__(self) -> None:
        require_positive("epsilon", self.epsilon)

    def __call__(self, mb: Minibatch) -> Tensor:
        epsilon = self.epsilon * mb.clip_scale
        return clipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, epsilon)
