"""What training returns."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..agent import Agent
from ..utils.files import PathLike, as_text, write_atomically


@dataclass(frozen=True, repr=False)
class Run:
    """A trained agent, and for each diagnostic an array with one value per iteration."""

    agent: Agent
    history: dict[str, np.ndarray]
    interrupted: bool = False

    @classmethod
    def from_rows(
        cls, agent: Agent, rows: Sequence[Mapping[str, float]], interrupted: bool = False
    ) -> "Run":
        """A run of `agent`, perhaps `interrupted`, from `rows`: a dictionary for each iteration."""
        names = rows[0] if rows else ()
        return cls(agent, {n: np.array([row[n] for row in rows]) for n in names}, interrupted)

    def to_csv(self, path: PathLike) -> None:
        """Write the history to `path`, a row per iteration, with NaN as an empty cell.

        An earlier export with the same columns is replaced, but no other file.
        """
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(map(as_text, self.history))
        path, header = Path(path).expanduser(), text.getvalue().encode("utf-8")
        if path.exists() and path.stat().st_size and not path.read_bytes().startswith(header):
            raise FileExistsError(f"Not overwriting {path}: it is no such export. Rename one.")
        for row in zip(*self.history.values()):
            writer.writerow("" if np.isnan(value) else value for value in row)
        write_atomically(path, lambda file: file.write(text.getvalue().encode("utf-8")))

    def __repr__(self) -> str:
        return f"<Run with an agent and a history of {', '.join(self.history) or 'nothing'}>"
