"""Acting: run the policy for T steps in N environments and write down what happened."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from .advantages import gae
from .plumbing.envs import Envs
from .plumbing.validation import require_integer
from .policy import Policy


@dataclass(frozen=True)
class Rollout:
    """T steps of N environments. Tensors are `[T, N]` unless marked, and carry no gradient.

    `params`, `log_prob` and `values` are all that is kept of the policy that acted. They are the
    "old policy" of the update.
    """

    obs: Tensor  # [T, N, D]
    actions: Tensor  # [T, N, ...]
    params: Tensor  # [T, N, P]
    log_prob: Tensor
    values: Tensor
    next_values: Tensor  # at an episode's end: the value of its final observation
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor  # False on autoreset steps
    episode_returns: list[float]  # of the episodes that ended during this rollout
    memory: Tensor | None = None  # [T, N, 2, 2, H]: the LSTMs' states before each step

    @property
    def episode_return(self) -> float:
        """The mean return of the episodes that ended. NaN if none did."""
        return float(np.mean(self.episode_returns)) if self.episode_returns else float("nan")

    def rewards_to_go(self, gamma: float) -> Tensor:
        """Discounted sums of this rollout's rewards, with no critic, at the valid steps `[B]`."""
        none = torch.zeros_like(self.rewards)
        return gae(self.rewards, none, none, self.terminated, self.truncated, gamma, 1.0)[
            self.valid
        ]


@torch.no_grad()
def collect(envs: Envs, policy: Policy, horizon: int) -> Rollout:
    """Step `envs` for `horizon` steps from wherever they are, with actions sampled by `policy`."""
    require_integer("horizon", horizon)
    if envs.memory is None:
        envs.memory = policy.blank_memory(len(envs.obs))
    seen, memories, rows, episode_returns = [envs.obs], [envs.memory], [], []
    for _ in range(horizon):
        params = policy(envs.obs, envs.memory)
        actions = policy.actions.sample(params)
        step = envs.step(actions)
        if envs.memory is not None:
            # Wiped after the autoreset step, and not before it: the episode's final observation
            # must still be valued with that episode's memory.
            envs.memory = policy.remember(seen[-1], envs.memory, keep=step.valid)
        seen.append(envs.obs)
        memories.append(envs.memory)
        rows.append((params, actions, *step))
        episode_returns += envs.returns[envs.ended].tolist()

    params, actions, rewards, terminated, truncated, valid = map(torch.stack, zip(*rows))
    obs = torch.stack(seen)  # [T + 1, N, D]: the last row is there to bootstrap from
    memory = None if envs.memory is None else torch.stack(cast(list[Tensor], memories))
    values = policy.value(obs, memory)
    return Rollout(
        obs=obs[:-1],
        actions=actions,
        params=params,
        log_prob=policy.distribution(params).log_prob(actions),
        values=values[:-1],
        next_values=values[1:],
        rewards=rewards,
        terminated=terminated,
        truncated=truncated,
        valid=valid,
        episode_returns=episode_returns,
        memory=None if memory is None else memory[:-1],
    )
