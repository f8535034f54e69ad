"""Catch an answer that hands its work to the package's solution, under whatever name."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

from ...training import train
from ..clinic import Program
from ..lessons import EXERCISES

Codes = dict[FunctionType, CodeType]
ADVICE = "It calls the package's own solution of this exercise. Write it without that call."


class Borrowed(BaseException):
    """Not an Exception, so that an answer's own `except Exception` lets it through."""


def off_limits(exercise: str) -> set[FunctionType]:
    """The reference, and the package's functions of the same name. Other pieces may be used."""
    solution = EXERCISES[exercise].solution
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("ppo_lite")]
    found = [solution, *(vars(module).get(exercise) for module in modules)]
    if inspect.isfunction(solution) and "train" in solution.__code__.co_names:
        found += [train, vars(Program)["train"].__func__]  # the task is to write the loop
    functions = (inspect.unwrap(function) for function in found if callable(function))
    return {function for function in functions if isinstance(function, FunctionType)}


def disabled(functions: set[FunctionType]) -> contextlib.AbstractContextManager[None]:
    """Make these functions raise `Borrowed`."""
    return swapped(in_place_of(functions, _trap))


def in_place_of(functions: Iterable[Any], other: Callable[..., None]) -> Codes:
    """The code of `other`, fitted to each of `functions`."""
    return {f: other.__code__.replace(co_freevars=f.__code__.co_freevars) for f in functions}


@contextlib.contextmanager
def swapped(codes: Codes) -> Iterator[None]:
    """Give these functions other code for a while.

    Their code is swapped, not their names, which reaches every alias and every indirect call. A
    profiler hook would too, but it slows down the checks that train.
    """
    originals = {function: function.__code__ for function in codes}
    for function, code in codes.items():
        function.__code__ = code
    try:
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code


def _trap(*_arguments: object, **_keywords: object) -> None:
    # This runs with the globals of the function that it replaces.
    from ppo_lite.course.checker.borrowing import Borrowed

    raise Borrowed
