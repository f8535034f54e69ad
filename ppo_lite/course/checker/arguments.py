"""Find the arguments that a wrong answer ignores, by changing each and running it again."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .exercise import Answer, CaseResult, Exercise, Outcome, attempt, gradient_key, same_outcome


def ignored_arguments(
    exercise: Exercise, answer: Answer, results: Sequence[CaseResult]
) -> list[str]:
    """The arguments that matter to the reference, and on no case to `answer`."""
    usable = [result for result in results if result.outcome.error is None]

    def matters(name: str, function: Answer, result: CaseResult, before: Outcome) -> bool:
        gradient = before.facts.get(gradient_key(name))
        return (gradient is not None and bool(gradient.any())) or any(
            not same_outcome(attempt(exercise, function, result.case | {name: other}), before)
            for other in _others(result.case[name])
        )

    return [
        name
        for name in results[0].case
        if not any(matters(name, answer, each, each.outcome) for each in usable)
        and any(matters(name, exercise.solution, each, each.reference) for each in usable)
    ]


def _others(value: Any) -> Iterator[Any]:
    """Values to put in the place of this one."""
    if isinstance(value, Tensor) and value.is_floating_point():
        yield 0.7 * value + torch.linspace(0.1, 0.9, value.numel()).view(value.shape)
        yield -3 * value - 1
    elif isinstance(value, Tensor) and value.dtype == torch.bool:
        yield from (~value, torch.ones_like(value))
    elif isinstance(value, Tensor):
        yield from (torch.zeros_like(value), value.roll(1))
    elif isinstance(value, float):
        yield from (0.1 * value, 10 * value + 1)
    elif isinstance(value, int):
        yield from (value + 1, value // 2)
    else:
        yield None
