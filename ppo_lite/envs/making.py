"""From what a user passes as `env` to N environments."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium as gym

from .arrays import ArrayEnvs
from .backend import Backend
from .classic_control import rules_of
from .serial import SerialEnvs
from .teams import TeamEnvs, is_team

EnvSource = str | Callable[[], Any]
"""A Gymnasium id, or a callable that makes one Gymnasium or PettingZoo parallel environment."""


def make_backend(env: EnvSource, num_envs: int, with_state: bool, opened: ExitStack) -> Backend:
    """All that it opens is left to `opened` to close."""
    if rules := rules_of(env):
        return ArrayEnvs(rules, num_envs)
    copies = []
    for _ in range(num_envs):
        copies.append(make_env(env))
        opened.callback(close, copies[-1])
    backend = side_by_side(copies, with_state)
    if len({id(getattr(copy, "unwrapped", copy)) for copy in copies}) < num_envs:
        raise ValueError("env returned the same environment twice. Make a new one in each call.")
    return backend


def side_by_side(copies: Sequence[Any], with_state: bool = False) -> SerialEnvs | TeamEnvs:
    return TeamEnvs(copies, with_state) if is_team(copies[0]) else SerialEnvs(copies)


def make_env(env: EnvSource, **options: Any) -> Any:
    """One new environment. `options` go to `gym.make`, if `env` is an id."""
    if isinstance(env, str):
        try:
            return gym.make(env, disable_env_checker=True, **options)  # `SerialEnvs` checks
        except gym.error.UnregisteredEnv as error:
            remedy = "For an environment of your own, pass its class, or register it first."
            raise ValueError(f"Unknown environment id {env!r}. {error} {remedy}") from None
    if not callable(env):
        raise TypeError(
            "env must be a Gymnasium id, a class, or a function that makes a new environment, "
            f"such as lambda: gym.make('CartPole-v1'). Got {env!r}."
        )
    return env()


def close(env: Any) -> None:
    """An environment need not have a `close` method."""
    if hasattr(env, "close"):
        env.close()
