"""Distributions over actions. Each is described by `params`, a tensor that a rollout can store."""

import math

import gymnasium as gym
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, Normal, kl_divergence

from .plumbing.action_spaces import Actions, Noise, draw, other_actions


class DiscreteActions(Actions):
    """One of n choices (lesson 01). The params `[..., n]` are the actor's outputs, the logits."""

    def distribution(self, params: Tensor) -> Distribution:
        return Categorical(logits=params, validate_args=False)

    def sample(self, params: Tensor, noise: Noise = draw) -> Tensor:
        # Each choice waits a random time, at a rate equal to its probability, and the first one
        # wins. `Categorical.sample` does the same, behind ten times the overhead.
        return (params.softmax(-1) / noise(params, "exponential_")).argmax(-1)

    def log_prob(self, params: Tensor, actions: Tensor) -> Tensor:
        log_probs = params - params.logsumexp(-1, keepdim=True)  # the log of the softmax
        return log_probs.gather(-1, actions.long().unsqueeze(-1)).squeeze(-1)

    def kl(self, old_params: Tensor, params: Tensor) -> Tensor:
        # Lesson 04's sum of p_old * log(p_old / p). An impossible action adds 0 to it, not NaN.
        old, new = old_params.log_softmax(-1), params.log_softmax(-1)
        return (old.exp() * (old - new).masked_fill(old.isneginf(), 0.0)).sum(-1)


class BoxActions(Actions):
    """n real numbers, each from its own Gaussian (lesson 08), in units where the bounds are ±1.

    The params `[..., 2n]` are n means from the actor, followed by n log standard deviations.
    """

    def __init__(self, space: gym.spaces.Box) -> None:
        super().__init__(space)
        self.log_std = nn.Parameter(torch.zeros(self.size))  # learned; the same in every state

    def forward(self, outputs: Tensor) -> Tensor:
        return torch.cat([outputs, self.log_std.expand_as(outputs)], dim=-1)

    def distribution(self, params: Tensor) -> Distribution:
        mean, log_std = params.chunk(2, dim=-1)
        normal = Normal(mean, log_std.exp(), validate_args=False)
        return Independent(normal, 1, validate_args=False)  # sums log-probabilities over the n

    def sample(self, params: Tensor, noise: Noise = draw) -> Tensor:
        mean, log_std = params.chunk(2, dim=-1)
        return mean + log_std.exp() * noise(mean, "normal_")

    def log_prob(self, params: Tensor, actions: Tensor) -> Tensor:
        mean, log_std = params.chunk(2, dim=-1)
        std = log_std.exp()
        each = -((actions - mean) ** 2) / (2 * std**2) - std.log() - 0.5 * math.log(2 * math.pi)
        return each.sum(-1)  # independent densities multiply, so their logarithms add

    def kl(self, old_params: Tensor, params: Tensor) -> Tensor:
        return kl_divergence(self.distribution(old_params), self.distribution(params))


def actions_for(space: gym.Space) -> Actions:
    if isinstance(space, gym.spaces.Discrete):
        return DiscreteActions(space)
    return BoxActions(space) if isinstance(space, gym.spaces.Box) else other_actions(space)
