"""A network whose state is more than its parameters."""

import torch
from torch import Tensor, nn

__all__ = ["NormalizedActor"]


class NormalizedActor(nn.Module):
    """Standardises observations, then maps them to logits.

    Its `mean` and `std` are buffers: state that affects the output, but that no optimiser trains.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, inputs: int, actions: int, hidden: int = 32) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("std", torch.ones(inputs))
        self.layers = nn.Sequential(
            nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, actions)
        )

    def observe(self, obs: Tensor) -> None:
        """Take the mean and the standard deviation from `obs` `[B, D]`."""
        self.mean.copy_(obs.mean(0))
        spread = obs.std(0, correction=0)
        constant = spread <= 1e-6 * obs.abs().amax(0)  # dividing by 1e-8 would blow rounding up
        self.std.copy_(torch.where(constant, 1.0, spread + 1e-8))

    def forward(self, obs: Tensor) -> Tensor:
        """`[B, D]` -> `[B, A]`."""
        return self.layers((obs - self.mean) / self.std)
