"""Bring observations and rewards to a scale that a fresh network can handle (lesson 08)."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..config import Config

if TYPE_CHECKING:
    from ..rollout import Rollout


class Normalizer(nn.Module):
    """Standardises with the mean and deviation of all that it has observed, and clips.

    Calling it never changes it. If it moved between acting and training, the first ratio would not
    be 1.
    """

    count: Tensor
    mean: Tensor
    var: Tensor

    def __init__(self, size: int, clip: float = torch.inf) -> None:
        super().__init__()
        self.clip = clip
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("var", torch.ones(size, dtype=torch.float64))

    def observe(self, batch: Tensor) -> None:
        """Merge `batch` `[B, D]` into the statistics."""
        var, mean = torch.var_mean(batch.double(), dim=0, correction=0)
        self.count += len(batch)
        share, shift = len(batch) / self.count, mean - self.mean
        self.var = torch.lerp(self.var, var, share) + share * (1 - share) * shift**2
        self.mean = torch.lerp(self.mean, mean, share)

    def forward(self, x: Tensor) -> Tensor:
        """`[..., D]` -> `[..., D]`. A narrower `x` is taken as the first components."""
        mean, var = self.mean[..., : x.shape[-1]], self.var[..., : x.shape[-1]]
        return ((x - mean) / (var.sqrt() + 1e-8)).clamp(-self.clip, self.clip).float()

    def inverse_size(self) -> float:
        """1 over the root mean square of all that was observed; 1 while that is 0."""
        size = (self.var + self.mean**2).mean().sqrt().item()
        return 1 / size if size > 0 else 1.0


class RewardScale:
    """Keeps discounted sums of rewards at a size of about 1, unless the settings fix the scale."""

    def __init__(self, config: Config) -> None:
        self.config, self.value = config, config.reward_scale or 1.0
        self._sums = Normalizer(1)

    def settings_for(self, rollout: "Rollout") -> Config:
        """Take `rollout` into account, and return the settings with the scale to use for it."""
        if self.config.reward_scale is not None:
            return self.config
        self._sums.observe(rollout.rewards_to_go(self.config.gamma)[:, None])
        self.value = self._sums.inverse_size()
        return replace(self.config, reward_scale=self.value)
