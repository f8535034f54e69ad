"""The process that runs one student's code. It takes scripts, and sends back results."""

import ast
import builtins
import codeop
import getpass
import linecache
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from IPython.display import display

from ...checker.borrowing import ADVICE, Borrowed, disabled, off_limits
from ...checker.checking import check
from ...checker.verdict import Verdict
from ...display.figures import prepare
from ...exercises import EXERCISES
from .records import Result, Script, Status

MESSAGE_CHARACTERS = 4000
BORROWED = Result(Status.BORROWED, ADVICE)


class AskedForInput(BaseException):
    """Not an Exception, so that a loop which asks again after any error still ends."""


def serve(connection: Connection, scratch: str, home: str) -> None:
    """Work in the folder `scratch`. The student's own modules, if any, are in `home`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the supervisor decides what an interrupt ends
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.chdir(scratch)
    sys.dont_write_bytecode = True
    sys.path.append(home)
    builtins.input = getpass.getpass = sys.breakpointhook = _refuse_input
    connection.send("ready")
    while True:
        connection.send(examine(connection.recv()))


def examine(script: Script) -> Result:
    prepare(0)
    forbidden = off_limits(script.exercise)
    with disabled(forbidden):
        answer, failures = _load(script)
    raised: list[BaseException] = []

    def watched(*arguments: Any, **keywords: Any) -> Any:
        try:
            with disabled(forbidden):
                return answer(*arguments, **keywords)
        except BaseException as error:
            raised[:] = raised or [error]
            raise

    try:
        verdict = check(script.exercise, watched if callable(answer) else answer)
    except KeyboardInterrupt:
        return Result(Status.ERROR, "It raised KeyboardInterrupt.", "exception")
    if any(isinstance(error, Borrowed) for error in raised):
        return BORROWED
    if failures and verdict.mistake in ("exception", "not_a_function"):
        cell, error = failures[0]
        text = traceback.format_exception_only(error)[-1].strip()[:400]
        cause = Result(Status.ERROR, f"It needs cell {cell}, which raised {text}", "exception")
        return _special_case(error) or cause
    if raised and not verdict and (result := _special_case(raised[0])):
        return result
    return _from_verdict(verdict)


def _load(script: Script) -> tuple[Any, list[tuple[int, BaseException]]]:
    """The answer, and the cells that failed on the way. As in Jupyter, those stop nothing."""
    namespace: dict[str, Any] = {"__name__": "__main__", "display": display}
    stand_ins = {name: EXERCISES[name].solution for name in script.stand_ins}
    compiler = codeop.Compile()  # remembers imports from __future__
    answer, failures = None, []
    for step, (cell, code) in enumerate(script.steps):
        name = f"cell {cell}, step {step}"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        before = dict(namespace)
        namespace |= stand_ins
        try:
            exec(compiler(ast.parse(code), name, "exec"), namespace)  # type: ignore[arg-type]
        except BaseException as error:  # exit() too
            failures.append((cell, error))
        if code.endswith(" import *"):  # it must not replace the student's other answers
            namespace |= {name: before[name] for name in before.keys() & EXERCISES.keys()}
        if step == script.answer_step:
            answer = namespace.get(script.exercise)
    namespace |= stand_ins
    return answer, failures


def _special_case(error: BaseException) -> Result | None:
    if isinstance(error, Borrowed):
        return BORROWED
    if isinstance(error, AskedForInput):
        advice = "It waits for typing, through input() or a debugger. Nobody types during grading."
        return Result(Status.ERROR, advice, "asks_for_input")
    if isinstance(error, SystemExit):
        return Result(Status.ERROR, "It calls exit(). Return the result instead.", "exits")
    if isinstance(error, MemoryError):
        return Result(Status.OUT_OF_MEMORY, "It asked for more memory than there is.")
    return None


def _from_verdict(verdict: Verdict) -> Result:
    message = f"{verdict.summary}\n\n{verdict.details}".strip()[:MESSAGE_CHARACTERS]
    if verdict.passed:
        return Result(Status.PASSED, message)
    if verdict.mistake == "not_written":
        return Result(Status.NOT_WRITTEN, "It still reaches a `raise NotImplementedError`.")
    if verdict.mistake == "not_a_function":
        return Result(Status.ERROR, f"{verdict.exercise} is not a function.", verdict.mistake)
    status = Status.ERROR if verdict.mistake == "exception" else Status.WRONG
    return Result(status, message, verdict.mistake or "")


def _refuse_input(*_arguments: object, **_keywords: object) -> NoReturn:
    raise AskedForInput


def _end_with_supervisor() -> None:
    """An endless loop must not outlive a grader that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
