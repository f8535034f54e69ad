"""What a comparison returns: runs over seeds, summarised with their uncertainty."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..bookkeeping.run import Run
from ..utils.wording import counted

FEWEST_SEEDS = 6  # with fewer, even the worst and the best miss the median more than 5% of the time
RESAMPLES = 2000


class Estimate(NamedTuple):
    """An interquartile mean, and the ends of its 95% confidence interval."""

    iqm: Any
    low: Any
    high: Any

    def beats(self, other: "Estimate") -> bool:
        """Whether this interval lies wholly above the `other`."""
        return bool(np.all(self.low > other.high))


def iqm(samples: ArrayLike) -> Estimate:
    """The mean of `samples` `[seeds, ...]` over seeds, without their best and worst quarter.

    The interval comes from redrawing the seeds with replacement. Below six seeds it is NaN.
    In curves `[seeds, I]`, NaN means not measured. A point needs at least half of the seeds.
    """
    samples = np.asarray(samples, dtype=float)
    if samples.ndim == 1 and np.isnan(samples).any():
        return Estimate(np.nan, np.nan, np.nan)
    centre = iqm_where_measured(samples)
    columns = np.sort(samples.reshape(len(samples), -1), axis=0).T
    ends = np.array([_interval(column[~np.isnan(column)]) for column in columns]).reshape(-1, 2)
    low, high = (np.where(np.isnan(centre), np.nan, end.reshape(centre.shape)) for end in ends.T)
    return Estimate(centre[()], low[()], high[()])


def _interval(ordered: np.ndarray) -> np.ndarray:
    """A percentile bootstrap interval for sorted samples `[n]`, expanded for small n."""
    if len(ordered) < FEWEST_SEEDS:
        return np.full(2, np.nan)
    middles, tail = _middle_ranks(len(ordered)), bootstrap_tail(len(ordered))
    return np.quantile(ordered[middles].mean(1), [tail, 1 - tail], method="nearest")


@cache
def _middle_ranks(n: int) -> np.ndarray:
    """For each resample of n sorted samples, the ranks of those in its middle half."""
    ranks = np.sort(np.random.default_rng(0).integers(n, size=(RESAMPLES, n)), axis=1)
    return ranks[:, n // 4 : n - n // 4]


def bootstrap_tail(n: int) -> float:
    """The share of resamples to leave out on each side, for a 95% interval from n samples.

    Tails of 2.5% cover too seldom, because a few samples understate their spread, and that spread
    is itself uncertain. So the tails shrink by as much as Student's t widens a normal interval.
    """
    from scipy import special  # slow to import, and the worker processes never need it

    return special.ndtr(np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, 0.025))


def iqm_where_measured(samples: np.ndarray, axis: int = 0) -> np.ndarray:
    """The interquartile mean along `axis` of what is not NaN. It is NaN where most are."""
    ordered = np.moveaxis(np.sort(samples, axis), axis, -1)  # NaN sorts last
    count, rank = (~np.isnan(ordered)).sum(-1, keepdims=True), np.arange(ordered.shape[-1])
    middle = (count // 4 <= rank) & (rank < count - count // 4)
    mean = np.where(middle, ordered, 0).sum(-1) / middle.sum(-1).clip(1)
    return np.where(2 * count[..., 0] >= len(rank), mean, np.nan)


class Measurements(np.ndarray):
    """An array in which NaN stands for "not measured", so that its mean skips those entries."""

    def mean(self, *arguments: Any, **keywords: Any) -> Any:
        return np.nanmean(np.asarray(self), *arguments, **keywords)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Every run of every arm. It displays as a table; `course.plots.comparison` draws it."""

    runs: dict[str, list[Run]]
    scores: dict[str, np.ndarray]
    """For each run, the final policy's mean return over fresh episodes, with sampled actions."""
    seeds: list[int]
    """The seed of each run, the same in every arm. Unless it was stacked, `train` repeats it."""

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

        Runs differ a little in where their iterations end, so their values are interpolated. An
        iteration in which no episode ended has no return. Between two returns it is bridged, but
        before a run's first and after its last the value is NaN, since nothing was measured.
        `iqm`, and the values' own `mean`, skip those.
        """
        histories = [run.history for run in self.runs[name]]
        steps = min((history["steps"] for history in histories), key=lambda steps: steps[-1])
        values = np.full((len(histories), len(steps)), np.nan)
        for row, history in zip(values, histories):
            own, known = history["steps"], np.flatnonzero(~np.isnan(history[key]))
            if len(known):
                nearest = np.interp(steps, own, np.arange(len(own))).round()
                inside = (known[0] <= nearest) & (nearest <= known[-1])
                row[inside] = np.interp(steps[inside], own[known], history[key][known])
        return steps, values.view(Measurements)

    def table(self) -> str:
        """The summary as text, a row for each arm."""
        width = max(len(str(name)) for name in self.scores)
        lines = [
            f"Final return: interquartile mean (IQM) of {counted(len(self.seeds), 'seed')}",
            f"{'':{width}}  {'IQM':>8}  {'95% interval':>20}  {'worst':>8}  {'best':>8}",
        ]
        too_few = f"needs {FEWEST_SEEDS} seeds"
        for name, (centre, low, high) in self.summary().items():
            scores = self.scores[name]
            interval = f"{low:.4g} to {high:.4g}" if len(scores) >= FEWEST_SEEDS else too_few
            lines.append(
                f"{name!s:{width}}  {centre:8.4g}  {interval:>20}  "
                f"{scores.min():8.4g}  {scores.max():8.4g}"
            )
        return "\n".join(lines)

    __repr__ = table
