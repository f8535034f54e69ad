"""Repeat runs over seeds, on all cores."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from ..config import Config
from ..objectives import Objective
from ..plumbing.envs import EnvSource
from ..plumbing.progress import make_progress
from ..plumbing.setting_up import check_arguments
from ..study.stack.training import check_stackable
from ..utils.files import PathLike
from ..utils.seeding import derive_seeds
from ..utils.validation import require_integer, require_one_of
from .fingerprint import fingerprint
from .keeping import Inputs, recall, remember
from .recipes import Recipe, Task, Trainer
from .relay import relay
from .summary import Comparison
from .workers import in_parallel, locate, one_line_interrupt


class Arm:
    """An `objective` with its own `config`, or with `options`, which are keywords for `train`."""

    def __init__(self, objective: Objective, config: Config | None = None, **options: Any) -> None:
        self.objective, self.config, self.options = objective, config, options


def compare(
    env: EnvSource,
    arms: Mapping[str, Objective | Arm | tuple[Objective, Config]],
    config: Config = Config(),
    seeds: int = 8,
    seed: int = 0,
    *,
    episodes: int = 20,
    n_jobs: int = -1,
    progress_bar: bool = True,
    keep: PathLike | None = None,
    stacked: bool = False,
) -> Comparison:
    """Train every arm on `env`, with the same seeds, on all cores.

    arms: by name, an objective, a pair `(objective, config)` or an `Arm`.
    config: the settings of each arm that has none of its own.
    seeds, seed: how many runs each arm gets, and the one seed from which all of theirs derive.
    episodes: each run is scored on this many fresh episodes.
    n_jobs: the number of processes; -1 is one per core.
    progress_bar: whether to show how it is going. In a notebook, the curves grow live.
    keep: a folder. Each finished run is stored there, and is not trained again.
    stacked: train an arm's seeds together, which is several times faster. Each run is still its
        own, but `train` does not repeat it exactly. It needs the default networks, and one agent.
    """
    _require_named(arms)
    require_one_of("stacked", stacked, (True, False))
    recipes = {}
    for name, arm in arms.items():
        if not isinstance(arm, Arm):
            arm = Arm(*arm) if isinstance(arm, tuple) else Arm(arm)
        recipe = recipes[name] = Recipe(arm.objective, arm.config or config, arm.options, stacked)
        try:
            check_arguments(recipe.objective, recipe.config, recipe.options.get("callback"))
            if stacked:
                check_stackable(recipe.config, recipe.options)
        except (TypeError, ValueError) as error:
            locate(error, f"This was in the arm {name!r}.")
            raise
    return _study(env, recipes, seeds, seed, episodes, n_jobs, progress_bar, keep)


def compare_trainers(
    env: EnvSource,
    trainers: Mapping[str, Trainer],
    seeds: int = 8,
    seed: int = 0,
    *,
    episodes: int = 20,
    n_jobs: int = -1,
    progress_bar: bool = True,
    keep: PathLike | None = None,
) -> Comparison:
    """Like `compare`, for loops of your own: each of the `trainers` takes a seed and returns a Run.

    `env` is where the runs are scored. `seeds`, `seed`, `episodes`, `n_jobs`, `progress_bar` and
    `keep` mean what they do in `compare`.
    """
    _require_named(trainers)
    return _study(env, trainers, seeds, seed, episodes, n_jobs, progress_bar, keep)


def _study(
    env: EnvSource,
    arms: Mapping[str, Recipe | Trainer],
    seeds: int,
    seed: int,
    episodes: int,
    n_jobs: int,
    progress_bar: bool,
    keep: PathLike | None,
) -> Comparison:
    require_integer("seeds", seeds)
    require_integer("episodes", episodes)
    run_seeds, task = derive_seeds(seed, seeds), Task(env, episodes)
    files: set[str] = set()
    paths = {} if keep is None else _paths_in(Path(keep).expanduser(), arms, run_seeds, task, files)
    inputs = Inputs(files)
    done = {run: result for run in paths if (result := recall(paths[run], inputs))}
    missing = {name: [each for each in run_seeds if (name, each) not in done] for name in arms}

    with (
        one_line_interrupt(),
        make_progress(seeds * len(arms), "run", progress_bar) as progress,
        relay(progress, list(arms)) as senders,
    ):
        progress.expect(arms)
        for (name, each), (run, _) in done.items():
            progress.add_run(name, each, run.history)
        jobs = {
            (name, group): partial(task.run, name, arms[name], group, senders[name])
            for name, group in _groups(arms, missing, joblib.effective_n_jobs(n_jobs))
        }
        for (name, group), results in in_parallel(jobs, n_jobs):
            for each, result in zip(group, results):
                done[name, each] = result
                if paths:  # here and not in the worker, which may be on another machine
                    remember(paths[name, each], inputs, result)
                progress.add_run(name, each, result[0].history)
    return Comparison(
        {name: [done[name, each][0] for each in run_seeds] for name in arms},
        {name: np.array([done[name, each][1] for each in run_seeds]) for name in arms},
        run_seeds,
    )


def _groups(
    arms: Mapping[str, Recipe | Trainer], missing: Mapping[str, list[int]], workers: int
) -> list[tuple[str, tuple[int, ...]]]:
    """The seeds that train together: as many as can, while every worker still gets some.

    The arms take turns, so that all their curves appear early.
    """
    waiting, groups = {name: seeds for name, seeds in missing.items() if seeds}, []
    for name, seeds in waiting.items():
        arm = arms[name]
        most = arm.most_at_once if isinstance(arm, Recipe) else 1
        count = min(len(seeds), math.ceil(max(len(seeds) / most, workers / len(waiting))))
        groups += [(turn, name, tuple(seeds[turn::count])) for turn in range(count)]
    return [(name, seeds) for _, name, seeds in sorted(groups, key=lambda group: group[0])]


def _require_named(arms: object) -> None:
    if not isinstance(arms, Mapping) or not arms:
        raise ValueError(f"Name the arms in a dictionary: {{'clip': ppo.Clip()}}. Got {arms!r}.")


def _paths_in(
    folder: Path,
    arms: Mapping[str, Recipe | Trainer],
    seeds: list[int],
    task: Task,
    files: set[str],
) -> dict[tuple[str, int], Path]:
    """The file for each arm and seed, named after all that decides its run. It fills `files`."""
    keys = {name: fingerprint((arm, task), files) for name, arm in arms.items()}
    folder.mkdir(parents=True, exist_ok=True)
    return {(name, seed): folder / f"{keys[name]}-{seed}.pickle" for name in keys for seed in seeds}
