"""What has to be done to, or known about, each layer of a wrapped environment."""

import warnings
from collections.abc import Iterable
from typing import Any

import gymnasium as gym

from ..utils.seeding import derive_seeds

RUNNING = {
    "obs_rms": "{} keeps statistics that are no part of the agent. Evaluating, watching or loading "
    "starts them afresh, so the agent then sees other numbers than it learnt on. Remove the "
    "wrapper: Config(normalize_observations=True) does its job, and is saved with the agent.",
    "return_rms": "{} rescales rewards as it goes, so the reported returns are in changing units. "
    "Remove the wrapper: Config(reward_scale=None) does its job, and reports true returns.",
}


def layers(env: Any) -> list[Any]:
    """From the outermost wrapper in to the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def seed_spaces(spaces: Iterable[Any], seed: int) -> None:
    """`reset` leaves these out. With its own seed, they would repeat the environment's draws."""
    distinct = list({id(s): s for s in spaces if isinstance(s, gym.Space)}.values())
    for space, own in zip(distinct, derive_seeds(seed, len(distinct))):
        space.seed(own)


def warn_of_running_statistics(env: Any) -> None:
    for layer in layers(env):
        for name, advice in RUNNING.items():
            if name in dir(layer) and getattr(layer, "update_running_mean", True):
                warnings.warn(advice.format(type(layer).__name__), stacklevel=2)


def has_independent_episodes(env: Any) -> bool:
    """Whether it is known that no episode depends on how many came before it."""
    return all(map(_forgets, layers(env)))


def _forgets(layer: Any) -> bool:
    if type(layer).__module__.startswith(("gymnasium.", "ppo_lite.")):
        return not RUNNING.keys() & dir(layer)
    own = getattr(layer, "metadata", {})
    if isinstance(layer, gym.Wrapper) and own is layer.env.metadata:
        return False  # that is the word of the environment inside it
    return bool(own.get("independent_episodes"))
