"""Show how a run or a comparison is going: a bar in a terminal, live curves in a notebook."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from pkgutil import resolve_name
from typing import Any, Self

from tqdm import tqdm

# The one place where the algorithm names the course. It is loaded only inside a notebook's kernel.
IN_A_NOTEBOOK = "ppo_lite.course.display.live:Live"


class Progress:
    """Counts up to `total` of some `unit`. This base class shows nothing."""

    wants_rows = False

    def __init__(self, total: int, unit: str) -> None:
        self.total, self.unit, self.done = total, unit, 0

    def expect(self, arms: Iterable[Hashable]) -> None:
        """The names of the arms, in their order."""

    def add_run(self, arm: Hashable, seed: int, history: Mapping[str, Any]) -> None:
        """A finished run."""
        self.reach(self.done + 1)

    def add_row(self, arm: Hashable, seed: int, row: Mapping[str, float]) -> None:
        """One more row of a run's history."""

    def reach(self, done: int) -> None:
        self.done = min(done, self.total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        pass


class Bar(Progress):
    """It clears itself at the end."""

    def __enter__(self) -> Self:
        self._bar = tqdm(total=self.total, unit=self.unit, leave=False)
        return self

    def reach(self, done: int) -> None:
        super().reach(done)
        self._bar.update(self.done - self._bar.n)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._bar.close()


def make_progress(total: int, unit: str, show: bool = True) -> Progress:
    """The kind that suits where we are. A log file gets none."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if show and hasattr(shell, "kernel"):
        return resolve_name(IN_A_NOTEBOOK)(total, unit)
    watched = show and sys.stderr is not None and sys.stderr.isatty()
    return (Bar if watched else Progress)(total, unit)
