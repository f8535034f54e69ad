"""Gymnasium environments, stepped in turn. Departures from the API get explained.

Gymnasium's SyncVectorEnv steps them in the same way, but its bookkeeping adds about a third to
a step of Pendulum, and it neither flattens observations nor forgives loose types.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import TimeLimit

from .backend import Backend
from .layout import mean_the_same
from .observations import flat_size, flatten
from .seeds import RepeatCheck, seed_env
from .wrappers import layers, refuse_running_statistics

STEP = (
    "step() must return five values: obs, reward, terminated, truncated, info. "
    "The old gym API had four. Split its `done` into `terminated` and `truncated`."
)


def as_reward(reward: Any) -> float:
    try:
        return float(reward if isinstance(reward, float) else np.asarray(reward).item())
    except (TypeError, ValueError):
        raise ValueError(f"A reward must be a single number, not {reward!r}.") from None


class SerialEnvs(Backend):
    """N environments with one agent each."""

    def __init__(self, copies: Sequence[Any]) -> None:
        env = copies[0]
        for name in ("observation_space", "action_space", "reset", "step"):
            if not hasattr(env, name):
                raise TypeError(f"env must make an environment, but {env!r} has no {name}.")
        if isinstance(env, VectorEnv):
            raise TypeError("env must make a single environment. Config.num_envs says how many.")
        refuse_running_statistics(env)
        self.copies = copies
        self.observation_space, self.action_space = env.observation_space, env.action_space
        flat_size(self.observation_space)  # it raises for a space that cannot be flattened
        for other in copies[1:]:
            alike = mean_the_same(self.observation_space, other.observation_space)
            if not alike or other.action_space != self.action_space:
                raise ValueError("Every environment that env makes must have the same spaces.")
        self.acting = np.ones(len(copies), dtype=bool)
        self.time_limited = any(isinstance(layer, TimeLimit) for layer in layers(env))

    def reset(self, seed: int) -> np.ndarray:
        for index, env in enumerate(self.copies):
            try:
                inspect.signature(getattr(env, "unwrapped", env).reset).bind(seed=seed)
            except TypeError:
                raise TypeError("Define reset as reset(self, seed=None, options=None).") from None
            seed_env(env, seed + index)
        self._repeats = RepeatCheck(self.copies[0])
        return np.array([self._reset(env, seed + i) for i, env in enumerate(self.copies)])

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        rows = [
            self._step(env, action) if acts else (self._next_episode(env), 0.0, False, False)
            for env, action, acts in zip(self.copies, actions, self.acting.tolist())
        ]
        obs, rewards, terminated, truncated = map(np.array, zip(*rows))
        self.acting = ~(terminated | truncated)
        return obs, rewards, terminated, truncated

    def _next_episode(self, env: Any) -> np.ndarray:
        if self._repeats.done or env is not self.copies[0]:
            return self._reset(env, None)
        return self._repeats.watch(lambda: self._reset(env, None))

    def _reset(self, env: Any, seed: int | None) -> np.ndarray:
        result = env.reset(seed=seed)  # None is passed too, in case the default is some number
        if not (
            isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict | None)
        ):
            raise ValueError(f"reset() must return a pair (obs, info), not {result!r}.")
        return self._take(result[0])

    def _step(self, env: Any, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        try:
            result = env.step(action)
        except ValueError as error:
            if "expected 5, got 4" in str(error):  # a wrapper met the old API before we could
                raise ValueError(STEP) from error
            raise
        if not isinstance(result, (tuple, list)) or len(result) != 5:
            raise ValueError(STEP)
        obs, reward, terminated, truncated, _ = result
        return self._take(obs), as_reward(reward), bool(terminated), bool(truncated)

    def _take(self, obs: Any) -> np.ndarray:
        self.raw: dict = {None: obs}  # the latest by agent, as the environment gave it
        return flatten(self.observation_space, obs)
