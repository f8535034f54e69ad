"""Count the seconds under a cell that runs for long, so that it does not look hung."""

import threading
import time
from typing import Any

from IPython import get_ipython
from IPython.display import display

PATIENCE = 4.0
"""The seconds for which a cell may run in silence."""


class Heartbeat:
    """IPython calls `start` before each cell, and `stop` after it."""

    def __init__(self) -> None:
        self.finished = threading.Event()
        self.thread: threading.Thread | None = None

    def start(self, _cell: Any) -> None:
        # A program that runs a notebook takes no typing, and has nobody to reassure.
        if get_ipython().kernel.get_parent()["content"].get("allow_stdin") and not self.thread:
            self.finished.clear()
            self.thread = threading.Thread(target=self._count, daemon=True)
            self.thread.start()

    def stop(self, _result: Any) -> None:
        self.finished.set()
        if self.thread:
            self.thread.join()
        self.thread = None

    def _count(self) -> None:
        began = time.monotonic()

        def line() -> dict[str, str]:
            return {"text/plain": f"Still running, for {time.monotonic() - began:.0f} s so far."}

        if not self.finished.wait(PATIENCE):
            output = display(line(), raw=True, display_id=True)
            while not self.finished.wait(1):
                output.update(line(), raw=True)
            output.update({"text/plain": ""}, raw=True)


_HEARTBEAT = Heartbeat()


def show_signs_of_life() -> None:
    """From the next cell on. Outside a notebook, or a second time, this does nothing."""
    shell = get_ipython()
    if hasattr(shell, "kernel"):
        shell.events.register("pre_run_cell", _HEARTBEAT.start)
        shell.events.register("post_run_cell", _HEARTBEAT.stop)
