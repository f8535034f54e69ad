"""Keep finished runs on disk, so that an interrupted comparison can go on where it stopped."""

import hashlib
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..plumbing.pickling import dumps, loads
from ..utils.files import write_atomically


class Inputs:
    """The data files that some runs name, as they are before those runs."""

    def __init__(self, names: Iterable[str]) -> None:
        self.stamps, self.digests = {name: _stamp(name) for name in names}, {}
        for name in self.stamps:
            with open(name, "rb") as file:
                self.digests[name] = hashlib.file_digest(file, "sha256").digest()

    def unchanged(self) -> dict[str, bytes]:
        """A file that the runs have written to, such as a log, is none of their inputs."""
        return {name: d for name, d in self.digests.items() if _stamp(name) == self.stamps[name]}


def recall(path: Path, inputs: Inputs) -> Any:
    """What was kept at `path`. None if there is nothing readable, or if its data has changed."""
    if not path.exists():
        return None
    try:
        digests, result = loads(path.read_bytes())
    except Exception as error:  # a damaged pickle can raise anything
        warnings.warn(f"{path} cannot be read ({error!r}). That run is repeated.", stacklevel=5)
        return None
    return result if digests.items() <= inputs.digests.items() else None


def remember(path: Path, inputs: Inputs, result: object) -> None:
    write_atomically(path, lambda file: file.write(dumps((inputs.unchanged(), result))))


def _stamp(name: str) -> tuple[int, int] | None:
    path = Path(name)
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
