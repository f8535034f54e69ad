"""What every kind of action has in common, and the way from a sample back into its space."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from torch import Tensor, nn
from torch.distributions import Distribution

UNBOUNDED = 1e9  # a bound this large is somebody's way of writing infinity

Noise = Callable[[Tensor, str], Tensor]


def draw(like: Tensor, kind: str) -> Tensor:
    """Random numbers in the shape of `like`, from the Tensor method `kind`, such as "normal_"."""
    return getattr(like.new_empty(like.shape), kind)()


class Actions(nn.Module):
    """The distribution over one action space. It needs `size` outputs from the actor."""

    def __init__(self, space: Any) -> None:
        super().__init__()
        self.space = space
        if isinstance(space, gym.spaces.Box):
            self.size = int(np.prod(space.shape))
            low, high = (
                bound.astype(float).clip(-UNBOUNDED, UNBOUNDED) for bound in (space.low, space.high)
            )
            bounded = (low > -UNBOUNDED) & (high < UNBOUNDED)
            self.centre = np.where(bounded, (low + high) / 2, np.clip(0, low + 1, high - 1))
            self.radius = np.where(bounded, (high - low) / 2, 1)
        else:
            self.size = int(choices(space).sum())

    def forward(self, outputs: Tensor) -> Tensor:
        """The actor's outputs `[B, size]` -> params `[B, P]`."""
        return outputs

    def distribution(self, params: Tensor) -> Distribution:
        """Params `[..., P]` -> a distribution whose `log_prob` and `entropy` are `[...]`."""
        raise NotImplementedError

    def sample(self, params: Tensor, noise: Noise = draw) -> Tensor:
        """Params `[..., P]` -> an action for each row."""
        raise NotImplementedError

    def choose(self, params: Tensor, deterministic: bool) -> Tensor:
        """Params `[..., P]` -> the likeliest action of each row, or a sampled one."""
        return self.distribution(params).mode if deterministic else self.sample(params)

    def log_prob(self, params: Tensor, actions: Tensor) -> Tensor:
        """Params `[..., P]`, and an action for each row -> `[...]`."""
        return self.distribution(params).log_prob(actions)

    def kl(self, old_params: Tensor, params: Tensor) -> Tensor:
        """KL(old || new): `[..., P]` twice -> `[...]`."""
        raise NotImplementedError

    def to_env(self, actions: Tensor) -> np.ndarray:
        """Samples `[N, ...]` -> members of the space `[N, *shape]`.

        Only the environment sees a clipped action. The rollout keeps the sample itself, because
        that is what the stored log-probability belongs to.
        """
        space = self.space
        shaped = actions.numpy().reshape(-1, *space.shape)
        if not isinstance(space, gym.spaces.Box):
            return (shaped + getattr(space, "start", 0)).astype(space.dtype)
        shaped = self.centre + self.radius * shaped
        if space.dtype is not None and space.dtype.kind != "f":
            shaped = shaped.round()
        return shaped.clip(space.low, space.high).astype(space.dtype)


def choices(space: Any) -> np.ndarray:
    """How many options each of a discrete space's k choices has, `[k]`."""
    if isinstance(space, gym.spaces.MultiBinary):
        return np.full(space.shape, 2).ravel()
    return np.ravel(space.n if isinstance(space, gym.spaces.Discrete) else space.nvec)


def other_actions(space: gym.Space) -> Actions:
    """For a space that is neither Discrete nor a Box."""
    from ..extensions.multi_actions import MultiActions  # it builds on this module

    if isinstance(space, gym.spaces.MultiDiscrete | gym.spaces.MultiBinary):
        return MultiActions(space)
    raise ValueError(
        f"The action space must be Gymnasium's Discrete, MultiDiscrete, MultiBinary or Box, not "
        f"{space!r}. A gym.ActionWrapper can translate from one of those."
    )
