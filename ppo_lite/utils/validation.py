"""Early, readable errors for settings and tensors."""

import math
from numbers import Integral, Real

from torch import Tensor


def require_integer(name: str, value: object, low: int = 1) -> None:
    """Raise unless `value` is a whole number of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be an integer of at least {low}, not {value!r}.")


def require_between(name: str, value: object, low: float, high: float = math.inf) -> None:
    """Raise unless `value` is a finite number in [low, high]."""
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        wanted = f"between {low} and {high}" if high < math.inf else f"of at least {low}"
        raise ValueError(f"{name} must be a finite number {wanted}, not {value!r}.")


def require_positive(name: str, value: object) -> None:
    """Raise unless `value` is a finite number above 0."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")


def require_one_of(name: str, value: object, options: tuple) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {options}, not {value!r}.")


def require_same_shape(**tensors: Tensor) -> None:
    """Raise if shapes differ: `[B, 1]` against `[B]` would silently broadcast to `[B, B]`."""
    if len({tensor.shape for tensor in tensors.values()}) > 1:
        shapes = ", ".join(f"{name} is {list(t.shape)}" for name, t in tensors.items())
        raise ValueError(f"These tensors must have the same shape, but {shapes}.")
