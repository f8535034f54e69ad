"""Measure an agent on fresh episodes."""

import numpy as np
import torch

from ..plumbing.agent import Agent
from ..plumbing.envs import Envs, EnvSource
from ..plumbing.vectors import unless_side_by_side
from ..utils.seeding import derive_seeds, seeded
from ..utils.validation import require_integer

SIDE_BY_SIDE = 64  # the most environments that are open at once
MAX_STEPS = 10_000


def evaluate(
    agent: Agent,
    env: EnvSource,
    episodes: int = 50,
    seed: int = 0,
    deterministic: bool = True,
    max_steps: int = MAX_STEPS,
) -> np.ndarray:
    """The undiscounted return of `agent` in each of `episodes` fresh episodes of `env`.

    `seed` decides how they start, and each is cut off at `max_steps`. If `deterministic`, the agent
    takes its likeliest actions, and otherwise it samples them as in training.
    With many agents, an episode's return is the mean of theirs. `agent`'s memory is left alone.
    The episodes follow each other in one environment, unless they are known to be independent.
    """
    if not isinstance(agent, Agent):
        raise TypeError(f"agent must be an Agent, such as run.agent. Got {agent!r}.")
    require_integer("episodes", episodes)
    require_integer("max_steps", max_steps)
    groups, returns = groups_of(episodes, seed), []
    with seeded(groups[0][1]):
        if (only := unless_side_by_side(env)) is not None:
            with Envs(lambda: only, 1, groups[0][1]) as envs:
                envs.present_to(agent.policy)
                for done in range(episodes):
                    if done:
                        envs.next_episodes()
                    returns.append(_one_episode_each(agent, envs, deterministic, max_steps))
            return np.concatenate(returns)
    for size, group_seed in groups:
        with seeded(group_seed), Envs(env, size, group_seed) as envs:
            envs.present_to(agent.policy)
            returns.append(_one_episode_each(agent, envs, deterministic, max_steps))
    return np.concatenate(returns)


def groups_of(episodes: int, seed: int) -> list[tuple[int, int]]:
    """The size and the seed of each group of episodes that play side by side."""
    sizes = [min(SIDE_BY_SIDE, episodes - start) for start in range(0, episodes, SIDE_BY_SIDE)]
    # Derived seeds, so that these are not the episodes that training began with.
    return list(zip(sizes, derive_seeds(seed, len(sizes))))


@torch.no_grad()
def _one_episode_each(agent: Agent, envs: Envs, deterministic: bool, max_steps: int) -> np.ndarray:
    """Returns `[N]`. Taking the first N episodes to end would favour short ones."""
    policy = agent.policy
    returns, running = np.zeros_like(envs.returns), ~envs.ended
    for _ in range(max_steps):
        params = policy.playing(envs)(envs.obs)
        envs.step(policy.actions.choose(params, deterministic))
        returns[running] = envs.returns[running]
        running &= ~envs.ended
        if not running.any():
            break
    return returns
