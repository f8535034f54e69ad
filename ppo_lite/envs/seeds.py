"""Seed an environment, and notice one that rewinds its own random numbers at every reset."""

import pickle
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from ..utils.seeding import GLOBAL_GENERATORS, derive_seeds
from .wrappers import layers

SAME_EPISODE = (
    "reset() sets {} to the same seed every time, so one episode would be played over and over. "
    "Seed only when reset() is given a seed, as super().reset(seed=seed) does. If you want a fixed "
    "level, draw it once, in __init__."
)


def seed_spaces(spaces: Iterable[Any], seed: int) -> None:
    """`reset` leaves these out. With its own seed, they would repeat the environment's draws."""
    distinct = list({id(s): s for s in spaces if isinstance(s, gym.Space)}.values())
    for space, own in zip(distinct, derive_seeds(seed, len(distinct))):
        space.seed(own)


def seed_env(env: Any, seed: int) -> None:
    """Seed its spaces, and its `np_random` in case `reset` does not. Another kind stays its own."""
    inner = getattr(env, "unwrapped", env)
    if isinstance(getattr(inner, "np_random", None), np.random.Generator | None):
        with suppress(AttributeError):  # it may be a property that cannot be set
            inner.np_random = np.random.default_rng(seed)
    kinds = "observation_space", "action_space"
    seed_spaces([getattr(layer, kind, None) for layer in layers(env) for kind in kinds], seed)


class RewindCheck:
    """Made right after an environment's first reset, to watch its second."""

    def __init__(self, env: Any) -> None:
        self.inner = getattr(env, "unwrapped", env)
        self.first = self._states()

    @contextmanager
    def rewound(self) -> Iterator[list[str]]:
        """Lists the generators that the block puts back to where the first reset left them."""
        generators, names = self._generators(), list[str]()
        for each in generators.values():
            if isinstance(each, np.random.RandomState | random.Random):
                each.random()  # these are reseeded in place, which shows only once they have moved
        before = self._states()
        yield names
        now = self._generators()
        for name, state in self._states().items():
            touched = now.get(name) is not generators.get(name) or state != before.get(name)
            if touched and state == self.first.get(name):
                names.append(name)

    def _generators(self) -> dict[str, Any]:
        kinds = np.random.Generator | np.random.RandomState | random.Random
        own = getattr(self.inner, "__dict__", {}).items()
        found = {f"self.{name.lstrip('_')}": g for name, g in own if isinstance(g, kinds)}
        return found | GLOBAL_GENERATORS

    def _states(self) -> dict[str, bytes]:
        states = {"torch's generator": torch.get_rng_state().numpy().tobytes()}
        for name, each in self._generators().items():
            with suppress(NotImplementedError):  # the system's generator has no state
                states[name] = pickle.dumps(each)
        return states
