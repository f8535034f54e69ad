"""Keep finished runs on disk, so that an interrupted comparison can go on where it stopped."""

import warnings
from pathlib import Path
from typing import Any

import cloudpickle

from ..plumbing.files import write_atomically


def recall(path: Path) -> Any:
    """What was kept at `path`. None if there is nothing, or nothing that can be read."""
    if not path.exists():
        return None
    try:
        return cloudpickle.loads(path.read_bytes())
    except Exception as error:  # a damaged pickle can raise anything
        warnings.warn(f"{path} cannot be read ({error!r}). That run is repeated.", stacklevel=5)
        return None


def remember(path: Path, result: object) -> None:
    write_atomically(path, lambda file: cloudpickle.dump(result, file))
