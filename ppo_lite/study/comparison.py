"""Repeat runs over seeds, on all cores."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from ..config import Config
from ..objectives import Objective
from ..plumbing.envs import EnvSource
from ..plumbing.files import PathLike
from ..plumbing.run import Run
from ..plumbing.seeding import derive_seeds
from ..plumbing.validation import require_integer
from ..training import train
from .evaluation import evaluate
from .fingerprint import fingerprint
from .keeping import recall, remember
from .summary import Comparison
from .workers import call_seeded, in_parallel

Trainer = Callable[[int], Run]
"""Any function from a seed to a run."""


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
) -> Comparison:
    """Train every arm on `env`, with the same seeds, on all cores.

    arms: by name, an objective, a pair `(objective, config)` or an `Arm`.
    config: the settings of each arm that has none of its own.
    seeds, seed: how many runs each arm gets, and the one seed from which all of theirs derive.
    episodes: each run is scored on this many fresh episodes.
    n_jobs: the number of processes; -1 is one per core.
    progress_bar: whether to show how far the comparison has come.
    keep: a folder. Each finished run is stored there, and is not trained again.
    """
    _require_named(arms)
    trainers = {}
    for name, arm in arms.items():
        if not isinstance(arm, Arm):
            arm = Arm(*arm) if isinstance(arm, tuple) else Arm(arm)
        trainers[name] = partial(
            train, env, arm.objective, arm.config or config, progress_bar=False, **arm.options
        )
    return compare_trainers(
        env,
        trainers,
        seeds,
        seed,
        episodes=episodes,
        n_jobs=n_jobs,
        progress_bar=progress_bar,
        keep=keep,
    )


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
    require_integer("seeds", seeds)
    require_integer("episodes", episodes)
    run_seeds = derive_seeds(seed, seeds)
    spec = _portable_spec(env)
    jobs = [(name, run_seed) for run_seed in run_seeds for name in trainers]
    paths = {} if keep is None else _paths_in(Path(keep), trainers, run_seeds, env, spec, episodes)
    done = {job: result for job in paths if (result := recall(paths[job]))}

    missing = {
        (name, each): partial(_train_and_score, each, trainers[name], env, spec, episodes)
        for name, each in jobs
        if (name, each) not in done
    }
    for job, result in in_parallel(missing, n_jobs, progress_bar):
        done[job] = result
        if paths:  # here and not in the worker, which may be on another machine
            remember(paths[job], result)
    return Comparison(
        {name: [done[name, run_seed][0] for run_seed in run_seeds] for name in trainers},
        {name: np.array([done[name, run_seed][1] for run_seed in run_seeds]) for name in trainers},
        run_seeds,
    )


def _require_named(arms: object) -> None:
    if not isinstance(arms, Mapping) or not arms:
        raise ValueError(f"Name the arms in a dictionary: {{'clip': ppo.Clip()}}. Got {arms!r}.")


def _portable_spec(env: EnvSource) -> EnvSpec | None:
    """An id's registration, to take along: a worker has not run the notebook that registered it."""
    spec = gym.registry.get(env) if isinstance(env, str) else None
    if spec and isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        creator: Any = load_env_creator(spec.entry_point)
        return replace(spec, entry_point=creator)
    return spec


def _paths_in(
    folder: Path,
    trainers: Mapping[str, Trainer],
    seeds: list[int],
    env: EnvSource,
    spec: EnvSpec | None,
    episodes: int,
) -> dict[tuple[str, int], Path]:
    """The file for each arm and seed, named after all that decides its run."""
    maker: Any = spec and spec.entry_point
    if isinstance(maker, str):
        maker = load_env_creator(maker)  # its code, and not its name
    keys = {name: fingerprint((trainers[name], env, spec, maker, episodes)) for name in trainers}
    folder.mkdir(parents=True, exist_ok=True)
    return {(name, seed): folder / f"{keys[name]}-{seed}.pickle" for name in keys for seed in seeds}


def _train_and_score(
    seed: int, trainer: Trainer, env: EnvSource, spec: EnvSpec | None, episodes: int
) -> tuple[Run, float]:
    if spec is not None:
        gym.registry[spec.id] = spec
    run = call_seeded(trainer, seed)
    if not isinstance(run, Run):
        raise TypeError(f"A trainer must return a ppo.Run, not {run!r}.")
    if run.interrupted:
        raise KeyboardInterrupt  # half a run must not be scored as a whole one
    return run, float(evaluate(run.agent, env, episodes, seed, deterministic=False).mean())
