"""A notebook's names. A statement can be put off, and then runs when one of its names is read."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..results import Mark, Statement


@dataclass
class _PutOff:
    """A statement, with the names as they were at its place in the notebook."""

    statement: Statement
    values: dict[str, Any]
    waiting: dict[str, "_PutOff"]
    done: bool = False


class Names(dict[str, Any]):
    """Takes the place of the built-ins, where Python looks for any name that the notebook lacks."""

    def __init__(self, notebook: dict[str, Any], run: Callable[[Statement], object]) -> None:
        super().__init__()
        self.notebook, self.run = notebook, run
        self.waiting: dict[str, _PutOff] = {}
        self.lost: dict[str, Mark] = {}
        """Why the statement that should have bound a name did not."""
        self.missed: set[str] = set()
        self["__import__"], self["__build_class__"] = builtins.__import__, builtins.__build_class__
        notebook["__builtins__"] = self

    def put_off(self, statement: Statement) -> None:
        if statement.binds:
            later = _PutOff(statement, dict(self.notebook), self.waiting)
            self.waiting = self.waiting | dict.fromkeys(statement.binds, later)
            for name in statement.binds:
                self.notebook.pop(name, None)

    def has(self, name: str) -> bool:
        return name in self.notebook or name in self.waiting

    def __missing__(self, name: str) -> Any:
        if later := self.waiting.get(name):
            self._catch_up(later)
            if name in later.values:
                return self.notebook.setdefault(name, later.values[name])
        if name not in vars(builtins):
            self.missed.add(name)
        return vars(builtins)[name]

    def _catch_up(self, later: _PutOff) -> None:
        if later.done:
            return
        later.done, values, waiting = True, dict(self.notebook), self.waiting
        self._become(later.values, later.waiting)
        try:
            self.run(later.statement)
            later.values = dict(self.notebook)
        finally:
            self._become(values, waiting)

    def _become(self, values: dict[str, Any], waiting: dict[str, _PutOff]) -> None:
        self.notebook.clear()
        self.notebook.update(values)
        self.waiting = waiting
