"""Keep a lesson usable with an answer that is right, but loops where one tensor operation would do.

Operations are counted and not timed, so that a busy machine gives the same verdict.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from .exercise import Answer, Case, Exercise, Extreme, attempt

LONG = 128
"""A check stretches each axis of its input to this length, to bring a loop over it to light."""


class _OverBudget(BaseException):
    """Not an Exception, so that an answer's own `except Exception` lets it through."""


class _OperationCounter(TorchFunctionMode):
    def __init__(self, budget: float = math.inf) -> None:
        super().__init__()
        self.budget, self.count = budget, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        if self.count > self.budget:
            raise _OverBudget
        return func(*args, **(kwargs or {}))


def is_slow(exercise: Exercise, answer: Answer, cases: Sequence[Case]) -> bool:
    """Whether `answer` needs far more operations than the reference, once some axis is long."""

    def compared(*arguments: Any) -> Any:
        return _within_budget(answer, exercise.solution, *arguments)

    case = max(cases, key=lambda case: (len(_lengths(case)), not isinstance(case, Extreme)))
    for length in _lengths(case):
        stretched = {name: _stretched(value, length) for name, value in case.items()}
        # Any other error means that this axis cannot be stretched on its own.
        if isinstance(attempt(exercise, compared, stretched).error, _OverBudget):
            return True
    return False


def unless_slow(answer: Answer, reference: Answer) -> Answer:
    """`answer`, except on inputs of a shape for which it proves slow. Those go to `reference`."""
    chosen: dict[tuple, Answer] = {}

    @functools.wraps(answer)
    def either(*arguments: Any, **keywords: Any) -> Any:
        shapes = tuple(tensor.shape for tensor in _tensors((*arguments, *keywords.values())))
        if shapes not in chosen:
            try:
                result = _within_budget(answer, reference, *arguments, **keywords)
                chosen[shapes] = answer
                return result
            except _OverBudget:
                chosen[shapes] = reference
        return chosen[shapes](*arguments, **keywords)

    return either


def _within_budget(answer: Answer, reference: Answer, /, *arguments: Any, **keywords: Any) -> Any:
    with _OperationCounter() as needed:
        reference(*arguments, **keywords)
    with _OperationCounter(budget=100 + 3 * needed.count):
        return answer(*arguments, **keywords)


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _tensors(item)


def _lengths(case: Case) -> set[int]:
    return {length for tensor in _tensors(tuple(case.values())) for length in tensor.shape} - {1}


def _stretched(value: Any, length: int) -> Any:
    """`value`, repeated along each of its axes that has this `length`."""
    if isinstance(value, tuple):
        return tuple(_stretched(item, length) for item in value)
    if isinstance(value, Tensor):
        return value.tile([math.ceil(LONG / n) if n == length else 1 for n in value.shape])
    return value
