"""Give a submission a process of its own, and hold that process to its limits."""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from ...checker.exercise import Exercise
from ...lessons import EXERCISES
from .limits import MOST_STOPS, PATIENCE, TRIAL_FACTOR, Limits
from .meter import Meter, family
from .records import Submission
from .replay import examiner
from .results import Mark, Script, Status, Task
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
POLL_SECONDS = 0.05

_bookkeeping = threading.Lock()  # multiprocessing's record of its children is not thread-safe


@contextlib.contextmanager
def process_context() -> Iterator[Any]:
    """The multiprocessing context for a batch of `Supervisor`s."""
    context = multiprocessing.get_context(START_METHOD)
    if START_METHOD == "forkserver":  # torch imports _dynamo when the first optimiser is made
        context.set_forkserver_preload([examiner.__name__, "torch._dynamo"])
    before = {name: os.environ[name] for name in ENVIRONMENT if name in os.environ}
    os.environ.update(ENVIRONMENT)
    try:
        yield context
    finally:
        for name in ENVIRONMENT:
            del os.environ[name]
        os.environ.update(before)


class Supervisor:
    """Runs one notebook. If a step must be stopped, a new process runs it again without that."""

    def __init__(
        self, context: Any, submission: Submission, limits: Limits, cancel: threading.Event
    ) -> None:
        self.context, self.submission, self.limits = context, submission, limits
        self.cancel = cancel
        self.known: dict[Task, Mark] = {}
        self.results: dict[str, Mark] = {}
        self.step: Task | None = None
        self.stops = 0

    def run(self, script: Script) -> dict[str, Mark]:
        while failure := self._try(script):
            if self.step is None:
                raise OSError("A grading process failed to start. Its error is above.")
            self.stops += 1
            if self.step in self.known or self.stops > MOST_STOPS:
                return {name: self.results.get(name, failure) for name in script.marked}
            if not self.step.exercise:
                cell = script.statements[min(self.step.statement, len(script.statements) - 1)].cell
                failure = replace(failure, message=f"It needs cell {cell}. {failure.message}")
            self.known[self.step] = failure
        return {name: self.results[name] for name in script.marked}

    def _try(self, script: Script) -> Mark | None:
        """Run the notebook in a new process. Returns why that did not reach the end, if not."""
        with contextlib.ExitStack() as cleanup:
            scratch = cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix="ppo-lite-", ignore_cleanup_errors=True)
            )
            folder = furnish(self.submission, Path(scratch))
            connection, theirs = self.context.Pipe(duplex=False)
            cleanup.callback(connection.close)
            self.process = self.context.Process(
                target=examiner.serve,
                args=(theirs, script, self.known, scratch, str(folder)),
                daemon=True,
            )
            with _bookkeeping, theirs:
                self.process.start()
            cleanup.callback(self._kill)
            try:
                return self._watch(connection)
            except (EOFError, OSError, psutil.NoSuchProcess):
                with _bookkeeping:
                    self.process.join(1)
                    code = self.process.exitcode
                return Mark(Status.CRASHED, f"It ended or crashed Python (exit code {code}).")

    def _watch(self, connection: Any) -> Mark | None:
        self.step, meter = None, Meter(self.process.pid, self.limits)
        while not self.cancel.is_set():
            if not connection.poll(POLL_SECONDS):
                # Starting Python and importing torch are not charged to the student.
                if self.step and (failure := meter.overrun(self._seconds(self.step))):
                    return failure
                continue
            match connection.recv():
                case None:
                    return None
                case Task() as step:
                    self.step = step
                    meter.turn_to(step)
                case (step, result):
                    self.known[step] = result
                case results:
                    self.results |= results
        raise CancelledError

    def _seconds(self, step: Task) -> float:
        if not step.exercise:
            return self.limits.seconds / (1 if self.stops < PATIENCE else 10)
        quick = isinstance(EXERCISES.get(step.exercise), Exercise)
        return self.limits.seconds * (1 if quick else TRIAL_FACTOR)

    def _kill(self) -> None:
        with _bookkeeping:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in family(self.process.pid) if self.process.is_alive() else ():
                    with contextlib.suppress(psutil.Error):
                        process.kill()
            self.process.join()
            self.process.close()
