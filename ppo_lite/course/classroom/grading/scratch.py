"""A temporary folder that is deleted even if this process is killed."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# Its input ends when this process does. It tries again while a notebook may still be writing.
CLEANER = """
import os, shutil, sys, time
sys.stdin.read()
for _ in range(20):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if os.path.exists(sys.argv[1]):
        time.sleep(0.1)
"""


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix="ppo-lite-", ignore_cleanup_errors=True)
    command = [sys.executable, "-I", "-S", "-c", CLEANER, folder.name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True), folder:
        yield Path(folder.name)
