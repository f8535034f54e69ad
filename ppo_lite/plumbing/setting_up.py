"""All that `train` does before and after its loop."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..config import Config
from ..extensions.normalization import RewardScale
from ..objectives import Objective
from ..policy import Policy
from .envs import Envs, EnvSource
from .history import History
from .optimizers import Optimizer, make_optimizers
from .progress import make_bar
from .seeding import seeded


def check_arguments(objective: object, config: object) -> None:
    if not callable(objective) or isinstance(objective, type):
        raise TypeError(f"objective must be like ppo.Clip(), or a function. Got {objective!r}.")
    if not isinstance(config, Config):
        raise TypeError(f"config must be a ppo.Config. Got {config!r}.")


@contextmanager
def set_up(
    env: EnvSource,
    objective: Objective,
    config: Config,
    seed: int,
    networks: tuple[Any, Any, Any],
    progress_bar: bool,
) -> Iterator[tuple[Envs, Policy, dict[str, Optimizer], Config, RewardScale, History]]:
    """The parts of a run. Leaving the block closes them, and an interrupt only leaves the block."""
    check_arguments(objective, config)
    with (
        seeded(seed),
        Envs(env, config.num_envs, seed, config.central_critic) as envs,
        make_bar(config.total_steps, "step", progress_bar) as bar,
    ):
        spaces = envs.observation_space, envs.action_space
        policy = Policy(*spaces, config, *networks, envs.state_size)
        config = envs.in_samples(config)
        reward_scale = RewardScale(config)
        history = History(policy, reward_scale, envs.team_size)
        history.listeners.append(lambda row: bar.update(min(row["steps"], bar.total) - bar.n))
        try:
            yield envs, policy, make_optimizers(policy, config), config, reward_scale, history
        except KeyboardInterrupt:
            history.interrupted = True
            message = f"Interrupted at step {envs.steps}: this is the run so far."
            warnings.warn(message, stacklevel=4)
