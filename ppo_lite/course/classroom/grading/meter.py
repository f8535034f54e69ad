"""Measure what each stage of a grading process uses, and say when that is over the limits."""

import time
from collections import defaultdict

import psutil

from .limits import Limits
from .results import Mark, Stage, Status

IDLE_SHARE = 0.02
"""Code that uses less of a core than this, over a second, is waiting for something."""
HOARD = 3
"""A notebook's statements together may keep this many times the memory of one."""


class Meter:
    def __init__(self, pid: int, limits: Limits) -> None:
        self.pid, self.limits = pid, limits
        self.computed: dict[Stage | None, float] = defaultdict(float)
        self.waited: dict[Stage | None, float] = defaultdict(float)
        self.stage: Stage | None = None
        self.cpu, self.memory = 0.0, 0
        self.at_start = 0

    def turn_to(self, stage: Stage) -> None:
        """Charge what follows to `stage`. A statement goes on after a check inside it."""
        self._read()
        self.at_start = self.at_start or self.memory
        self.stage, self.at_stage = stage, self.memory
        self.mark, self.cpu_at_mark = time.monotonic(), self.cpu

    def overrun(self, seconds: float) -> Mark | None:
        self._read()
        if (elapsed := time.monotonic() - self.mark) >= 1:
            self.waited[self.stage] += self.cpu - self.cpu_at_mark < IDLE_SHARE * elapsed
            self.mark, self.cpu_at_mark = time.monotonic(), self.cpu
        hoard = 0 if self.stage and self.stage.exercise else self.memory - self.at_start
        if max(self.memory - self.at_stage, hoard / HOARD) > self.limits.megabytes * 10**6:
            advice = (
                f"It was stopped for using over {self.limits.megabytes:g} MB of memory. "
                "Look for a list that grows without end, or a huge tensor."
            )
            return Mark(Status.OUT_OF_MEMORY, advice)
        if self.computed[self.stage] > seconds:
            advice = f"It was stopped after computing for {seconds:g} s. Does every loop end?"
            return Mark(Status.TIMEOUT, advice)
        if self.waited[self.stage] > seconds:
            advice = f"It was stopped after waiting for {seconds:g} s. Does it sleep?"
            return Mark(Status.TIMEOUT, advice)
        return None

    def _read(self) -> None:
        try:
            process = psutil.Process(self.pid)
            cpu, self.memory = sum(process.cpu_times()[:2]), process.memory_info().rss
        except psutil.NoSuchProcess:  # its unread messages say whether it ended well
            return
        self.computed[self.stage] += cpu - self.cpu
        self.cpu = cpu
