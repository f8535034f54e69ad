"""Give a submission a process of its own, and hold that process to its limits."""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

import psutil

from ...checker.exercise import Trial
from ...exercises import EXERCISES
from . import examiner
from .limits import TRIAL_FACTOR, Limits
from .records import Result, Script, Status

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
IDLE_SHARE = 0.02
"""Code that uses less of a core than this, over a second, is waiting for something."""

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
    """Runs the scripts of one submission. A process that had to be stopped is replaced."""

    def __init__(self, context: Any, home: Path, limits: Limits, cancel: threading.Event) -> None:
        self.context, self.home, self.limits, self.cancel = context, home, limits, cancel
        self.process: Any = None
        self.cleanup = contextlib.ExitStack()

    def run(self, script: Script) -> Result:
        if self.process is None:
            self._start()
        trains = isinstance(EXERCISES[script.exercise], Trial)
        seconds = self.limits.seconds * (TRIAL_FACTOR if trains else 1)
        try:
            result = self._watch(script, seconds)
        except (EOFError, OSError, psutil.NoSuchProcess):
            with _bookkeeping:
                self.process.join(1)
                code = self.process.exitcode
            result = Result(Status.CRASHED, f"It ended or crashed Python (exit code {code}).")
        if result.status in (Status.TIMEOUT, Status.OUT_OF_MEMORY, Status.CRASHED):
            self.close()
        return result

    def close(self) -> None:
        self.cleanup.close()
        self.process = None

    def _start(self) -> None:
        scratch = self.cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="ppo-lite-", ignore_cleanup_errors=True)
        )
        self.connection, theirs = self.context.Pipe()
        self.cleanup.callback(self.connection.close)
        self.process = self.context.Process(
            target=examiner.serve, args=(theirs, scratch, str(self.home)), daemon=True
        )
        with _bookkeeping, theirs:
            self.process.start()
        self.cleanup.callback(self._kill)
        try:
            self.connection.recv()  # importing torch is not charged to the student
        except EOFError:
            raise OSError("A grading process failed to start. Its error is above.") from None

    def _watch(self, script: Script, seconds: float) -> Result:
        family = self._family()
        cpu_before, memory_before = _usage(family)
        mark, cpu_at_mark, waited = time.monotonic(), cpu_before, 0.0
        self.connection.send(script)
        while not self.connection.poll(POLL_SECONDS):
            if self.cancel.is_set():
                raise CancelledError
            cpu, memory = _usage(family)
            if (elapsed := time.monotonic() - mark) >= 1:
                waited += 1 if cpu - cpu_at_mark < IDLE_SHARE * elapsed else 0
                mark, cpu_at_mark = time.monotonic(), cpu
                family = self._family()  # not at every poll: it reads every process on the machine
            if memory - memory_before > self.limits.megabytes * 10**6:
                advice = (
                    f"It was stopped for using over {self.limits.megabytes:g} MB of memory. "
                    "Look for a list that grows without end, or a huge tensor."
                )
                return Result(Status.OUT_OF_MEMORY, advice)
            if cpu - cpu_before > seconds:
                advice = f"It was stopped after computing for {seconds:g} s. Does every loop end?"
                return Result(Status.TIMEOUT, advice)
            if waited > seconds:
                advice = f"It was stopped after waiting for {seconds:g} s. Does it sleep?"
                return Result(Status.TIMEOUT, advice)
        return self.connection.recv()

    def _family(self) -> list[psutil.Process]:
        process = psutil.Process(self.process.pid)
        return [process, *process.children(recursive=True)]

    def _kill(self) -> None:
        with _bookkeeping:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in self._family() if self.process.is_alive() else ():
                    with contextlib.suppress(psutil.Error):
                        process.kill()
            self.process.join()
            self.process.close()


def _usage(processes: list[psutil.Process]) -> tuple[float, int]:
    """Their CPU seconds, with those of children that have ended, and their resident bytes."""
    cpu, memory = 0.0, 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            cpu += sum(process.cpu_times()[:4])
            memory += process.memory_info().rss
    return cpu, memory
