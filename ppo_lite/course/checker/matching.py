"""Compare what an answer gave with what was expected, and put values into words."""

import inspect
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


def ordinal(index: int) -> str:
    """The word for a position: "first" for index 0. "Item 1" could mean either of two."""
    return _ORDINALS[index] if index < len(_ORDINALS) else f"{index + 1}th"


def form_problem(got: object, expected: object, subject: str = "it") -> str | None:
    """Why `got`, called `subject`, is not even the right kind of thing. None if it is."""
    if isinstance(expected, tuple):
        if not isinstance(got, tuple | list) or len(got) != len(expected):
            return f"{subject} should be a tuple of {len(expected)} items, but is {_kind(got)}"
        for index, (item, model) in enumerate(zip(got, expected)):
            if problem := form_problem(item, model, f"the {ordinal(index)} item of {subject}"):
                return problem
    elif isinstance(expected, Tensor | Real):
        shape = getattr(expected, "shape", ())
        if isinstance(got, Tensor):
            fits = got.shape == shape and not got.is_complex()
        else:
            fits = isinstance(got, Real | np.ndarray) and getattr(got, "shape", ()) == shape == ()
        if not fits:
            wanted = _kind(expected) if shape else "a single number"
            return f"{subject} should be {wanted}, but is {_kind(got)}"
        if _is_mask(expected) and isinstance(got, Tensor) and not _is_mask(got):
            return (
                f"{subject} should hold booleans, but its dtype is {got.dtype}. Only booleans "
                "mask: as an index, integer 0s and 1s pick rows 0 and 1, and floats raise an error"
            )
    return None


def agree(got: Any, expected: Any) -> bool:
    """Whether `got` is `expected`, up to float32 rounding."""
    if form_problem(got, expected):
        return False
    if isinstance(expected, tuple):
        return all(agree(*pair) for pair in zip(got, expected))
    if isinstance(expected, Tensor | Real):
        wanted = as_double(expected)
        tolerance = 1e-5 if isinstance(expected, Tensor) else 1e-7
        return torch.allclose(as_double(got), wanted, 1e-4, tolerance, equal_nan=True)
    return type(got) is type(expected) and got == expected


def is_close(got: Tensor, expected: Tensor) -> bool:
    """Whether they differ by less than 1%."""
    return bool((as_double(got) - as_double(expected)).norm() < 0.01 * as_double(expected).norm())


def all_finite(values: Iterable[object]) -> bool:
    """Whether the numbers and tensors among `values` hold no NaN and no infinity."""
    numbers = (value for value in values if isinstance(value, Tensor | float))
    return all(as_double(value).isfinite().all() for value in numbers)


def as_double(value: Any) -> Tensor:
    """A number, or a tensor of any shape, as a float64 tensor without a gradient."""
    if isinstance(value, Tensor):
        return value.detach().cpu().double()
    return torch.tensor(float(value), dtype=torch.float64)


def describe(value: object) -> str:
    """A short text for a value. Later lines of a matrix are not indented."""
    if isinstance(value, Tensor):
        array = value.detach().cpu()
        array = array.double() if array.is_floating_point() else array
        text = np.array2string(
            array.numpy(), separator=", ", threshold=60, formatter={"float_kind": "{:.5g}".format}
        )
        return text.replace("\n", "") if array.numel() <= 12 else text
    if isinstance(value, tuple):
        return "(" + ", ".join(describe(item) for item in value[:6]) + ")"
    if isinstance(value, nn.Module):
        return f"a small {type(value).__name__}"
    if inspect.isfunction(value):
        return "a function"
    return f"{value:.5g}" if isinstance(value, float) else repr(value)[:200]


def _is_mask(value: object) -> bool:
    return isinstance(value, Tensor) and value.dtype == torch.bool


def _kind(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of shape {list(value.shape)}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)} items"
    return "None" if value is None else f"of type {type(value).__name__}"
