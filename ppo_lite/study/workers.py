"""Run jobs in other processes, one on each core."""

import copy
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import joblib

from ..plumbing.progress import make_bar
from ..plumbing.seeding import derive_seeds, seeded
from ..plumbing.validation import require_integer

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


def map_seeds(
    function: Callable[[int], Result],
    seeds: int = 8,
    seed: int = 0,
    *,
    n_jobs: int = -1,
    progress_bar: bool = True,
) -> list[Result]:
    """Call `function` once for each of `seeds` seeds, on all cores, and list what it returns.

    The seeds derive from `seed`, as in `compare`, and each call runs inside `seeded`.
    `n_jobs` is the number of processes; -1 is one per core. `progress_bar` shows how many are done.
    """
    require_integer("seeds", seeds)
    jobs = {each: partial(call_seeded, function, each) for each in derive_seeds(seed, seeds)}
    done = dict(in_parallel(jobs, n_jobs, progress_bar))
    return [done[each] for each in jobs]


def call_seeded(function: Callable[[int], Result], seed: int) -> Result:
    with seeded(seed):
        return copy.deepcopy(function)(seed)  # a copy, so that no state passes to the next seed


def in_parallel(
    jobs: Mapping[Key, Callable[[], Result]], n_jobs: int, progress_bar: bool
) -> Iterator[tuple[Key, Result]]:
    """Each job's key and result, as it finishes."""
    with make_bar(len(jobs), "run", progress_bar) as bar:
        parallel = joblib.Parallel(n_jobs, batch_size=1, return_as="generator_unordered")
        for finished in parallel([joblib.delayed(_alone)(*job) for job in jobs.items()]):
            yield finished
            bar.update()


_one_at_a_time = threading.RLock()


def _alone(key: Hashable, job: Callable[[], Any]) -> tuple[Hashable, Any]:
    """A Dask worker may have several threads, and they share the random generators."""
    with _one_at_a_time:
        return key, job()
