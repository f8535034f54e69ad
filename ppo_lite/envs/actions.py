"""The way from a policy's sample to a member of the environment's action space."""

from typing import Any

import numpy as np
from gymnasium import spaces
from torch import Tensor

UNBOUNDED = 1e9  # a bound this large is somebody's way of writing infinity


class ActionScaler:
    """For a Box, it stretches -1 and 1 to the bounds, and clips. For choices, it adds any offset.

    Only the environment sees a clipped action. The rollout keeps the sample itself, because that is
    what the stored log-probability belongs to.
    """

    def __init__(self, space: Any) -> None:
        if not isinstance(
            space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
        ):
            raise ValueError(
                "The action space must be Gymnasium's Discrete, MultiDiscrete, MultiBinary or Box, "
                f"not {space!r}. A gym.ActionWrapper can translate from one of those."
            )
        self.space: Any = space
        if isinstance(space, spaces.Box):
            low, high = (
                bound.astype(float).clip(-UNBOUNDED, UNBOUNDED) for bound in (space.low, space.high)
            )
            bounded = (low > -UNBOUNDED) & (high < UNBOUNDED)
            self.centre = np.where(bounded, (low + high) / 2, np.clip(0, low + 1, high - 1))
            self.radius = np.where(bounded, (high - low) / 2, 1)

    def __call__(self, samples: Tensor) -> np.ndarray:
        """`samples` `[N, ...]` -> members of the space, `[N, *shape]`."""
        space = self.space
        actions = samples.numpy().reshape(-1, *space.shape)
        if not isinstance(space, spaces.Box):
            return (actions + getattr(space, "start", 0)).astype(space.dtype)
        actions = self.centre + self.radius * actions
        if space.low.dtype.kind != "f":
            actions = actions.round()
        return actions.clip(space.low, space.high).astype(space.dtype)
