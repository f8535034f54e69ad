"""What each number of a flat observation means, so that an agent reads only what it has learnt."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def parts_of(space: gym.Space, path: tuple = ()) -> dict[tuple, Any]:
    """The innermost spaces in the order of flattening, each under the keys that lead to it."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return {path: space}
    inner: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return {p: part for key, each in inner for p, part in parts_of(each, (*path, key)).items()}


def long_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """An axis of length 1 changes nothing about the order of the numbers."""
    return tuple(length for length in shape if length != 1)


def mean_the_same(first: gym.Space, second: gym.Space) -> bool:
    """Whether they have the same parts, in any order, of the same shapes and kinds."""
    ours, theirs = parts_of(first), parts_of(second)
    return ours.keys() == theirs.keys() and all(_alike(ours[key], theirs[key]) for key in ours)


def columns_for(
    learnt: tuple[gym.Space, gym.Space], given: tuple[gym.Space, gym.Space]
) -> np.ndarray:
    """The indices `[D]` that put a flat observation in the order that an agent has `learnt`.

    Each argument is an observation space and an action space.
    """
    if not mean_the_same(learnt[0], given[0]) or learnt[1] != given[1]:
        raise ValueError(
            f"The agent's observation and action spaces are {learnt}, "
            f"but this environment's are {given}."
        )
    ours, theirs = parts_of(learnt[0]), parts_of(given[0])
    for key, part in ours.items():
        if isinstance(part, spaces.Box) and not _same_bounds(part, theirs[key]):
            raise ValueError(
                f"The agent learnt on {part}, but this environment gives {theirs[key]}. Convert "
                "its observations to the agent's units. If the units are the same already, set its "
                "observation_space to agent.policy.observation_space."
            )
    sizes = [spaces.flatdim(part) for part in theirs.values()]
    places = dict(zip(theirs, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])))
    return np.concatenate([places[key] for key in ours])


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, spaces.Box) and isinstance(second, spaces.Box):
        same_kind = (first.low.dtype.kind == "f") == (second.low.dtype.kind == "f")
        same_shape = long_axes(first.shape) == long_axes(second.shape)
        return same_shape and (same_kind or _same_bounds(first, second))
    if isinstance(first, spaces.Discrete) and isinstance(second, spaces.Discrete):
        return bool(first.n == second.n and first.start == second.start)
    if isinstance(first, spaces.Text) and isinstance(second, spaces.Text):
        return first == second and first.character_list == second.character_list
    return bool(first == second)


def _same_bounds(first: spaces.Box, second: spaces.Box) -> bool:
    pairs = (first.low, second.low), (first.high, second.high)
    return all(np.allclose(ours.ravel(), theirs.ravel()) for ours, theirs in pairs)
