"""Early, readable errors for settings and tensors."""

import inspect
import math
from dataclasses import FrozenInstanceError
from numbers import Integral, Real
from typing import Any, TypeVar

from torch import Tensor

Class = TypeVar("Class", bound=type)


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


def require_function(name: str, value: Any, *parameters: str) -> None:
    """Raise unless `value` can be called with these `parameters`, in their order."""
    wanted = f"{name} must be a function of ({', '.join(parameters)})"
    if not callable(value):
        raise TypeError(f"{wanted}. Got {value!r}.")
    try:
        inspect.signature(value).bind(*parameters)
    except TypeError:
        takes = ", ".join(inspect.signature(value).parameters)
        raise TypeError(f"{wanted}, but this one takes ({takes}).") from None
    except ValueError:  # a built-in function may not tell its signature
        pass


def explain_frozen(cls: Class) -> Class:
    """Have a frozen dataclass say what to do in place of an assignment."""

    def refuse(self: object, name: str, value: object) -> None:
        raise FrozenInstanceError(
            f"A {cls.__name__} cannot be changed. Make a changed copy with "
            f"dataclasses.replace(..., {name}={value!r})."
        )

    cls.__setattr__ = refuse  # type: ignore[assignment, method-assign]
    return cls
