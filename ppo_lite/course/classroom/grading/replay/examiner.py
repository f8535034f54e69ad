"""The process that runs one student's code, and tells its supervisor what it is doing.

It sends a `Task` before each piece of work, a `(Task, Mark)` after each judging, the results so
far as a dict whenever they change, and None at the end.
"""

import builtins
import getpass
import multiprocessing
import os
import signal
import site
import sys
import threading
from multiprocessing.connection import Connection

from ....display.figures import prepare
from ..results import Mark, Script, Task
from .laps import Replay
from .stopping import refuse_input


def serve(
    connection: Connection, script: Script, known: dict[Task, Mark], home: str, folder: str
) -> None:
    """Run `script` in `folder`. The `known` steps are not done again: an earlier process did them,
    or was stopped in them. `home` takes whatever would be written to the user's home folder.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the supervisor decides what an interrupt ends
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    os.chdir(folder)
    os.environ.update(HOME=home, USERPROFILE=home, IPYTHONDIR=home)
    sys.dont_write_bytecode = True
    packages = (place for place, path in enumerate(sys.path) if path in site.getsitepackages())
    sys.path.insert(next(packages, len(sys.path)), "")  # where a kernel puts it
    prepare(0)
    replay = Replay(script, known, connection.send)
    builtins.input = getpass.getpass = sys.breakpointhook = refuse_input
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    # As a kernel's output does, this takes any character on any system.
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", encoding="utf-8", errors="replace")
    replay.run()
    connection.send(None)


def _end_with_supervisor() -> None:
    """An endless loop must not outlive a grader that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
