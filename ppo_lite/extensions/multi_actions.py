"""Several discrete choices in one action."""

import gymnasium as gym
import torch
from torch import Tensor
from torch.distributions import Distribution, Independent

from ..actions import DiscreteActions
from ..plumbing.action_spaces import Actions, Noise, choices, draw


class MultiActions(Actions):
    """k independent choices. The params are k rows of logits, padded and laid end to end."""

    def __init__(self, space: gym.spaces.MultiDiscrete | gym.spaces.MultiBinary) -> None:
        super().__init__(space)
        sizes = torch.tensor(choices(space).tolist())
        self.real = torch.arange(int(sizes.max())) < sizes[:, None]  # [k, most]: not padding
        self.each = DiscreteActions(gym.spaces.Discrete(int(sizes.max())))

    def forward(self, outputs: Tensor) -> Tensor:
        """The actor's outputs `[..., size]` -> params `[..., k * most]`."""
        padding = outputs.new_full((*outputs.shape[:-1], self.real.numel()), -1e9)
        return padding.masked_scatter(self.real.flatten(), outputs)

    def distribution(self, params: Tensor) -> Distribution:
        each = self.each.distribution(self._rows(params))
        return Independent(each, 1, validate_args=False)  # sums log-probabilities over the k

    def sample(self, params: Tensor, noise: Noise = draw) -> Tensor:
        return self.each.sample(self._rows(params), noise)

    def kl(self, old_params: Tensor, params: Tensor) -> Tensor:
        return self.each.kl(self._rows(old_params), self._rows(params)).sum(-1)

    def _rows(self, params: Tensor) -> Tensor:
        return params.unflatten(-1, self.real.shape)
