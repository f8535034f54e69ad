"""Distributions over actions. Each is described by `params`, a tensor that a rollout can store."""

import math

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, Normal, kl_divergence

from .envs.actions import ActionScaler


class Actions(nn.Module):
    """The distribution over one action `space`. It needs `size` outputs from the actor."""

    def __init__(self, space: gym.Space, size: int) -> None:
        super().__init__()
        self.space, self.size, self.to_env = space, size, ActionScaler(space)

    def forward(self, outputs: Tensor) -> Tensor:
        """The actor's outputs `[B, size]` -> params `[B, P]`."""
        return outputs

    def distribution(self, params: Tensor) -> Distribution:
        """Params `[..., P]` -> a distribution whose `log_prob` and `entropy` are `[...]`."""
        raise NotImplementedError

    def sample(self, params: Tensor) -> Tensor:
        """Params `[..., P]` -> an action for each row."""
        return self.distribution(params).sample()

    def choose(self, params: Tensor, deterministic: bool) -> Tensor:
        """Params `[..., P]` -> the likeliest action of each row, or a sampled one."""
        return self.distribution(params).mode if deterministic else self.sample(params)

    def log_prob(self, params: Tensor, actions: Tensor) -> Tensor:
        """Params `[..., P]`, and an action for each row -> `[...]`."""
        return self.distribution(params).log_prob(actions)

    def kl(self, old_params: Tensor, params: Tensor) -> Tensor:
        """KL(old || new): `[..., P]` twice -> `[...]`."""
        return kl_divergence(self.distribution(old_params), self.distribution(params))


class DiscreteActions(Actions):
    """One of n choices (lesson 01). The params `[..., n]` are the actor's outputs, the logits."""

    def distribution(self, params: Tensor) -> Distribution:
        return Categorical(logits=params, validate_args=False)

    def sample(self, params: Tensor) -> Tensor:
        probs = params.softmax(-1).reshape(-1, self.size)
        try:
            return torch.multinomial(probs, 1).view(params.shape[:-1])  # as Categorical does
        except RuntimeError:
            cause = "The actor's logits are NaN or infinite, or they rule out every action."
            raise FloatingPointError(cause) from None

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
        super().__init__(space, math.prod(space.shape))
        self.log_std = nn.Parameter(torch.zeros(self.size))  # learned; the same in every state

    def forward(self, outputs: Tensor) -> Tensor:
        return torch.cat([outputs, self.log_std.expand_as(outputs)], dim=-1)

    def distribution(self, params: Tensor) -> Distribution:
        mean, log_std = params.chunk(2, dim=-1)
        normal = Normal(mean, log_std.exp(), validate_args=False)
        return Independent(normal, 1, validate_args=False)  # sums log-probabilities over the n

    def sample(self, params: Tensor) -> Tensor:
        mean, log_std = params.chunk(2, dim=-1)
        return mean + log_std.exp() * torch.randn(mean.shape)

    def log_prob(self, params: Tensor, actions: Tensor) -> Tensor:
        mean, log_std = params.chunk(2, dim=-1)
        std = log_std.exp()
        each = -((actions - mean) ** 2) / (2 * std**2) - std.log() - 0.5 * math.log(2 * math.pi)
        return each.sum(-1)  # independent densities multiply, so their logarithms add


class MultiActions(Actions):
    """k independent choices, of so many `options` each. The params are k padded rows of logits."""

    def __init__(self, space: gym.Space, options: list[int]) -> None:
        super().__init__(space, sum(options))
        self.real = torch.arange(max(options)) < torch.tensor(options)[:, None]  # not padding
        self.each = DiscreteActions(gym.spaces.Discrete(max(options)), max(options))

    def forward(self, outputs: Tensor) -> Tensor:
        padding = outputs.new_full((*outputs.shape[:-1], self.real.numel()), -1e9)
        return padding.masked_scatter(self.real.flatten(), outputs)

    def logits(self, params: Tensor) -> Tensor:
        """`[..., P]` -> `[..., k, most options]`."""
        return params.unflatten(-1, self.real.shape)

    def distribution(self, params: Tensor) -> Distribution:
        return Independent(self.each.distribution(self.logits(params)), 1, validate_args=False)

    def sample(self, params: Tensor) -> Tensor:
        return self.each.sample(self.logits(params))

    def kl(self, old_params: Tensor, params: Tensor) -> Tensor:
        return self.each.kl(self.logits(old_params), self.logits(params)).sum(-1)


def actions_for(space: gym.Space) -> Actions:
    if isinstance(space, gym.spaces.Box):
        return BoxActions(space)
    if isinstance(space, gym.spaces.MultiDiscrete):
        return MultiActions(space, space.nvec.ravel().tolist())
    if isinstance(space, gym.spaces.MultiBinary):
        return MultiActions(space, [2] * int(np.prod(space.shape)))
    return DiscreteActions(space, int(getattr(space, "n", 0)))  # `ActionScaler` refuses the rest
