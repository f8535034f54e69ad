"""Observations as float vectors, and Gymnasium's spaces as plain data for a saved agent."""

import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from .layout import long_axes, parts_of

DISCRETE_HAS_DTYPE = "dtype" in inspect.signature(spaces.Discrete).parameters  # Gymnasium 1.2.2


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


def to_data(space: gym.Space) -> list:
    """A space as JSON can hold it: the name of its kind, and the arguments that rebuild it."""
    arguments: dict[str, Any]
    match space:
        case spaces.Box():
            kind, arguments = "Box", {"low": space.low.tolist(), "high": space.high.tolist()}
        case spaces.Discrete():
            kind, arguments = "Discrete", {"n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            kind = "MultiDiscrete"
            arguments = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.MultiBinary():
            return ["MultiBinary", {"n": np.array(space.n).tolist()}]
        case spaces.Text():
            lengths = {"min_length": space.min_length, "max_length": space.max_length}
            return ["Text", lengths | {"charset": "".join(space.character_list)}]
        case spaces.Dict():
            return ["Dict", [[key, to_data(part)] for key, part in space.items()]]
        case spaces.Tuple() | spaces.OneOf():
            kind = "Tuple" if isinstance(space, spaces.Tuple) else "OneOf"
            return [kind, [to_data(part) for part in space.spaces]]
        case _:
            raise ValueError(f"A space of type {type(space).__name__} cannot be saved.")
    return [kind, arguments | {"dtype": str(space.dtype)}]


def from_data(data: list) -> gym.Space:
    match data:
        case ["Box", {"low": low, "high": high, "dtype": dtype}]:
            return spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)
        case ["Discrete", {"n": n, "start": start}] if not DISCRETE_HAS_DTYPE:
            return spaces.Discrete(n, start=start)
        case ["Discrete" | "MultiDiscrete" | "MultiBinary" | "Text" as kind, arguments]:
            return getattr(spaces, kind)(**arguments)
        case ["Dict", parts]:  # a list of pairs keeps its order; a tuple key came back as a list
            keys: list[Any] = [tuple(key) if isinstance(key, list) else key for key, _ in parts]
            return spaces.Dict(list(zip(keys, (from_data(part) for _, part in parts))))
        case ["Tuple" | "OneOf" as kind, parts]:
            return getattr(spaces, kind)([from_data(part) for part in parts])
    raise ValueError(f"Unknown space: {data!r}")
