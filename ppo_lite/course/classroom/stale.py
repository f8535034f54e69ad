"""Tell a student who runs a lesson of an earlier edition what to do, before its imports fail."""

import sys
from typing import Any

from IPython import get_ipython

NOTICE = (
    "This notebook is from an earlier edition of the course, so some of its cells may fail.\n"
    "Save and close your lessons, and run `ppo-lite update DIR` in a terminal, where DIR is their\n"
    "folder. It moves your answers and notes into today's lessons, and keeps the old files."
)


def watch_for_stale_lessons() -> None:
    """Look at the cell that is importing the course, and at every cell that runs later."""

    def before_cell(info: Any) -> None:
        _notice(info.raw_cell)

    if shell := get_ipython():
        _notice(shell.user_ns.get("In", [""])[-1])
        shell.events.register("pre_run_cell", before_cell)


def _notice(code: str) -> None:
    if 'if not find_spec("ppo_lite")' not in code:  # only a lesson's set-up has this line
        return
    from .editions import STAMP  # these are slow to import, and a script needs neither
    from .releases import is_stale, released

    stamp = STAMP.search(code)
    if not stamp or any(is_stale(each) for each in released() if each.fingerprint == stamp[0]):
        print(NOTICE, file=sys.stderr, flush=True)
