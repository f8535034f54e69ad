"""How much better than expected each action turned out."""

from collections.abc import Callable

import torch
from torch import Tensor

from .utils.validation import require_same_shape

AdvantageFn = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, float, float], Tensor]  # like gae


def td_errors(
    rewards: Tensor, values: Tensor, next_values: Tensor, terminated: Tensor, gamma: float
) -> Tensor:
    """rewards + gamma * next_values - values, with no next value once terminated (lesson 02)."""
    return rewards + gamma * torch.where(terminated, 0.0, next_values) - values


def gae(
    rewards: Tensor, values: Tensor, next_values: Tensor, terminated: Tensor, truncated: Tensor,
    gamma: float, lam: float,
) -> Tensor:  # fmt: skip
    """Generalised advantage estimates, A_t = delta_t + gamma * lam * A_t+1 (lesson 02).

    delta is the TD error of `rewards`, `values` and `next_values`. All tensors are `[T, N]`.
    Either flag ends the sum, because what follows belongs to another episode. But only `terminated`
    drops the next value. After `truncated`, a time limit, the world would have gone on.
    """
    require_same_shape(rewards=rewards, values=values, next_values=next_values)
    require_same_shape(rewards=rewards, terminated=terminated, truncated=truncated)
    advantages = td_errors(rewards, values, next_values, terminated.bool(), gamma)
    done = torch.logical_or(terminated, truncated)
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += gamma * lam * torch.where(done[t], 0.0, advantages[t + 1])
    return advantages


def normalize_advantages(advantages: Tensor) -> Tensor:
    """Give `advantages` `[B]` mean 0 and deviation 1, or all 0 if they are equal (lesson 02)."""
    std = advantages.std(correction=0)
    # Equal numbers can differ from their computed mean by a rounding error. Dividing that by a
    # deviation just as tiny would turn it into an advantage of size 1.
    equal = (std <= 1e-6 * advantages.abs()).any()
    return torch.where(equal, 0.0, (advantages - advantages.mean()) / (std + 1e-8))
