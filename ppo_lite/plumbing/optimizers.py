"""Following a gradient: the actor and the critic each have an optimiser of their own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import Config
from ..policy import Policy
from ..utils.validation import require_one_of
from .settings import OPTIMIZERS


class Settings(NamedTuple):
    kind: str
    rate: float
    max_norm: float | None
    eps: float


class Optimizer:
    """An optimiser from `torch.optim` for one network's `weights`, with a limit on the gradient.

    kind: "adam", "rmsprop" or "sgd".
    rate: the learning rate.
    max_norm: a longer gradient is scaled down to this length. None is no limit.
    eps: what Adam and RMSprop add to their denominator.
    """

    def __init__(
        self, weights: Sequence[Tensor], kind: str, rate: float, max_norm: float | None, eps: float
    ) -> None:
        require_one_of("kind", kind, OPTIMIZERS)
        self.kind, self.rate, self.max_norm, self.eps = kind, rate, max_norm or math.inf, eps
        self.weights = list(weights)
        self.inner = torch_optimizer(self.weights, kind, rate, eps)

    def step(self, rate_scale: float = 1.0) -> float:
        """Clip the gradient, follow it at `rate_scale` times the rate, and clear it.

        Returns its length before clipping. A gradient that is not finite is not followed.
        """
        length = nn.utils.clip_grad_norm_(self.weights, self.max_norm).item()
        if math.isfinite(length):
            self.inner.param_groups[0]["lr"] = self.rate * rate_scale
            self.inner.step()
        for weight in self.weights:
            weight.grad = None
        return length


def torch_optimizer(
    weights: list[Tensor], kind: str, rate: float, eps: float
) -> torch.optim.Optimizer:
    group = [{"params": weights}]  # unlike a bare list, a group may be empty
    if kind == "sgd":
        return torch.optim.SGD(group, rate)
    if kind == "rmsprop":
        return torch.optim.RMSprop(group, rate, eps=eps)
    # Fused Adam is three times as fast here. But it walks straight through a weight's memory, so
    # it is silently wrong for one with gaps, such as a slice.
    dense = all(not nn.parameter.is_lazy(w) and w.is_contiguous() for w in weights)
    return torch.optim.Adam(group, rate, eps=eps, fused=dense)


def settings_of(config: Config) -> dict[str, Settings]:
    """For the "actor" and the "critic". A critic_ setting that is None follows the actor's."""
    c = config
    critic = Settings(
        c.critic_optimizer or c.optimizer,
        c.learning_rate if c.critic_learning_rate is None else c.critic_learning_rate,
        c.critic_max_grad_norm or c.max_grad_norm,
        c.optimizer_epsilon,
    )
    actor = Settings(c.optimizer, c.learning_rate, c.max_grad_norm, c.optimizer_epsilon)
    return {"actor": actor, "critic": critic}


def make_optimizers(policy: Policy, config: Config) -> dict[str, Optimizer]:
    """An optimiser each for the "actor" and the "critic" of `policy`, as `config` describes.

    Weights that both share belong to the actor's, and follow the sum of both gradients.
    """
    weights = {"actor": policy.parameters_of("actor")}
    taken = set(map(id, weights["actor"]))
    weights["critic"] = [w for w in policy.parameters_of("critic") if id(w) not in taken]
    return {part: Optimizer(weights[part], *each) for part, each in settings_of(config).items()}
