"""The process that runs one student's code, and tells its supervisor what it is doing.

Its messages are JSON, since unpickling one would run that code outside the sandbox:

    ["begin", stage]           before each piece of work
    ["judged", stage, mark]    after each judging
    ["mark", name, mark]       an exercise's mark so far
    ["end"]
"""

import builtins
import dataclasses
import getpass
import json
import multiprocessing
import os
import signal
import site
import sys
import tempfile
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from .... import prepare
from ..confinement import confine
from ..results import Mark, Script, Stage
from ..write_guard import guard_writes
from .runner import Runner
from .stopping import refuse_input


def serve(
    connection: Connection,
    script: Script,
    known: dict[Stage, Mark],
    scratch: Path,
    folder: Path,
    confined: bool,
) -> None:
    """Run `script` in `folder`, which lies in `scratch`.

    The `known` stages are not done again: an earlier process did them, or was stopped in them.
    """

    def send(*message: object) -> None:
        connection.send_bytes(json.dumps(message, default=dataclasses.astuple).encode())

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the supervisor decides what an interrupt ends
    os.chdir(folder)
    own_folders = ("HOME", "USERPROFILE", "IPYTHONDIR", "TMPDIR", "TORCHINDUCTOR_CACHE_DIR")
    os.environ.update(dict.fromkeys(own_folders, str(scratch)))
    tempfile.tempdir = str(scratch)
    sys.dont_write_bytecode = True
    (confine if confined else guard_writes)(scratch)
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    packages = (place for place, path in enumerate(sys.path) if path in site.getsitepackages())
    sys.path.insert(next(packages, len(sys.path)), "")  # where a kernel puts it
    prepare(0)
    runner = Runner(script, known, send)
    builtins.input = getpass.getpass = sys.breakpointhook = refuse_input
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    # As a kernel's output does, this takes any character on any system.
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", encoding="utf-8", errors="replace")
    runner.run()
    send("end")


def _end_with_supervisor() -> None:
    """An endless loop must not outlive a grader that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
