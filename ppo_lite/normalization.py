"""Bring observations and rewards to a scale that a fresh network can handle (lesson 08)."""

import torch
from torch import Tensor, nn


class Normalizer(nn.Module):
    """Standardises with the mean and deviation of all that it has observed, and clips.

    Calling it never changes it. If it moved between acting and training, the first ratio would not
    be 1. With `keep_flags`, a component that has only ever been 0 or 1 passes through as it is.
    """

    count: Tensor
    mean: Tensor
    var: Tensor

    def __init__(self, size: int, clip: float = torch.inf, keep_flags: bool = False) -> None:
        super().__init__()
        self.clip, self.keep_flags = clip, keep_flags
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("var", torch.ones(size, dtype=torch.float64))

    def observe(self, batch: Tensor) -> None:
        """Merge `batch` `[B, D]` into the statistics."""
        var, mean = torch.var_mean(batch.double(), dim=0, correction=0)
        if self.keep_flags:  # a flag has no statistics, so if it stops being one they start here
            so_far = (self.mean == 0) & (self.var == 1)
            flags = so_far & ((batch == 0) | (batch == 1)).all(0)
            var, mean = var.masked_fill(flags, 1), mean.masked_fill(flags, 0)
            self.var, self.mean = var.where(so_far, self.var), mean.where(so_far, self.mean)
        self.count += len(batch)
        share, shift = len(batch) / self.count, mean - self.mean
        self.var = torch.lerp(self.var, var, share) + share * (1 - share) * shift**2
        self.mean = torch.lerp(self.mean, mean, share)

    def forward(self, x: Tensor) -> Tensor:
        """`[..., D]` -> `[..., D]`. A narrower `x` is taken as the first components."""
        mean, var = self.mean[..., : x.shape[-1]], self.var[..., : x.shape[-1]]
        return ((x - mean) / (var.sqrt() + 1e-8)).clamp(-self.clip, self.clip).float()


class RewardScale:
    """`value` is the factor on the rewards that a critic learns from. Unless `fixed`, it adapts."""

    def __init__(self, fixed: float | None) -> None:
        self.value, self.adapts = fixed or 1.0, fixed is None
        self._sums = Normalizer(1)

    def observe(self, rewards_to_go: Tensor) -> None:
        """Take in `rewards_to_go` `[B]`, and scale all so far to a root mean square of 1."""
        self._sums.observe(rewards_to_go[:, None])
        size = (self._sums.var + self._sums.mean**2).sqrt().item()
        self.value = 1 / size if size > 0 else 1.0
