"""What clipping and a torch optimiser do, for each row of stacked weights on its own.

torch.optim cannot serve here. It has one learning rate and one count of steps for a whole tensor,
while runs anneal at their own pace, and sit out the steps after their early stop.
"""

import torch
from torch import Tensor

from ...optimizers import OptimizerSettings

MEAN_DECAY, SQUARE_DECAY, RMSPROP_DECAY = 0.9, 0.999, 0.99  # torch.optim's defaults


class StackedOptimizer:
    """For `weights` `[S, W]`."""

    def __init__(self, weights: Tensor, settings: OptimizerSettings, eps: float) -> None:
        self.weights, self.settings, self.eps = weights, settings, eps
        self.means, self.squares = torch.zeros(2, *weights.shape)
        self.counts = [0] * len(weights)

    @torch.no_grad()
    def step(self, rate_scales: list[float], stepping: list[bool]) -> list[float]:
        """Clip, follow and clear the gradient of the runs that are `stepping`. Returns lengths."""
        (kind, rate, max_norm), eps, grads = self.settings, self.eps, self.weights.grad
        if grads is None:  # no loss reached this network
            return [0.0] * len(stepping)
        self.weights.grad, mask = None, column(stepping)
        if not all(stepping):
            grads.masked_fill_(mask == 0, 0.0)
        lengths = torch.linalg.vector_norm(grads, dim=1, keepdim=True)
        grads *= (max_norm / (lengths + 1e-6)).clamp(max=1)

        rates = [rate * scale * steps for scale, steps in zip(rate_scales, stepping)]
        if kind == "rmsprop":
            self.squares += (1 - RMSPROP_DECAY) * mask * (grads * grads - self.squares)
            grads /= self.squares.sqrt() + eps
        elif kind == "adam":
            self.means += (1 - MEAN_DECAY) * mask * (grads - self.means)
            self.squares += (1 - SQUARE_DECAY) * mask * (grads * grads - self.squares)
            self.counts = [count + steps for count, steps in zip(self.counts, stepping)]
            # Both running means started from 0, which Adam corrects for.
            rates = [r / (1 - MEAN_DECAY ** max(n, 1)) for r, n in zip(rates, self.counts)]
            filled = column([1 - SQUARE_DECAY ** max(n, 1) for n in self.counts])
            grads = self.means / ((self.squares / filled).sqrt_() + eps)
        self.weights -= column(rates) * grads
        return lengths.flatten().tolist()


def column(values: list) -> Tensor:
    """A number for each run, as `[S, 1]`."""
    return torch.tensor(values, dtype=torch.float32)[:, None]
