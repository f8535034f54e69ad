"""What `Envs` needs from whatever really steps the environments."""

from collections.abc import Hashable, Sequence

import gymnasium as gym
import numpy as np


class Backend:
    """N environments with A agents each, as N * A rows. One in which nobody acts resets itself."""

    observation_space: gym.Space  # of one agent, before flattening
    action_space: gym.Space
    acting: np.ndarray  # [N * A]: the rows whose next action counts
    names: Sequence[Hashable] = (None,)  # of the A agents
    state_size = 0  # of a team's global state
    time_limited = False  # whether every episode is known to end

    def reset(self, seed: int) -> np.ndarray:
        """Seed environment i with `seed + i`, and return flat observations `[N * A, D]`."""
        raise NotImplementedError

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Actions `[N * A, ...]` -> flat observations, rewards, terminated and truncated."""
        raise NotImplementedError
