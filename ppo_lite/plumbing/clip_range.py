"""Find the clip range of an objective that the user wrote, by watching where it goes flat.

Its epsilon may be anywhere in its code, and may change as the run goes on. But a clipped sample
gives itself away: the gradient for its log-probability is exactly 0. The objective is never called
for this, since it may count its calls or record something.
"""

import math

import torch
from torch import Tensor

from ..batch import Minibatch


class ClipRange:
    """For one update."""

    def __init__(self) -> None:
        self._seen: list[tuple[Tensor, Tensor, Tensor, Tensor]] = []

    def watch(self, mb: Minibatch) -> None:
        """Call this before the objective sees `mb`."""
        sample = mb.log_prob.detach(), mb.old_log_prob, mb.advantages
        if mb.log_prob.requires_grad:
            mb.log_prob.register_hook(lambda grad: self._seen.append((*sample, grad * len(grad))))

    def fraction(self, ratio: Tensor, declared: float | None) -> float:
        """The share of `ratio` `[B]` that lies outside the range. NaN if there is no telling.

        `declared` is that share by the objective's own attribute `epsilon`, if it has one.
        """
        unknown = math.nan if declared is None else declared
        if len(self._seen) < 2:  # on the first step, every ratio is 1
            return unknown
        log_prob, old_log_prob, advantages, slopes = map(torch.cat, zip(*self._seen))
        seen, pushed = (log_prob - old_log_prob).exp(), advantages.abs() > 1e-20
        flat = seen[(slopes == 0) & pushed] - 1
        if not len(flat):
            # If its slope was the unclipped one throughout, then no ratio has reached its range.
            factors = (slopes / (seen * advantages))[pushed]
            unclipped = len(factors) and torch.allclose(factors, factors[:1], rtol=0.01)
            return 0.0 if unclipped and declared is None else unknown
        nearest = flat.abs().min()
        if nearest < 1e-5:  # it ignores samples that have not moved, for some other reason
            return unknown
        above, below = (
            side.min() if len(side) else nearest for side in (flat[flat > 0], -flat[flat < 0])
        )
        return ((ratio - 1 >= above) | (1 - ratio >= below)).float().mean().item()
