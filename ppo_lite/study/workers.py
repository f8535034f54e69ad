"""Run jobs in other processes, one on each core."""

import copy
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import joblib
import psutil
from joblib.parallel import LokyBackend, get_active_backend

from ..bookkeeping.progress import make_progress
from ..utils.seeding import derive_seeds, seeded
from ..utils.validation import require_integer
from .jobs import OnlyHere, Surroundings
from .pickling import dumps_with_classes, loads

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")
ONE_BY_ONE = "The runs take turns in this process, because others cannot run them. {}"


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
    jobs = {each: partial(_map_one, function, each) for each in derive_seeds(seed, seeds)}
    done: dict[int, Result] = {}
    with one_line_interrupt(), make_progress(seeds, "run", progress_bar) as progress:
        for each, result in in_parallel(jobs, n_jobs):
            done[each] = result
            progress.reach(len(done))
    return [done[each] for each in jobs]


def call_seeded(function: Callable[[int], Result], seed: int) -> Result:
    with seeded(seed):
        return copy.deepcopy(function)(seed)  # a copy, so that no state passes to the next seed


def _map_one(function: Callable[[int], Result], seed: int) -> Result:
    try:
        return call_seeded(function, seed)
    except Exception as error:
        locate(error, f"This was with seed {seed}.")
        raise


def locate(error: Exception, where: str) -> None:
    """Add `where` to an error's message, or failing that to its notes."""
    if len(error.args) == 1 and str(error) == error.args[0]:
        error.args = (f"{error}\n{where}",)
    else:
        error.add_note(where)


def in_parallel(
    jobs: Mapping[Key, Callable[[], Result]], n_jobs: int
) -> Iterator[tuple[Key, Result]]:
    """Each job's key and result, as it finishes."""
    waiting, backend = dict(jobs), get_active_backend()[0]
    threads = getattr(backend, "supports_sharedmem", False)  # they would only take turns anyway
    local = isinstance(backend, LokyBackend)
    if not threads and (not local or (len(jobs) > 1 and joblib.effective_n_jobs(n_jobs) > 1)):
        try:
            for key, result in _in_workers(jobs, n_jobs, local):
                del waiting[key]
                yield key, result
        except OnlyHere as reason:
            warnings.warn(ONE_BY_ONE.format(reason), stacklevel=2)
    yield from ((key, job()) for key, job in waiting.items())


def _in_workers(
    jobs: Mapping[Key, Callable[[], Result]], n_jobs: int, local: bool
) -> Iterator[tuple[Key, Result]]:
    try:
        keys, packed = list(jobs), [dumps_with_classes(job) for job in jobs.values()]
    except Exception as error:  # whatever cannot be pickled has its own way to say so
        raise OnlyHere(f"{type(error).__name__}: {error}") from None
    run = joblib.delayed(partial(_numbered, Surroundings(local)))
    parallel = joblib.Parallel(
        n_jobs,
        batch_size=1,
        return_as="generator_unordered",
        initializer=_SERVE,
        initargs=(os.getpid(),),
    )
    results = parallel([run(number, job) for number, (job, _) in enumerate(packed)])
    try:
        for number, outcome in results:
            yield keys[number], loads(outcome, packed[number][1]).deliver()
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the jobs that it cancels
            results.close()


def _numbered(surroundings: Surroundings, number: int, job: bytes) -> tuple[int, bytes]:
    return number, surroundings.run(job)


@contextmanager
def one_line_interrupt() -> Iterator[None]:
    """An interrupt still ends the cell or the script, but without a traceback through joblib."""
    try:
        yield
    except KeyboardInterrupt:
        line = "Interrupted before all runs had finished, so there is no result."
        interrupt = KeyboardInterrupt(line)
        vars(interrupt)["_render_traceback_"] = lambda: [line]  # IPython's documented hook
        raise interrupt from None


def _make_initializer() -> Callable[[int], None]:
    # An inner function is sent to a worker as code. So it runs at once, and does not wait the
    # seconds that importing this package takes.
    def serve(parent: int) -> None:
        """Leave interrupts to the parent, and end when it does, however it ends."""

        def follow() -> None:
            try:
                process = psutil.Process(parent)
                while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.5)
            finally:
                os._exit(1)

        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=follow, daemon=True).start()

    return serve


_SERVE = _make_initializer()
