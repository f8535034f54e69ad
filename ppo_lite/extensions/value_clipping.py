"""The clip's idea, applied to the critic."""

import torch
from torch import Tensor

from ..utils.validation import require_same_shape


def clipped_value_loss(
    values: Tensor, old_values: Tensor, returns: Tensor, epsilon: float
) -> Tensor:
    """A loss to MINIMISE, from `[B]` tensors (lesson 08). It is half the mean of the larger squared
    distance from `returns`: that of `values`, or of those held within `epsilon` of `old_values`."""
    require_same_shape(values=values, old_values=old_values, returns=returns)
    clipped = old_values + (values - old_values).clamp(-epsilon, epsilon)
    return 0.5 * torch.maximum((values - returns) ** 2, (clipped - returns) ** 2).mean()
