"""Bring the rows of runs that are still going from the workers to whoever draws them."""

import json
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..bookkeeping.progress import Progress


@dataclass(frozen=True)
class Sender:
    """Appends an arm's rows to a file for each process. Without a `folder` it does nothing."""

    folder: str | None
    arm: int

    def __call__(self, seed: int, row: Mapping[str, float]) -> None:
        if self.folder is None:
            return
        # A worker on another machine has no such folder. Its runs show up as they finish.
        with suppress(OSError), Path(self.folder, str(os.getpid())).open("ab") as file:
            file.write(f"{json.dumps([self.arm, seed, row], default=float)}\n".encode())


@contextmanager
def live_rows(progress: Progress, arms: Sequence[Hashable]) -> Iterator[dict[Hashable, Sender]]:
    """A sender for each arm. While the block runs, a thread hands their rows to `progress`."""
    if not progress.wants_rows:
        yield {arm: Sender(None, number) for number, arm in enumerate(arms)}
        return
    over, read = threading.Event(), Counter[Path]()

    def listen() -> None:
        while not over.wait(0.1):
            for path in Path(folder).iterdir():
                with path.open("rb") as file:
                    file.seek(read[path])
                    # Read once. Iterating could return the two halves of a row as two lines.
                    lines = file.read().splitlines(keepends=True)
                lines = [line for line in lines if line.endswith(b"\n")]
                read[path] += sum(map(len, lines))
                for number, seed, row in map(json.loads, lines):
                    progress.add_row(arms[number], seed, row)
            progress.reach(progress.done)

    with tempfile.TemporaryDirectory(prefix="ppo-lite-", ignore_cleanup_errors=True) as folder:
        thread = threading.Thread(target=listen, daemon=True)
        thread.start()
        try:
            yield {arm: Sender(folder, number) for number, arm in enumerate(arms)}
        finally:
            over.set()
            thread.join()
