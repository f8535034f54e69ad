"""All that `train` does before and after its loop."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..config import Config
from ..extensions.normalization import RewardScale
from ..objectives import Objective
from ..policy import Policy
from .envs import Envs, EnvSource
from .history import Callback, History
from .optimizers import Optimizer, make_optimizers
from .progress import make_progress
from .seeding import seeded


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
    networks: tuple[Any, Any, Any],
    progress_bar: bool,
    callback: Callback | None,
) -> Iterator[tuple[Envs, Policy, dict[str, Optimizer], Config, RewardScale, History]]:
    """The parts of a run. Leaving the block closes them, and an interrupt only leaves the block."""
    check_arguments(objective, config, callback)
    with seeded(seed), Envs(env, config.num_envs, seed, config.central_critic) as envs:
        spaces = envs.observation_space, envs.action_space
        policy = Policy(*spaces, config, *networks, envs.state_size)
        config = envs.in_samples(config)
        optimizers, reward_scale = make_optimizers(policy, config), RewardScale(config)
        history = History(policy, reward_scale, envs.team_size, callback)
        try:
            with make_progress(config.total_steps, "step", progress_bar) as progress:
                history.listeners.append(partial(progress.add_row, "", seed))
                history.listeners.append(lambda row: progress.reach(int(row["steps"])))
                yield envs, policy, optimizers, config, reward_scale, history
        except KeyboardInterrupt:
            history.interrupted = True
            message = f"Interrupted at step {envs.steps}: this is the run so far."
            # With no place in the code to point at, a warning is a single line.
            warnings.warn_explicit(message, UserWarning, "ppo.train", 0)
