"""Keep a lesson usable with an answer that is right, but slow, or still has a print in it."""

import contextlib
import functools
import io
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from .exercise import Answer, Case, Exercise, attempt

SMALL = 200
"""A slow answer gets inputs of up to this many numbers."""


class _Counting(TorchFunctionMode):
    calls = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls += 1
        return func(*args, **(kwargs or {}))


def slowness(exercise: Exercise, answer: Answer, cases: list[Case]) -> int:
    """How many times the reference's tensor operations `answer` needs. 0 if that is no worry.

    Operations are counted and not timed, so that a busy machine gives the same verdict.
    """
    largest, counts = max(cases, key=lambda case: _size(case.values())), []
    for function in (exercise.solution, answer):
        counting = _Counting()

        def counted(*arguments: Any, f: Answer = function, mode: Any = counting) -> Any:
            with mode:
                return f(*arguments)

        attempt(exercise, counted, largest)
        counts.append(counting.calls)
    factor = counts[1] // max(counts[0], 1)
    return factor if factor >= 3 and counts[1] > 50 + _size(largest.values()) else 0


def on_small_inputs(answer: Answer, reference: Answer) -> Answer:
    @functools.wraps(answer)
    def either(*arguments: Any, **keywords: Any) -> Any:
        small = _size([*arguments, *keywords.values()]) <= SMALL
        return (answer if small else reference)(*arguments, **keywords)

    return either


def muted(answer: Answer) -> Answer:
    """It prints nothing. Nor do the classes that it returns, as a repair in the clinic does."""

    @functools.wraps(answer)
    def quiet(*arguments: Any, **keywords: Any) -> Any:
        with contextlib.redirect_stdout(io.StringIO()):
            result = answer(*arguments, **keywords)
        if isinstance(result, tuple) and result and all(isinstance(c, type) for c in result):
            return tuple(map(_muted_class, result))
        return result

    return quiet


def _muted_class(cls: type) -> type:
    methods = {name: muted(f) for name, f in vars(cls).items() if isinstance(f, FunctionType)}
    return type(cls.__name__, (cls,), methods | {"__module__": cls.__module__})


def _size(values: Iterable[object]) -> int:
    return max((value.numel() for value in values if isinstance(value, Tensor)), default=0)
