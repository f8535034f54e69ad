"""Keep a lesson usable with an answer that is right, but still has a print in it."""

import contextlib
import functools
import io
from types import FunctionType
from typing import Any

from .exercise import Answer


def muted(answer: Answer) -> Answer:
    """It prints nothing. Nor do the classes that it returns."""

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
