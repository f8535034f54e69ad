"""Run a notebook from the top, as Run All does, but without the lesson's experiments.

Students also run cells in other orders. So if an answer lacked a name, or the saved execution
counts show another order, further laps follow, in which an error does not end its cell.
"""

import traceback
from collections.abc import Callable
from itertools import groupby

from .....utils.seeding import seeded
from ..results import Mark, Role, Script, Statement, Status, Task
from .judging import special_case
from .marking import Marker
from .names import Names
from .shell import Shell
from .stopping import AskedForInput, Stopped, training_stopped

LAPS = 3
NOT_THEIR_FAULT = (Stopped, AskedForInput, ImportError, OSError)
"""The student's own machine may have got past these, so they do not end a cell."""


class Replay:
    def __init__(
        self, script: Script, known: dict[Task, Mark], send: Callable[[object], None]
    ) -> None:
        self.script, self.send, self.shell = script, send, Shell.start()
        self.stopped = {step.statement: known[step] for step in known if not step.exercise}
        self.names = Names(self.shell.user_ns, self._run_aside)
        self.marker = Marker(script, self.names, known, send)
        self.differs = False
        self.excused: set[str] = set()  # names that are missing through no fault of the student's

    def run(self) -> None:
        places = list(enumerate(self.script.statements))
        as_run = sorted(places, key=lambda each: self.script.ran[each[1].cell])
        counts = [count for count in self.script.ran.values() if count]
        with training_stopped():
            self._lap(0, places)
            for lap in range(1, LAPS):
                reordered = lap == 1 and counts != sorted(counts)
                if not self.marker.reopen(everything=reordered):
                    break
                for spare in self.script.spares:
                    if not any(map(self.names.has, spare.binds)):
                        self.names.put_off(spare)
                self._lap(lap, as_run if reordered else places)

    def _lap(self, lap: int, places: list[tuple[int, Statement]]) -> None:
        for number, group in groupby(places, lambda each: each[1].cell):
            cell = list(group)
            broken = [each for _, each in cell if each.role is Role.BROKEN]
            ended = _syntax_error(broken[0]) if broken and not lap else None
            # Once a cell has gone otherwise than for the student, an error in it proves nothing.
            self.differs = bool(lap) or number in self.script.ran_well
            for place, statement in cell:
                if statement.role is Role.BROKEN:
                    self._lose(statement, _syntax_error(statement))
                elif cause := ended or self.stopped.get(place):
                    self._lose(statement, cause, excused=not ended)
                elif statement.role is Role.EXPERIMENT:
                    self.names.put_off(statement)
                else:
                    self.marker.begin(Task(lap, place))
                    failure = self._run(statement)
                    self.marker.notice(statement)
                    ended = None if self.differs else failure
            self.marker.after_cell(Task(lap, cell[-1][0]), number)
        self.marker.finish(Task(lap, len(places)))

    def _run(self, statement: Statement) -> Mark | None:
        """Returns its failure, if any."""
        self.shell.skipped = False
        error = self.shell.attempt(statement.code)
        self.differs |= self.shell.skipped
        if error is None:
            for name in statement.binds if statement.role is not Role.STUB else ():
                self.names.lost.pop(name, None)
            return None
        needed = (error.name if isinstance(error, NameError) else None) or ""
        cause = self.names.lost.get(needed) or _explain(statement, error)
        ours = needed in self.excused or needed in self.names.waiting  # `del` finds no such name
        self._lose(statement, cause, ours or isinstance(error, NOT_THEIR_FAULT))
        return cause

    def _run_aside(self, statement: Statement) -> None:
        """This may be in the middle of a check, whose random numbers must not change."""
        with seeded(0), training_stopped():
            self._run(statement)

    def _lose(self, statement: Statement, cause: Mark, excused: bool = False) -> None:
        self.differs |= excused
        if statement.role is not Role.STUB:
            self.names.lost |= dict.fromkeys(statement.binds, cause)
            self.excused |= statement.binds if excused else set()


def _syntax_error(statement: Statement) -> Mark:
    return Mark(Status.ERROR, statement.code, "syntax_error")


def _explain(statement: Statement, error: BaseException) -> Mark:
    """What to tell a student whose answer needs `statement`."""
    if isinstance(error, Stopped):
        advice = (
            f"It uses {', '.join(sorted(statement.binds))} from cell {statement.cell}, which "
            "trains and is not run here. An answer should work from its arguments."
        )
        return Mark(Status.ERROR, advice, "needs_training")
    text = traceback.format_exception_only(error)[-1].strip()[:400]
    cause = f"It needs cell {statement.cell}, which raised {text}"
    return special_case(error) or Mark(Status.ERROR, cause, "exception")
