"""Observations of any space as flat vectors of floats."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from .layout import long_axes, parts_of


def flat_size(space: gym.Space) -> int:
    for path, part in parts_of(space).items():
        try:
            fixed = isinstance(part, gym.Space) and part.is_np_flattenable
        except NotImplementedError:  # a kind of space of the environment's own
            fixed = False
        if not fixed:
            where = "".join(f"[{key!r}]" for key in path)
            raise ValueError(
                f"The observation space{where} must be a Gymnasium space of fixed size, not "
                f"{part!r}. Pad observations of varying size into a Box, or leave that part out "
                "with a wrapper such as gym.wrappers.FilterObservation."
            )
    return spaces.flatdim(space)


def flatten(space: gym.Space, obs: Any) -> np.ndarray:
    """One raw observation as a new float32 vector `[D]`. Discrete parts become one-hot."""
    try:
        return _flatten(space, obs)
    except (ValueError, TypeError, LookupError) as error:
        what = (
            f"of shape {obs.shape}" if isinstance(obs, np.ndarray) and obs.ndim > 1 else repr(obs)
        )
        raise ValueError(f"The observation {what} does not fit its space, {space}.") from error


def _flatten(space: gym.Space, obs: Any) -> np.ndarray:
    # Gymnasium's own flatten checks nothing: a -1 in Discrete(3) would silently become a 2.
    if isinstance(space, spaces.Box):
        array = np.array(obs, np.float32)
        if array.ndim > 1 and array.shape != space.shape:
            axes = long_axes(array.shape), long_axes(space.shape)
            if min(map(len, axes)) > 1 and axes[0] != axes[1]:
                raise ValueError("the axes are in another order")
        return array.reshape(space.low.size)
    if isinstance(space, spaces.Dict):
        return np.concatenate([_flatten(part, obs[key]) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return np.concatenate([_flatten(*pair) for pair in zip(space, obs, strict=True)])
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        indices = np.array(obs, float).reshape(sizes.shape) - np.ravel(space.start)
        parts = [np.arange(size) == index for size, index in zip(sizes, indices)]
        if not all(part.any() for part in parts):
            raise ValueError("out of range")
        return np.concatenate(parts, dtype=np.float32)
    return np.array(spaces.flatten(space, obs), np.float32).reshape(spaces.flatdim(space))
