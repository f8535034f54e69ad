"""Choose the statements that an answer needs. The rest of the notebook is never run.

A name means what it would at the exercise's check after Run All. If nothing above the check binds
it, the student ran the cells in another order, and the first binding below counts.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from ...exercises import BY_LESSON
from ..catalogue import lesson_sources
from ..editions import student_edition, tags
from .records import Cell, Result, Script, Status
from .statements import Kind, Statement, split

_IMPORTS = (Kind.IMPORT, Kind.SUBMODULE)


@dataclass(frozen=True)
class Handout:
    """A lesson as the student got it."""

    exercises: list[str]
    code: set[str]
    spares: list[Statement]
    """The set-up and the given definitions, for a notebook that has lost them."""


@cache
def handout(lesson: str) -> Handout:
    names, exercises, code, spares = BY_LESSON[lesson[:2]], [], set(), []
    for number, cell in enumerate(student_edition(lesson_sources()[lesson]).cells, 1):
        for statement in split([Cell(number, cell.source)] if cell.cell_type == "code" else []):
            code.add(statement.code)
            if "exercise" in tags(cell) and statement.binds & names.keys():
                exercises += sorted(statement.binds & names.keys())
            elif "setup" in tags(cell) or statement.kind in (Kind.DEFINITION, *_IMPORTS):
                spares.append(statement)
    return Handout(exercises, code, spares)


class Answers:
    """The answers in one notebook."""

    def __init__(self, lesson: str, cells: list[Cell]) -> None:
        self.handout = handout(lesson)
        self.statements = split(cells)
        self.places = {statement: place for place, statement in enumerate(self.statements)}
        self.chosen = {name: self._choose(name) for name in self.handout.exercises}

    def script(self, exercise: str, replaceable: Collection[str] = ()) -> Script | Result:
        """What to run, with the reference for any of `replaceable`; or why nothing can be run."""
        answer = self.chosen[exercise]
        if answer is None:
            advice = f"No code cell defines {exercise}. Was it renamed, or its cell deleted?"
            return Result(Status.NOT_WRITTEN, advice, "missing")
        if self._is_stub(answer):
            return Result(Status.NOT_WRITTEN, "")

        needs, stand_ins = self._gather(exercise, answer, replaceable)
        steps = self._in_order(needs)
        for step in steps:
            if step.kind is Kind.BROKEN:
                return Result(Status.ERROR, step.code, "syntax_error")
            if step.kind is Kind.TRAINING:
                advice = (
                    f"It uses {', '.join(sorted(step.binds))} from cell {step.cell}, which trains "
                    "and is not run here. An answer should work from its arguments."
                )
                return Result(Status.ERROR, advice, "needs_training")
        cells = tuple(Cell(step.cell, step.code) for step in steps)
        return Script(exercise, cells, steps.index(answer), tuple(sorted(stand_ins)))

    def notes(self, exercise: str) -> list[str]:
        """Which version counted, if there are different ones."""
        versions = {
            statement.code
            for statement in self.statements
            if exercise in statement.binds
            and statement.kind in (Kind.DEFINITION, Kind.BROKEN)
            and not self._is_stub(statement)
        }
        answer = self.chosen[exercise]
        if answer is None or len(versions) < 2:
            return []
        return [f"Of its {len(versions)} versions, the one in cell {answer.cell} was graded."]

    def _is_stub(self, statement: Statement) -> bool:
        return statement.kind is Kind.STUB or statement.code in self.handout.code

    def _choose(self, exercise: str) -> Statement | None:
        """The last written definition. A stub or a variable of the same name does not hide it."""
        checks = [self.places[s] for s in self.statements if exercise in s.checks]

        def rank(statement: Statement) -> tuple[int, int]:
            place = self.places[statement]
            if self._is_stub(statement):
                return 1, place
            if statement.kind is Kind.DEFINITION:
                return 3, place
            if statement.kind is Kind.BROKEN or not checks or place < checks[-1]:
                return 2, place
            return 0, place

        return max((s for s in self.statements if exercise in s.binds), key=rank, default=None)

    def _gather(
        self, exercise: str, answer: Statement, replaceable: Collection[str]
    ) -> tuple[dict[Statement, list[Statement]], set[str]]:
        """Every statement needed, with those that must run before it. Also the stand-ins."""
        below = self.statements[self.places[answer] + 1 :]
        checks = [s for s in below if exercise in s.checks]
        checked_at = self.places[
            (checks or [s for s in below if s.cell != answer.cell] or [answer])[0]
        ]
        if checked_at == self.places[answer]:
            checked_at = len(self.statements)

        needs: dict[Statement, list[Statement]] = {}
        stand_ins = set()
        waiting = [answer, *(s for s in self.statements if s.kind is Kind.EVERYWHERE)]
        while waiting:
            statement = waiting.pop()
            if statement in needs:
                continue
            needs[statement] = []
            for name in sorted(statement.uses_now | statement.uses_later):
                if name in replaceable:
                    stand_ins.add(name)
                    continue
                if name in statement.uses_now:
                    needs[statement] += self._sources(name, statement)
                if name in statement.uses_later:
                    waiting += self._sources(name, statement, checked_at)
            waiting += needs[statement]
        return needs, stand_ins

    def _sources(self, name: str, user: Statement, place: int | None = None) -> list[Statement]:
        """The statements that give `name` its value at `place`, or else where `user` stands."""
        if (answer := self.chosen.get(name)) and answer is not user:
            return [answer]
        if answer and place is not None:  # recursion
            return []
        place = self.places.get(user, 0) if place is None else place
        binders = [s for s in self.statements if name in s.binds]
        sound = [s for s in binders if s.kind is not Kind.BROKEN]
        above = [s for s in sound if self.places[s] < place]
        below = [s for s in sound if s is not user and self.places[s] >= place]
        spares = [s for s in self.handout.spares if name in s.binds]
        broken = [s for s in binders if s.kind is Kind.BROKEN]
        # Below the check, the student's own binding is likelier meant than one of the lesson's.
        own = [s for s in below if s.code not in self.handout.code]
        for found in above[-1:] or own[:1] or broken[-1:] * (not spares) or below[:1] or spares[:1]:
            if found.kind in _IMPORTS:
                return [found, *(s for s in sound if s.kind is Kind.SUBMODULE)]
            start = self.places.get(found, place)
            return [found] + [
                s
                for s in self.statements[start + 1 :]
                if name in s.changes
                and s.kind is not Kind.TRAINING
                and (self.places[s] < place if above else s.cell == found.cell)
            ]
        return []

    def _in_order(self, needs: dict[Statement, list[Statement]]) -> list[Statement]:
        """The notebook's order, except that what a statement needs from below moves up."""
        steps: list[Statement] = []
        seen = set()
        stack = [(s, False) for s in sorted(needs, key=lambda s: -self.places.get(s, -1))]
        while stack:
            statement, ready = stack.pop()
            if ready:
                steps.append(statement)
            elif statement not in seen:
                seen.add(statement)
                stack += [(statement, True), *((s, False) for s in reversed(needs[statement]))]
        return steps
