"""Run a notebook from the top, as Run All does, but without the lesson's experiments.

Students also run cells in other orders. So if an answer lacked a name, or the saved execution
counts show another order, the notebook runs again, and an error then does not end its cell.
"""

import traceback
from collections.abc import Callable
from itertools import groupby

from IPython.core.error import UsageError

from ..results import Mark, Role, Script, Stage, Statement, Status
from .dependencies import statements_to_run
from .judging import special_case
from .marking import Marker
from .shell import Shell
from .stopping import AskedForInput, Stopped, stop_training

MOST_RUNS = 3
NOT_THEIR_FAULT = (Stopped, AskedForInput, ImportError, OSError, UsageError)
"""The student's own machine may have got past these, so they do not end a cell."""


class Runner:
    def __init__(self, script: Script, known: dict[Stage, Mark], send: Callable[..., None]) -> None:
        self.script, self.shell = script, Shell.start()
        self.stopped = {stage.statement: known[stage] for stage in known if not stage.exercise}
        self.lost: dict[str, Mark] = {}  # why the statement that should have bound a name did not
        self.excused: set[str] = set()  # names that are missing through no fault of the student's
        self.wanted = set(script.marked)  # and, later, every name that some code failed to find
        self.differs = False
        self.marker = Marker(script, self.shell.user_ns, self.lost, known, send)

    def run(self) -> None:
        places = list(enumerate(self.script.statements))
        as_saved = sorted(places, key=lambda each: self.script.ran[each[1].cell])
        counts = [count for count in self.script.ran.values() if count]
        stop_training()
        self._run_notebook(0, places)
        for run in range(1, MOST_RUNS):
            reordered = run == 1 and counts != sorted(counts)
            if not self.marker.reopen(everything=reordered):
                break
            self.wanted.update(*(self.marker.best(name).missing for name in self.script.marked))
            self.marker.begin(Stage(run, -1))
            for spare in self.script.spares:
                if spare.binds and not spare.binds & self.shell.user_ns.keys():
                    self.shell.attempt(spare.code)
            self._run_notebook(run, as_saved if reordered else places)

    def _run_notebook(self, run: int, places: list[tuple[int, Statement]]) -> None:
        chosen = statements_to_run(places, self.wanted)
        for number, group in groupby(places, lambda each: each[1].cell):
            cell = list(group)
            broken = [each for _, each in cell if each.role is Role.BROKEN]
            ended = _syntax_error(broken[0]) if broken and not run else None
            # Once a cell has gone otherwise than for the student, an error in it proves nothing.
            self.differs = bool(run) or number in self.script.ran_well
            for place, statement in cell:
                if statement.role is Role.BROKEN:
                    self._lose(statement, _syntax_error(statement))
                elif cause := ended or self.stopped.get(place):
                    self._lose(statement, cause, excused=not ended)
                elif place in chosen:
                    self.marker.begin(Stage(run, place))
                    failure = self._run_statement(statement)
                    self.marker.notice(statement)
                    ended = None if self.differs else failure
                else:
                    self.excused |= statement.binds
            self.marker.after_cell(Stage(run, cell[-1][0]), number)
        self.marker.finish(Stage(run, len(places)))

    def _run_statement(self, statement: Statement) -> Mark | None:
        """Returns its failure, if any."""
        self.shell.skipped = False
        error = self.shell.attempt(statement.code)
        self.differs |= self.shell.skipped
        if error is None:
            for name in statement.binds if statement.role is not Role.STUB else ():
                self.lost.pop(name, None)
            return None
        missing = (error.name if isinstance(error, NameError) else None) or ""
        self.wanted.add(missing)
        cause = self.lost.get(missing) or _explain(statement, error)
        ours = missing in self.excused or statement.role is Role.EXPERIMENT
        self._lose(statement, cause, ours or isinstance(error, NOT_THEIR_FAULT))
        return cause

    def _lose(self, statement: Statement, cause: Mark, excused: bool = False) -> None:
        self.differs |= excused
        if statement.role is not Role.STUB:
            self.lost |= dict.fromkeys(statement.binds, cause)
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
