"""Environments whose rules are written on arrays, so that one NumPy call steps all of them."""

from collections.abc import Sequence
from typing import Protocol

import gymnasium as gym
import numpy as np

from .backend import Backend


class Rules(Protocol):
    """An environment's rules, for states `[N, K]`. They draw what the plain environment draws."""

    observation_space: gym.Space
    action_space: gym.Space
    time_limit: float

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """One first state, `[K]`."""

    def advance(
        self, states: np.ndarray, actions: np.ndarray, rngs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """-> next states, rewards `[N]` and terminated `[N]`. Each row has one of the `rngs`."""

    def observe(self, states: np.ndarray) -> np.ndarray:
        """-> flattened observations `[N, D]`."""


class ArrayEnvs(Backend):
    """It gives what `SerialEnvs` would give for the plain environment, step for step."""

    def __init__(self, rules: Rules, num_envs: int) -> None:
        self.rules, self.acting = rules, np.ones(num_envs, dtype=bool)
        self.observation_space, self.action_space = rules.observation_space, rules.action_space
        self.time_limited = rules.time_limit < np.inf

    def reset(self, seed: int) -> np.ndarray:
        return self.reset_each(range(seed, seed + len(self.acting)))

    def reset_each(self, seeds: Sequence[int]) -> np.ndarray:
        self._rngs = np.array([np.random.default_rng(seed) for seed in seeds])
        self._states = np.array([self.rules.start(rng) for rng in self._rngs])
        self._ages = np.zeros(len(seeds), int)
        return self.rules.observe(self._states)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        acting = self.acting
        self._ages = np.where(acting, self._ages + 1, 0)
        if acting.all():
            self._states, rewards, terminated = self.rules.advance(
                self._states, actions, self._rngs
            )
        else:
            rewards, terminated = np.zeros(len(acting)), np.zeros_like(acting)
            self._states[acting], rewards[acting], terminated[acting] = self.rules.advance(
                self._states[acting], actions[acting], self._rngs[acting]
            )
            self._states[~acting] = [self.rules.start(rng) for rng in self._rngs[~acting]]
        truncated = self._ages >= self.rules.time_limit
        self.acting = ~(terminated | truncated)
        return self.rules.observe(self._states), rewards, terminated, truncated
