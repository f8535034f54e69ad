"""Measure what each step of a grading process uses, and say when that is over the limits."""

import contextlib
import time
from collections import defaultdict

import psutil

from .limits import Limits
from .results import Mark, Status, Task

IDLE_SHARE = 0.02
"""Code that uses less of a core than this, over a second, is waiting for something."""
HOARD = 3
"""A notebook's statements together may keep this many times the memory of one."""


def family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


class Meter:
    def __init__(self, pid: int, limits: Limits) -> None:
        self.pid, self.limits, self.processes = pid, limits, [psutil.Process(pid)]
        self.computed: dict[Task | None, float] = defaultdict(float)
        self.waited: dict[Task | None, float] = defaultdict(float)
        self.step: Task | None = None
        self.cpu, self.memory = 0.0, 0
        self.at_start = 0

    def turn_to(self, step: Task) -> None:
        """Charge what follows to `step`. A statement's turn comes again after a check inside it."""
        self._read()
        self.at_start = self.at_start or self.memory
        self.step, self.at_step = step, self.memory
        self.mark, self.cpu_at_mark = time.monotonic(), self.cpu

    def overrun(self, seconds: float) -> Mark | None:
        self._read()
        if (elapsed := time.monotonic() - self.mark) >= 1:
            self.waited[self.step] += self.cpu - self.cpu_at_mark < IDLE_SHARE * elapsed
            self.mark, self.cpu_at_mark = time.monotonic(), self.cpu
            self.processes = family(self.pid)  # not each time: it reads the machine's every process
        hoard = 0 if self.step and self.step.exercise else self.memory - self.at_start
        if max(self.memory - self.at_step, hoard / HOARD) > self.limits.megabytes * 10**6:
            advice = (
                f"It was stopped for using over {self.limits.megabytes:g} MB of memory. "
                "Look for a list that grows without end, or a huge tensor."
            )
            return Mark(Status.OUT_OF_MEMORY, advice)
        if self.computed[self.step] > seconds:
            advice = f"It was stopped after computing for {seconds:g} s. Does every loop end?"
            return Mark(Status.TIMEOUT, advice)
        if self.waited[self.step] > seconds:
            advice = f"It was stopped after waiting for {seconds:g} s. Does it sleep?"
            return Mark(Status.TIMEOUT, advice)
        return None

    def _read(self) -> None:
        """Their CPU seconds, with those of children that have ended, and their resident bytes."""
        cpu, self.memory = 0.0, 0
        for process in self.processes:
            with contextlib.suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:4])
                self.memory += process.memory_info().rss
        self.computed[self.step] += max(cpu - self.cpu, 0)
        self.cpu = cpu
