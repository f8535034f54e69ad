"""What a comparison returns: runs over seeds, summarised with their uncertainty."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..plumbing.run import Run


class Estimate(NamedTuple):
    """An interquartile mean, and the ends of its 95% bootstrap interval."""

    iqm: Any
    low: Any
    high: Any


def iqm(samples: ArrayLike) -> Estimate:
    """The mean of `samples` `[seeds, ...]` over seeds, without their best and worst quarter.

    The interval comes from redrawing the seeds with replacement. With one seed there is none (NaN).
    """
    from scipy import stats  # slow to import, and the worker processes never need it

    samples = np.asarray(samples, dtype=float)
    middle = partial(stats.trim_mean, proportiontocut=0.25)
    centre = middle(samples)
    if len(samples) < 2:
        return Estimate(centre, centre * np.nan, centre * np.nan)
    result = stats.bootstrap((samples,), middle, n_resamples=2000, method="percentile", rng=0)
    return Estimate(centre, *result.confidence_interval)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Every run of every arm. It displays as a table; `course.plots.comparison` draws it."""

    runs: dict[str, list[Run]]
    scores: dict[str, np.ndarray]
    """For each run, the final policy's mean return over fresh episodes, with sampled actions."""
    seeds: list[int]
    """The seed of each run, the same in every arm. Pass one to `train` to repeat that run."""

    def __or__(self, other: "Comparison") -> "Comparison":
        """The arms of two comparisons side by side, without training any of them again."""
        if self.seeds != other.seeds or self.runs.keys() & other.runs.keys():
            raise ValueError("To be joined, comparisons need the same seeds and different names.")
        return Comparison(self.runs | other.runs, self.scores | other.scores, self.seeds)

    def summary(self) -> dict[str, Estimate]:
        """The IQM of each arm's scores, with its interval."""
        return {name: iqm(scores) for name, scores in self.scores.items()}

    def curves(self, name: str, key: str = "episode_return") -> tuple[np.ndarray, np.ndarray]:
        """The entry `key` of arm `name`'s histories: shared steps `[I]`, and values `[seeds, I]`.

        Runs differ a little in where their iterations end, and an iteration in which no episode
        ended has no return, so the values are interpolated.
        """
        histories = [run.history for run in self.runs[name]]
        steps = min((history["steps"] for history in histories), key=lambda steps: steps[-1])
        values = np.full((len(histories), len(steps)), np.nan)
        for row, history in zip(values, histories):
            known = ~np.isnan(history[key])
            if known.any():
                row[:] = np.interp(steps, history["steps"][known], history[key][known])
        return steps, values

    def table(self) -> str:
        """The summary as text, a row for each arm."""
        width = max(len(str(name)) for name in self.scores)
        lines = [
            f"Final return: interquartile mean (IQM) of {len(self.seeds)} seeds",
            f"{'':{width}}  {'IQM':>8}  {'95% interval':>20}  {'worst':>8}  {'best':>8}",
        ]
        for name, (centre, low, high) in self.summary().items():
            interval, scores = f"{low:.4g} to {high:.4g}", self.scores[name]
            lines.append(
                f"{name!s:{width}}  {centre:8.4g}  {interval:>20}  "
                f"{scores.min():8.4g}  {scores.max():8.4g}"
            )
        return "\n".join(lines)

    __repr__ = table
