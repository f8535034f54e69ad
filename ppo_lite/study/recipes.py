"""How a worker turns an arm and some seeds into scored runs."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..config import Config
from ..objectives import Objective
from ..plumbing.agent import Agent
from ..plumbing.envs import EnvSource
from ..plumbing.run import Run
from ..study.stack.training import score_stack, train_stack
from ..training import train
from .evaluation import evaluate
from .relay import Sender
from .workers import call_seeded, locate

Trainer = Callable[[int], Run]
"""Any function from a seed to a run."""
Scored = tuple[Run, float]

MOST_RUNS, MOST_SAMPLES = 32, 2**16
"""In one stack. More runs would be no faster, and more samples only take memory."""


@dataclass(frozen=True)
class Recipe:
    """An arm of `compare`, with its settings filled in."""

    objective: Objective
    config: Config
    options: dict[str, Any]
    stacked: bool

    @property
    def most_at_once(self) -> int:
        samples = self.config.num_envs * self.config.horizon
        return max(1, min(MOST_RUNS, MOST_SAMPLES // samples)) if self.stacked else 1

    def train_one(self, env: EnvSource, send: Sender, seed: int) -> Run:
        own = self.options.get("callback")

        def callback(agent: Agent, row: dict[str, float]) -> object:
            send(seed, row)
            return own and own(agent, row)

        options: dict[str, Any] = self.options | {"callback": callback, "progress_bar": False}
        return train(env, self.objective, self.config, seed, **options)


@dataclass(frozen=True)
class Task:
    """Where runs are trained and scored."""

    env: EnvSource
    episodes: int

    def run(
        self, name: Hashable, arm: Recipe | Trainer, seeds: Sequence[int], send: Sender
    ) -> list[Scored]:
        try:
            if isinstance(arm, Recipe) and arm.stacked:
                options = {key: value for key, value in arm.options.items() if value is not None}
                runs = train_stack(self.env, arm.objective, arm.config, seeds, send, **options)
                return list(zip(runs, score_stack(runs, self.env, seeds, self.episodes)))
            trainer = partial(arm.train_one, self.env, send) if isinstance(arm, Recipe) else arm
            return [self._train_and_score(trainer, seed) for seed in seeds]
        except Exception as error:
            # An error in a stack that no single run owns would have met its first seed too.
            seed = vars(error).get("run_seed", seeds[0])
            locate(error, f"This was in the arm {name!r}, with seed {seed}.")
            raise

    def _train_and_score(self, trainer: Trainer, seed: int) -> Scored:
        with warnings.catch_warnings():  # it would promise the run so far, which is dropped below
            warnings.filterwarnings("ignore", "Interrupted at step")
            run = call_seeded(trainer, seed)
        if not isinstance(run, Run):
            raise TypeError(f"A trainer must return a ppo.Run, not {run!r}.")
        if run.interrupted:
            raise KeyboardInterrupt  # half a run must not be scored as a whole one
        returns = evaluate(run.agent, self.env, self.episodes, seed, deterministic=False)
        return run, float(returns.mean())
