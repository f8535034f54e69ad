"""Take the place of `check` in the notebook, and settle which verdict is the mark.

An exercise passes if it passes at one of its checks. If the student's last version of it meets no
check, that version is judged after its cell.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any, NamedTuple

from ..... import course
from ....checker.checking import BY_NAME
from ....checker.own_code import is_own
from ....checker.verdict import Verdict
from ....lessons import EXERCISES
from ..results import Mark, Role, Script, Statement, Status, Task
from .judging import judge
from .names import Names
from .stopping import Stopped

MOST_TURNS = 50
"""Judgings during one statement, which may be a loop without end."""


class Attempt(NamedTuple):
    answer: Any
    result: Mark
    named: bool
    """Whether the answer went by the exercise's name."""
    at_check: bool
    cell: int

    def rank(self) -> tuple[bool, ...]:
        result, written = self.result, self.result.status is not Status.NOT_WRITTEN
        return result.passed, self.named, written, not result.missing, self.at_check


class Marker:
    def __init__(
        self,
        script: Script,
        names: Names,
        known: dict[Task, Mark],
        send: Callable[[object], None],
    ) -> None:
        self.script, self.names, self.known, self.send = script, names, known, send
        self.open = set(script.marked)
        self.attempts: dict[str, list[Attempt]] = defaultdict(list)
        self.written: dict[str, tuple[Any, int]] = {}  # the student's last version, and its cell
        self.seen: dict[str, Any] = {}
        self.step, self.turn = Task(0, 0), 0
        vars(course).update(
            check=self.check, challenge=self.check, use=self.use, tally=lambda lesson=None: None
        )

    def begin(self, step: Task) -> None:
        self.step, self.turn = step, 0
        self.send(step)

    def check(self, name: str, answer: Any = BY_NAME) -> Verdict:
        bound = self.names.notebook.get(name, BY_NAME)
        answer = bound if answer is BY_NAME else answer
        if name in self.open and answer is not BY_NAME:
            self._attempt(name, answer, named=answer is bound, at_check=True)
        if name not in self.script.marked:
            return Verdict(name, True, "")
        return Verdict(name, (best := self._best(name)).passed, best.message)

    def use(self, name: str, answer: Any = BY_NAME) -> Any:
        """An answer that passes does what the reference does, so this need not judge it."""
        answer = self.names.notebook.get(name) if answer is BY_NAME else answer
        return answer if self._has_passed(name, answer) else EXERCISES[name].solution

    def notice(self, statement: Statement) -> None:
        """A stub, a variable or the package's function of the same name hides no answer."""
        for name in self.script.marked:
            value = self.names.notebook.get(name)
            if value is not self.seen.get(name) and statement.role is Role.OWN and callable(value):
                inner = inspect.unwrap(value)  # under a library's decorator
                own = not isinstance(inner, FunctionType) or is_own(inner.__globals__)
                if own or not (name in self.written or self.attempts[name]):
                    self.written[name] = value, statement.cell
            self.seen[name] = value

    def after_cell(self, step: Task, cell: int) -> None:
        """Judge a last version that no check will meet, before later cells change its helpers."""
        for name, (answer, origin) in self.written.items():
            if origin == cell and name in self.open and not self._judged(name, answer):
                below = (each for each in self.script.statements if each.cell > cell)
                checks = re.compile(rf"(check|challenge)\('{name}'")
                if not any(name in each.binds or checks.search(each.code) for each in below):
                    self.step = step
                    self._attempt(name, answer, named=True, at_check=False)

    def finish(self, step: Task) -> None:
        self.step, self.turn = step, 0
        for name in self.script.marked:
            last = self.written.get(name, [self.names.notebook.get(name)])[0]
            if name in self.open and last is not None and not self._judged(name, last):
                self._attempt(name, last, named=bool(self.written.get(name)), at_check=False)
        self._report(self.script.marked)

    def reopen(self, everything: bool) -> bool:
        """Choose the failed exercises that another lap might save. Are there any?"""
        statements = (*self.script.statements, *self.script.spares)
        bound = set(self.names.notebook).union(*(each.binds for each in statements))
        failed = {
            name: best for name in self.script.marked if not (best := self._best(name)).passed
        }
        self.open = {
            name
            for name, result in failed.items()
            if result.missing & bound
            or (self._versions(name) and name not in self.written)
            or (everything and name in self.written)
        }
        return bool(self.open)

    def _attempt(self, name: str, answer: Any, named: bool, at_check: bool) -> None:
        """A fault costs one exercise: where an answer calls an earlier one, the reference runs."""
        exercises, notebook = self.script.exercises, self.names.notebook
        earlier = exercises[: exercises.index(name)] if name in exercises else exercises
        doubtful = {e: notebook.get(e) for e in earlier if not self._has_passed(e, notebook.get(e))}
        result = self._judge(name, answer, doubtful)
        runaways = (Status.TIMEOUT, Status.OUT_OF_MEMORY, Status.CRASHED)
        safe = not any(self._best(other).status in runaways for other in result.stood_in)
        # An answer may make up for the slip in the earlier one, and pass in the notebook.
        if result.stood_in and not result.passed and safe:
            as_written = self._judge(name, answer, {})
            result = as_written if as_written.passed else result
        if result.passed and self.step.lap:
            note = (
                "It passed when the cells ran a second time. Restart and Run All may not reach it."
            )
            result = replace(result, notes=(note,))
        value, cell = self.written.get(name, (None, 0))
        self.attempts[name].append(
            Attempt(answer, result, named, at_check, cell if value is answer else 0)
        )
        if result.passed:
            self.open.discard(name)
        self._report([name])

    def _judge(self, name: str, answer: Any, stand_ins: dict[str, Any]) -> Mark:
        self.turn += 1
        if self.turn > MOST_TURNS:
            raise Stopped
        step = self.step._replace(exercise=name, turn=self.turn)
        if step not in self.known:
            self.send(step)
            self.known[step] = judge(name, answer, self.names, stand_ins)
            self.send((step, self.known[step]))
            self.send(self.step)
        return self.known[step]

    def _judged(self, name: str, answer: Any) -> bool:
        return any(each.answer is answer for each in self.attempts[name])

    def _has_passed(self, name: str, answer: Any) -> bool:
        return any(each.answer is answer and each.result.passed for each in self.attempts[name])

    def _versions(self, name: str) -> dict[str, Statement]:
        binding = (each for each in self.script.statements if name in each.binds)
        return {each.code: each for each in binding if each.role in (Role.OWN, Role.BROKEN)}

    def _best(self, name: str) -> Mark:
        best = max(reversed(self.attempts[name]), key=Attempt.rank, default=None)
        if (best is None or best.result.status is Status.NOT_WRITTEN) and name in self.names.lost:
            return self.names.lost[name]
        if best is None:
            advice = f"No code cell defines {name}. Was it renamed, or its cell deleted?"
            return Mark(Status.NOT_WRITTEN, advice, "missing")
        count = sum(code.startswith(("def ", "@")) for code in self._versions(name))
        if count < 2 or not best.cell:
            return best.result
        note = f"Of its {count} versions, the one in cell {best.cell} was graded."
        return replace(best.result, notes=(*best.result.notes, note))

    def _report(self, names: list[str] | tuple[str, ...]) -> None:
        self.send({name: self._best(name) for name in names})
