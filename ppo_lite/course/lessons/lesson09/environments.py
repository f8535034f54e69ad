"""The clinic's two environments: a patient, and a sound one to write a test for."""

from typing import Any

import gymnasium as gym
import numpy as np

from ...worlds.worlds import cliff_env


class PatientG(gym.Wrapper):
    def __init__(self, bonus: float = 4.0) -> None:
        super().__init__(cliff_env())
        self.bonus = bonus

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        # The goat is slow to find the rich grass, so encourage it to go seaward.
        encouragement = self.bonus if action == 2 and not terminated else 0.0
        return obs, float(reward) + encouragement, terminated, truncated, info


class Pasture(gym.Env):
    """A goat walks along a line towards clover. It observes both positions, `[goat, clover]`.

    stride: how far a step takes it. Action 0 goes left, and action 1 right.
    time_limit: the step at which an episode is truncated.
    """

    def __init__(self, stride: float = 0.05, time_limit: int = 50) -> None:
        self.stride, self.time_limit = stride, time_limit
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        # Never close to a whole number of strides, so that rounding cannot decide an arrival.
        strides = self.np_random.integers(30, 40) + self.np_random.uniform(0.1, 0.9)
        self.clover = float(self.np_random.choice([-1, 1]) * strides * self.stride)
        self.goat, self.steps = 0.0, 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        before = abs(self.clover - self.goat)
        self.goat += self.stride if action == 1 else -self.stride
        self.steps += 1
        after = abs(self.clover - self.goat)
        terminated, truncated = after < self.stride, self.steps >= self.time_limit
        return self._observe(), before - after, terminated, truncated, {}

    def _observe(self) -> np.ndarray:
        return np.array([self.goat, self.clover], np.float32)
