"""The file of a saved agent: a NumPy archive of weights and a JSON header. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..utils.files import PathLike, write_atomically

FORMAT, VERSION = "ppo-lite agent", 1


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
