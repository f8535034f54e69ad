"""The file of a saved agent: a NumPy archive of weights and a JSON header. Nothing is pickled."""

import inspect
import json
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from .utils.files import PathLike, write_atomically

FORMAT, VERSION = "ppo-lite agent", 1
DISCRETE_HAS_DTYPE = "dtype" in inspect.signature(spaces.Discrete).parameters  # Gymnasium 1.2.2


def write_agent(path: PathLike, header: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
    """Replace an earlier agent, but no other kind of file."""
    path = Path(path).expanduser()
    if path.exists() and (path.is_dir() or path.stat().st_size > 0):
        try:
            read_agent(path)
        except (ValueError, OSError) as error:
            raise FileExistsError(f"Not overwriting: {error} Choose another name.") from None
    text = json.dumps({"format": FORMAT, "version": VERSION} | header, default=np.generic.item)
    arrays: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8)}
    arrays |= {f"weights/{name}": array for name, array in weights.items()}
    write_atomically(path, lambda file: np.savez_compressed(file, **arrays))


def read_agent(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))  # reading verifies the checksums
            header = json.loads(arrays.pop("header").tobytes())
            ours, version = header["format"] == FORMAT, int(header["version"])
        except Exception:  # zipfile, zlib, NumPy and json each have their own ways to fail
            ours = False
    if not ours:
        raise ValueError(f"{path} is not a saved ppo-lite agent, or it is damaged.")
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this ppo-lite reads up to {VERSION}. "
            "Update ppo-lite to load it."
        )
    return header, {name.removeprefix("weights/"): array for name, array in arrays.items()}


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
