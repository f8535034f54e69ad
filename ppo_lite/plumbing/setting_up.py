"""All that `train` does before and after its loop."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..config import Config
from ..objectives import Objective
from ..policy import Policy
from ..utils.seeding import seeded
from .agent import Agent
from .envs import Envs, EnvSource
from .history import Callback, History
from .optimizers import Optimizer, make_optimizers
from .progress import make_progress
from .resuming import LastGood, policy_to_resume, settings_to_resume


def check_arguments(objective: object, config: object, callback: object) -> None:
    if not callable(objective) or isinstance(objective, type):
        raise TypeError(f"objective must be like ppo.Clip(), or a function. Got {objective!r}.")
    if not isinstance(config, Config):
        raise TypeError(f"config must be a ppo.Config. Got {config!r}.")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of (agent, row). Got {callback!r}.")


@contextmanager
def set_up(
    env: EnvSource,
    objective: Objective,
    config: Config,
    seed: int,
    progress_bar: bool,
    callback: Callback | None,
    start: Agent | None,
    *networks: Any,
) -> Iterator[tuple[Envs, Policy, dict[str, Optimizer], Config, History]]:
    """The parts of a run. Leaving the block closes them, and an interrupt only leaves the block."""
    check_arguments(objective, config, callback)
    if start is not None:
        config = settings_to_resume(start, config, networks)
    with seeded(seed), Envs(env, config.num_envs, seed, config.central_critic) as envs:
        if start is None:
            actor, critic, memory = networks
            spaces = envs.observation_space, envs.action_space
            policy = Policy(*spaces, config, actor, critic, memory, envs.state_size)
        else:
            policy = policy_to_resume(start, config, envs)
        config = envs.in_samples(config)
        optimizers = make_optimizers(policy, config)
        history = History(policy, envs.team_size, callback)
        history.listeners.append(last_good := LastGood(history))
        try:
            with make_progress(config.total_steps, "step", progress_bar) as progress:
                history.listeners.append(partial(progress.add_row, "", seed))
                history.listeners.append(lambda row: progress.reach(int(row["steps"])))
                yield envs, policy, optimizers, config, history
        except FloatingPointError as error:
            last_good.rescue(error)
            raise
        except KeyboardInterrupt:
            history.interrupted = True
            message = f"Interrupted at step {envs.steps}: this is the run so far."
            # With no place in the code to point at, a warning is a single line.
            warnings.warn_explicit(message, UserWarning, "ppo.train", 0)
