"""Acting: run the policy for T steps in N environments, and write down what happened."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .advantages import gae
from .envs import Envs
from .policy import Policy
from .utils.validation import require_integer


@dataclass(frozen=True)
class Rollout:
    """T steps of N environments. Tensors are `[T, N]` unless marked, and carry no gradient.

    `params`, `log_prob` and `values` are all that is kept of the policy that acted. They are the
    "old policy" of the update (lesson 06).
    """

    obs: Tensor  # [T, N, D]
    actions: Tensor  # [T, N, ...]
    params: Tensor  # [T, N, P]: the numbers that describe each action's distribution
    log_prob: Tensor
    values: Tensor
    next_values: Tensor  # at an episode's end, the value of its final observation
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor  # False on the step after an episode's end, which is spent on resetting
    episode_returns: list[float]  # of the episodes that ended during this rollout
    memory: Tensor | None = None  # None in plain PPO; see `RecurrentPolicy`
    reward_scale: float = 1.0  # the policy's factor on rewards, at the end of this rollout

    @property
    def episode_return(self) -> float:
        """The mean return of the episodes that ended. NaN if none did."""
        return float(np.mean(self.episode_returns)) if self.episode_returns else float("nan")

    def rewards_to_go(self, gamma: float) -> Tensor:
        """Sums of this rollout's rewards, discounted by `gamma`, at the valid steps (lesson 01)."""
        zero = torch.zeros_like(self.rewards)  # GAE with no critic and lambda = 1 is that sum
        return gae(self.rewards, zero, zero, self.terminated, self.truncated, gamma, 1)[self.valid]


@torch.no_grad()
def collect(envs: Envs, policy: Policy, horizon: int) -> Rollout:
    """Step `envs` for `horizon` steps from wherever they are, with actions sampled by `policy`.

    If the policy's reward scale adapts, it learns from these rewards.
    """
    require_integer("horizon", horizon)
    player = policy.acting_in(envs)  # in plain PPO, this is the policy itself
    seen, rows, episode_returns = [envs.obs], [], []
    for _ in range(horizon):
        params = player(envs.obs)
        actions = policy.actions.sample(params)
        step = envs.step(actions)
        rows.append((params, actions, *step))
        seen.append(envs.obs)
        episode_returns += envs.returns[envs.ended].tolist()

    params, actions, rewards, terminated, truncated, valid = map(torch.stack, zip(*rows))
    # There are T + 1 observations. The rollout may stop in the middle of an episode, and then the
    # value of the last one stands in for all the rewards still to come. That is bootstrapping.
    obs = torch.stack(seen)
    values = player.value(obs)
    log_prob = policy.actions.log_prob(params, actions)
    rollout = Rollout(
        obs[:-1], actions, params, log_prob, values[:-1], values[1:], rewards, terminated,
        truncated, valid, episode_returns, player.memories() if policy.recurrent else None,
    )  # fmt: skip
    return adapt_reward_scale(policy, rollout)


def adapt_reward_scale(policy: Policy, rollout: Rollout) -> Rollout:
    """Let the policy's reward scale learn from `rollout`, and note its new value there."""
    if policy.reward_scale.adapts and rollout.valid.any():
        policy.reward_scale.observe(rollout.rewards_to_go(policy.config.gamma))
    return replace(rollout, reward_scale=policy.reward_scale.value)
