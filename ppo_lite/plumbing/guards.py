"""Call what the user wrote, a network or an advantage function, and explain a wrong result."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from ..utils.validation import require_same_shape


def checked_outputs(actor: nn.Module, x: Tensor, size: int) -> Tensor:
    """The actor's outputs `[B, size]` for inputs `[B, D]`."""
    outputs, wanted = actor(x), (x.shape[0], size)
    if not isinstance(outputs, Tensor) or outputs.shape != wanted:
        got = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise ValueError(
            f"The actor must return logits or means of shape {list(wanted)}, not {got}."
        )
    return outputs


def checked_values(critic: nn.Module, x: Tensor) -> Tensor:
    """The critic's values `[...]` for inputs `[..., D]`. It always sees plain rows, `[B, D]`."""
    rows = x.flatten(0, -2) if x.ndim > 1 else x[None]
    values = critic(rows)
    if values.numel() != rows.shape[0]:
        raise ValueError(
            f"The critic must return one value per observation, not {list(values.shape)}."
        )
    return values.reshape(x.shape[:-1])


def call_advantage_fn(advantage_fn: Callable[..., Any], *arguments: Any) -> Tensor:
    """Its advantages `[T, N]`. It gets copies, so that one that works in place does no harm."""
    advantages = advantage_fn(*(a.clone() if isinstance(a, Tensor) else a for a in arguments))
    if not isinstance(advantages, Tensor):
        raise TypeError(f"advantage_fn must return a tensor, not {type(advantages).__name__}.")
    require_same_shape(advantages=advantages, rewards=arguments[0])
    return advantages.detach().float()
