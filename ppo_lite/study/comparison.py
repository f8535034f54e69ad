"""Repeat runs over seeds, on all cores."""

import math
from collections.abc import Mapping
from functools import partial

import joblib
import numpy as np

from ..advantages import gae
from ..bookkeeping.arguments import check_arguments
from ..bookkeeping.progress import make_progress
from ..config import Config
from ..envs import EnvSource
from ..objectives import Objective
from ..utils.seeding import derive_seeds
from ..utils.validation import require_integer, require_one_of
from .arms import Arm, Experiment, Trainer
from .live_rows import live_rows
from .stack.training import check_stackable, most_in_a_stack
from .summary import Comparison
from .workers import in_parallel, locate, one_line_interrupt


def compare(
    env: EnvSource,
    arms: Mapping[str, Objective | Arm | tuple[Objective, Config]],
    config: Config = Config(),
    seeds: int = 8,
    seed: int = 0,
    *,
    episodes: int = 20,
    max_steps: int | None = None,
    n_jobs: int = -1,
    progress_bar: bool = True,
    stacked: bool = False,
) -> Comparison:
    """Train every arm on `env`, with the same seeds, on all cores.

    arms: by name, an objective, a pair `(objective, config)` or an `Arm`.
    config: the settings of each arm that has none of its own.
    seeds, seed: how many runs each arm gets, and the one seed from which all of theirs derive.
    episodes, max_steps: each run is scored on this many fresh episodes, as in `evaluate`.
    n_jobs: the number of processes; -1 is one per core.
    progress_bar: whether to show how it is going. In a notebook, the curves grow live.
    stacked: train an arm's seeds together, which is several times faster. Each run is still its
        own, but `train` does not repeat it exactly. It needs the default networks, and one agent.
    """
    _require_named(arms)
    require_one_of("stacked", stacked, (True, False))
    filled = {}
    for name, arm in arms.items():
        if not isinstance(arm, Arm):
            arm = Arm(*arm) if isinstance(arm, tuple) else Arm(arm)
        arm = filled[name] = Arm(arm.objective, arm.config or config, **arm.options)
        try:
            advantage_fn, callback = arm.options.get("advantage_fn"), arm.options.get("callback")
            check_arguments(arm.objective, arm.config, advantage_fn or gae, callback)
            if stacked:
                check_stackable(arm.config, arm.options)
        except (TypeError, ValueError) as error:
            locate(error, f"This was in the arm {name!r}.")
            raise
    experiment = Experiment(env, episodes, max_steps, stacked)
    return _study(experiment, filled, seeds, seed, n_jobs, progress_bar)


def compare_trainers(
    env: EnvSource,
    trainers: Mapping[str, Trainer],
    seeds: int = 8,
    seed: int = 0,
    *,
    episodes: int = 20,
    max_steps: int | None = None,
    n_jobs: int = -1,
    progress_bar: bool = True,
) -> Comparison:
    """Like `compare`, for loops of your own: each of the `trainers` takes a seed and returns a Run.

    `env` is where the runs are scored. `seeds`, `seed`, `episodes`, `max_steps`, `n_jobs` and
    `progress_bar` mean what they do in `compare`.
    """
    _require_named(trainers)
    return _study(Experiment(env, episodes, max_steps), trainers, seeds, seed, n_jobs, progress_bar)


def _study(
    experiment: Experiment, arms: Mapping[str, Arm | Trainer], seeds: int, seed: int, n_jobs: int,
    progress_bar: bool,
) -> Comparison:  # fmt: skip
    require_integer("seeds", seeds)
    require_integer("episodes", experiment.episodes)
    if experiment.max_steps is not None:
        require_integer("max_steps", experiment.max_steps)
    run_seeds, runs, scores = derive_seeds(seed, seeds), {}, {}
    groups = _groups(arms, run_seeds, experiment.stacked, joblib.effective_n_jobs(n_jobs))
    with (
        one_line_interrupt(),
        make_progress(seeds * len(arms), "run", progress_bar) as progress,
        live_rows(progress, list(arms)) as senders,
    ):
        progress.expect(arms)
        jobs = {
            (name, group): partial(experiment.run, name, arms[name], group, senders[name])
            for name, group in groups
        }
        for (name, group), results in in_parallel(jobs, n_jobs):
            for each, (run, score) in zip(group, results):
                runs[name, each], scores[name, each] = run, score
                progress.add_run(name, each, run.history)
    return Comparison(
        {name: [runs[name, each] for each in run_seeds] for name in arms},
        {name: np.array([scores[name, each] for each in run_seeds]) for name in arms},
        run_seeds,
    )


def _groups(
    arms: Mapping[str, Arm | Trainer], seeds: list[int], stacked: bool, workers: int
) -> list[tuple[str, tuple[int, ...]]]:
    """The seeds that train together: as many as can, while every worker still gets some.

    The arms take turns, so that all their curves appear early.
    """
    groups = []
    for name, arm in arms.items():
        most = most_in_a_stack(arm.config) if stacked and isinstance(arm, Arm) else 1
        count = min(len(seeds), math.ceil(max(len(seeds) / most, workers / len(arms))))
        groups += [(turn, name, tuple(seeds[turn::count])) for turn in range(count)]
    return [(name, group) for _, name, group in sorted(groups, key=lambda group: group[0])]


def _require_named(arms: object) -> None:
    if not isinstance(arms, Mapping) or not arms:
        raise ValueError(f"Name the arms in a dictionary: {{'clip': ppo.Clip()}}. Got {arms!r}.")
