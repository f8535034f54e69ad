"""The arms of a comparison, and how one of them turns some seeds into scored runs."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..agent import Agent
from ..bookkeeping.run import Run
from ..config import Config
from ..envs import EnvSource
from ..objectives import Objective
from ..training import train
from .evaluation import evaluate
from .live_rows import Sender
from .stack.training import score_stack, train_stack
from .workers import call_seeded, locate

Trainer = Callable[[int], Run]
"""Any function from a seed to a run."""


class Arm:
    """An `objective` with its own `config`, or with `options`, which are keywords for `train`."""

    def __init__(self, objective: Objective, config: Config | None = None, **options: Any) -> None:
        self.objective, self.options = objective, options
        self.config: Any = config  # `compare` fills in a missing one


@dataclass(frozen=True)
class Experiment:
    """Where and how runs are trained and scored."""

    env: EnvSource
    episodes: int
    max_steps: int | None
    stacked: bool = False

    def run(
        self, name: Hashable, arm: Arm | Trainer, seeds: Sequence[int], send: Sender
    ) -> list[tuple[Run, float]]:
        try:
            if isinstance(arm, Arm) and self.stacked:
                options = {key: value for key, value in arm.options.items() if value is not None}
                runs = train_stack(self.env, arm.objective, arm.config, seeds, send, **options)
                scores = score_stack(runs, self.env, seeds, self.episodes, self.max_steps)
                return list(zip(runs, scores))
            trainer = partial(_train_one, self.env, arm, send) if isinstance(arm, Arm) else arm
            return [self._train_and_score(trainer, seed) for seed in seeds]
        except Exception as error:
            # An error in a stack that no single run owns would have met its first seed too.
            seed = vars(error).get("run_seed", seeds[0])
            locate(error, f"This was in the arm {name!r}, with seed {seed}.")
            raise

    def _train_and_score(self, trainer: Trainer, seed: int) -> tuple[Run, float]:
        with warnings.catch_warnings():  # it would promise the run so far, which is dropped below
            warnings.filterwarnings("ignore", "Interrupted at step")
            run = call_seeded(trainer, seed)
        if not isinstance(run, Run):
            raise TypeError(f"A trainer must return a ppo.Run, not {run!r}.")
        if run.interrupted:
            raise KeyboardInterrupt  # half a run must not be scored as a whole one
        returns = evaluate(run.agent, self.env, self.episodes, seed, False, self.max_steps)
        return run, float(returns.mean())


def _train_one(env: EnvSource, arm: Arm, send: Sender, seed: int) -> Run:
    own = arm.options.get("callback")

    def callback(agent: Agent, row: dict[str, float]) -> object:
        send(seed, row)
        return own and own(agent, row)

    options: dict[str, Any] = arm.options | {"callback": callback, "progress_bar": False}
    return train(env, arm.objective, arm.config, seed, **options)
