"""Give a submission a process of its own, and hold that process to its limits."""

import contextlib
import json
import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...checker.exercise import Exercise
from ...lessons import EXERCISES
from .limits import MOST_STOPS, PATIENCE, TRIAL_FACTOR, Limits
from .meter import Meter
from .records import Submission
from .replay import process
from .results import Mark, Script, Stage, Status
from .workspace import furnish

# Either way a process starts from a state that no student's code has touched. A fork server only
# saves importing torch again, which takes longer than most lessons' checks.
START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # or a student's random.py in the current folder is everybody's
    "MPLBACKEND": "agg",  # plt.show() opens no window
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
INHERITED = (
    *("HOME", "USER", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONUTF8"),
    *("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
)
"""The only variables that a notebook gets from the teacher: Python may need them to start."""
POLL_SECONDS = 0.05
MESSAGE_BYTES = 10**6
GARBLED = Mark(Status.CRASHED, "It disturbed the messages that its process sends to the grader.")

_bookkeeping = threading.Lock()  # multiprocessing's record of its children is not thread-safe


@contextlib.contextmanager
def process_context(confined: bool) -> Iterator[Any]:
    """The multiprocessing context for a batch of `Supervisor`s.

    The environment is cleaned here, before any process starts. A variable that is deleted later
    stays in the memory of that process, and of every copy of it.
    """
    context = multiprocessing.get_context(START_METHOD)
    if START_METHOD == "forkserver":  # torch imports _dynamo when the first optimiser is made
        sandbox = ["nono_py", "pyseccomp"] if confined else []
        context.set_forkserver_preload([process.__name__, "torch._dynamo", *sandbox])
    before = dict(os.environ)
    if sys.platform != "win32":  # which needs many more, and has no sandbox to keep a secret in
        for name in before.keys() - INHERITED:
            del os.environ[name]
    os.environ.update(ENVIRONMENT)
    try:
        yield context
    finally:
        for name in ENVIRONMENT:
            del os.environ[name]
        os.environ.update(before)


@dataclass
class Supervisor:
    """Runs one notebook. If a stage must be stopped, a new process runs it again without that."""

    context: Any
    submission: Submission
    limits: Limits
    confined: bool
    scratch: Path
    """The batch's temporary folder. Each process gets a folder of its own inside it."""
    cancel: threading.Event

    def run(self, script: Script) -> dict[str, Mark]:
        self.known: dict[Stage, Mark] = {}
        self.marks: dict[str, Mark] = {}
        self.stage: Stage | None = None
        self.stops = 0
        while failure := self._try(script):
            if self.stage is None:
                raise OSError("A grading process failed to start. Its error is above.")
            self.stops += 1
            if self.stage in self.known or self.stops > MOST_STOPS:
                break
            if not self.stage.exercise:
                cell = script.statements[min(self.stage.statement, len(script.statements) - 1)].cell
                failure = replace(failure, message=f"It needs cell {cell}. {failure.message}")
            self.known[self.stage] = failure
        return {name: self.marks.get(name, failure or GARBLED) for name in script.marked}

    def _try(self, script: Script) -> Mark | None:
        """Run the notebook in a new process. Returns why that did not reach the end, if not."""
        with contextlib.ExitStack() as cleanup:
            temporary = tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True)
            scratch = Path(cleanup.enter_context(temporary))
            folder = furnish(self.submission, scratch)
            connection, theirs = self.context.Pipe(duplex=False)
            cleanup.callback(connection.close)
            self.process = self.context.Process(
                target=process.serve,
                args=(theirs, script, self.known, scratch, folder, self.confined),
                daemon=True,
            )
            with _bookkeeping, theirs:
                self.process.start()
            cleanup.callback(self._kill)
            try:
                return self._watch(connection)
            except (ValueError, TypeError, RecursionError):
                return GARBLED
            except (EOFError, OSError):
                with _bookkeeping:
                    self.process.join(1)
                    code = self.process.exitcode
                return Mark(Status.CRASHED, f"It ended or crashed Python (exit code {code}).")

    def _watch(self, connection: Any) -> Mark | None:
        self.stage, meter = None, Meter(self.process.pid, self.limits)
        while not self.cancel.is_set():
            if not connection.poll(POLL_SECONDS):
                # Starting Python and importing torch are not charged to the student.
                if self.stage and (failure := meter.overrun(self._seconds(self.stage))):
                    return failure
                continue
            match json.loads(connection.recv_bytes(MESSAGE_BYTES)):
                case ["begin", stage]:
                    self.stage = _read_stage(stage)
                    meter.turn_to(self.stage)
                case ["judged", stage, mark]:
                    self.known[_read_stage(stage)] = _read_mark(mark)
                case ["mark", str(name), mark]:
                    self.marks[name] = _read_mark(mark)
                case message:
                    return None if message == ["end"] else GARBLED
        raise CancelledError

    def _seconds(self, stage: Stage) -> float:
        if not stage.exercise:
            return self.limits.seconds / (1 if self.stops < PATIENCE else 10)
        quick = isinstance(EXERCISES.get(stage.exercise), Exercise)
        return self.limits.seconds * (1 if quick else TRIAL_FACTOR)

    def _kill(self) -> None:
        with _bookkeeping:
            self.process.kill()
            self.process.join()
            self.process.close()


def _read_stage(data: object) -> Stage:
    match data:
        case [int(run), int(statement), str(exercise), int(turn)] if statement >= -1:
            return Stage(run, statement, exercise, turn)
    raise ValueError("This is no stage.")


def _read_mark(data: object) -> Mark:
    match data:
        case [str(status), str(message), str(mistake), [*notes], [*missing]]:
            return Mark(
                Status(status), message, mistake, (*map(str, notes),), (*map(str, missing),)
            )
    raise ValueError("This is no mark.")
