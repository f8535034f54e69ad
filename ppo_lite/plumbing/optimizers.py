"""Following a gradient: the actor and the critic each have an optimiser of their own."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from ..config import OPTIMIZERS, Config
from ..policy import Policy
from .validation import require_one_of

# torch's defaults, which its functions need spelled out.
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "amsgrad": False, "maximize": False}
_RMSPROP: dict[str, Any] = {"alpha": 0.99, "momentum": 0, "centered": False}


class Optimizer:
    """One network's optimiser, with its own learning rate and its own limit on the gradient.

    It gives the results of `clip_grad_norm_` and the classes of `torch.optim`, and calls the
    functions behind them. On networks this small, their wrappers take longer than the arithmetic.
    """

    def __init__(
        self, weights: Sequence[Tensor], kind: str, rate: float, max_norm: float | None, eps: float
    ) -> None:
        require_one_of("kind", kind, OPTIMIZERS)
        self.kind, self.rate, self.max_norm, self.eps = kind, rate, max_norm or math.inf, eps
        # For each weight: running means of its gradient and of the square, and a count of steps.
        self._state = [
            (w, torch.zeros_like(w), torch.zeros_like(w), torch.zeros(())) for w in weights
        ]

    @torch.no_grad()
    def step(self, rate_scale: float = 1.0) -> float:
        """Clip the gradient, follow it and clear it. Returns its length before clipping."""
        used = [(w.grad, w, *rest) for w, *rest in self._state if w.grad is not None]
        if not used:
            return 0.0
        grads, weights, means, squares, counts = map(list, zip(*used))
        for weight in weights:
            weight.grad = None

        norm = vector_norm(torch.stack([vector_norm(grad) for grad in grads]))
        length = norm.item()
        if not math.isfinite(length):
            return length
        if length + 1e-6 > self.max_norm:
            shrink = self.max_norm / (norm + 1e-6)
            grads = [grad * shrink for grad in grads]

        shared: dict[str, Any] = {"lr": self.rate * rate_scale, "eps": self.eps, "weight_decay": 0}
        if self.kind == "adam":
            adam(weights, grads, means, squares, [], counts, fused=True, **shared, **_ADAM)
        elif self.kind == "rmsprop":
            rmsprop(weights, grads, squares, [], [], counts, **shared, **_RMSPROP)
        else:
            for weight, grad in zip(weights, grads):
                weight.sub_(grad, alpha=shared["lr"])
        return length


def make_optimizers(policy: Policy, config: Config) -> dict[str, Optimizer]:
    """Separate optimisers for "actor" and "critic"."""
    c = config
    critic_rate = c.learning_rate if c.critic_learning_rate is None else c.critic_learning_rate
    actor, critic = policy.parameters_of("actor"), policy.parameters_of("critic")
    return {
        "actor": Optimizer(
            actor, c.optimizer, c.learning_rate, c.max_grad_norm, c.optimizer_epsilon
        ),
        "critic": Optimizer(
            critic,
            c.critic_optimizer or c.optimizer,
            critic_rate,
            c.critic_max_grad_norm or c.max_grad_norm,
            c.optimizer_epsilon,
        ),
    }
