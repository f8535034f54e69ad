"""Go on from an agent: what `start=` does."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ..agent import SAVED_SETTINGS, Agent
from ..config import Config
from ..envs import Envs
from ..normalization import RewardScale
from ..policy import Policy


def settings_to_resume(start: object, config: Config, networks: tuple[Any, ...]) -> Config:
    """`config`, with the settings that shape the policy taken from the agent `start`."""
    if not isinstance(start, Agent):
        raise TypeError(f"start must be an agent, such as run.agent or ppo.load(path): {start!r}.")
    if any(network is not None for network in networks):
        raise ValueError("start= brings its own networks. Leave actor=, critic= and memory= out.")
    own = {name: getattr(start.policy.config, name) for name in SAVED_SETTINGS}
    own["central_critic"] = start.policy.state_size > 0
    for name, value in own.items():
        if not any(
            np.array_equal(getattr(config, name), v) for v in (value, getattr(Config, name))
        ):
            raise ValueError(
                f"The agent in start= has {name}={value!r}, which cannot change to "
                f"{getattr(config, name)!r}."
            )
    if config.reward_scale not in (None, start.reward_scale):
        raise ValueError(
            f"The critic in start= learnt with reward_scale={start.reward_scale:g}, and its values "
            f"would be wrong for {config.reward_scale:g}. With reward_scale=None it keeps its own."
        )
    return replace(config, **own)


def policy_to_resume(start: Agent, config: Config, envs: Envs) -> Policy:
    """A copy. Its reward scale stays where it is, unless it never left 1."""
    envs.conform_to(start.policy.observation_space, start.policy.actions.space)
    if envs.state_size != start.policy.state_size:
        raise ValueError(
            f"The critic in start= reads a state of {start.policy.state_size} numbers, and this "
            f"environment's has {envs.state_size}."
        )
    policy = copy.deepcopy(start.policy).eval()
    policy.config = config
    policy.reward_scale = RewardScale(
        config.reward_scale if start.reward_scale == 1 else start.reward_scale
    )
    return policy
