"""Where nothing confines a notebook, have Python refuse to change files outside its folder.

This prevents accidents, such as a cell that would empty its own file of results. It does not stop
code that means harm, or a compiled library that opens files by itself.
"""

import errno
import os
import sys
from pathlib import Path
from typing import Any

import torch

CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.truncate", "shutil.rmtree"), 1),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "sqlite3.connect", "open"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink", "_winapi.CopyFile2"), 2),
}
"""Python's audit events that change files, and how many of their first arguments are paths."""
PROGRAMS = (
    *("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork"),
    *("os.startfile", "_winapi.CreateProcess"),
)
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def guard_writes(scratch: Path) -> None:
    """From now on, a change to a file outside `scratch` raises a PermissionError."""
    scratch, save = scratch.resolve(), torch.save

    def require_inside(path: object) -> None:
        if not isinstance(path, str | bytes | os.PathLike) or path == os.devnull:
            return
        if not Path(os.fsdecode(path)).resolve().is_relative_to(scratch):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in PROGRAMS:
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
        if event in CHANGES and (event != "open" or arguments[2] & WRITING):
            for path in arguments[: CHANGES[event]]:
                require_inside(path)

    def guarded_save(obj: object, f: Any, *more: Any, **options: Any) -> None:
        require_inside(f)  # torch opens the file in C++, where Python does not see it
        save(obj, f, *more, **options)

    torch.save = guarded_save
    sys.addaudithook(audit)
