"""Tell the student's own code from the libraries', and find what else of theirs it relies on."""

import dis
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

Definitions = dict[tuple[CodeType, str], object]
"""What a global name stood for, by the code that reads it and that name."""

READS, WRITES = ("LOAD_GLOBAL", "LOAD_NAME"), ("STORE_GLOBAL",)
_LIBRARIES = (Path(__file__).parents[2], Path(sysconfig.get_path("stdlib")))


def is_own(namespace: dict[str, Any]) -> bool:
    """Whether these are the globals of a notebook, or of a module that the student wrote."""
    path = Path(namespace.get("__file__") or "")
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _LIBRARIES))


def global_names(code: CodeType, uses: tuple[str, ...] = READS) -> Iterator[str]:
    """The globals that `code` reads, or with `WRITES` assigns to, in its inner functions too."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in uses)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant, uses)


def definitions(answer: object) -> Definitions:
    """The global functions, classes and constants that `answer` reads, also through its helpers.

    Data is left out, and so is a name that this code assigns to: a log or a counter changes with
    every run, and the program is still the same.
    """
    found: Definitions = {}
    assigned: set[str] = set()
    waiting, seen = [answer], set()
    while waiting:
        thing = waiting.pop()
        if not isinstance(thing, FunctionType | type) or thing in seen:
            continue
        seen.add(thing)
        waiting.append(getattr(thing, "__wrapped__", None))  # under a decorator
        if isinstance(thing, type):
            waiting += thing.__bases__
            waiting += [getattr(member, "__func__", member) for member in vars(thing).values()]
        elif is_own(thing.__globals__):
            assigned.update(global_names(thing.__code__, WRITES))
            for name in global_names(thing.__code__):
                value = thing.__globals__.get(name)
                if isinstance(value, FunctionType | type | int | float | str):
                    found[thing.__code__, name] = value
                    waiting.append(value)
    return {key: value for key, value in found.items() if key[1] not in assigned}
