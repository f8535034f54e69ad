"""A scratch copy of a student's files, in which their notebook may read and write."""

import contextlib
import itertools
import shutil
from pathlib import Path

from .limits import WORKSPACE
from .records import Parts, Submission
from .unpacking import walk


def within_limits(files: dict[Parts, Path]) -> dict[Parts, Path]:
    """As many as a workspace takes: code first, and then the smallest."""
    sizes = {place: path.stat().st_size for place, path in files.items() if path.is_file()}
    kept: dict[Parts, Path] = {}
    room = WORKSPACE.megabytes * 10**6
    for place in sorted(sizes, key=lambda p: (not p[-1].endswith(".py"), sizes[p])):
        if sizes[place] <= room and len(kept) < WORKSPACE.files:
            kept[place], room = files[place], room - sizes[place]
    return kept


def files_around(folder: Path) -> dict[Parts, Path]:
    """What a notebook in `folder` can reach, apart from other notebooks."""
    nearby = itertools.islice(walk(folder), 5 * WORKSPACE.files)
    files = {entry.parts: entry.path for entry in nearby if not entry.problem}
    files |= {(path.name,): path for path in folder.glob("*.py")}
    return within_limits({k: path for k, path in files.items() if not k[-1].endswith(".ipynb")})


def furnish(submission: Submission, scratch: Path) -> Path:
    """Copy the files into `scratch`. Returns the folder that the notebook runs in."""
    folder = scratch.joinpath("work", *submission.folder)
    for place, path in submission.files.items():
        target = scratch.joinpath("work", *place)
        # A file that is unreadable, or whose name this system forbids, matters only if it is used.
        with contextlib.suppress(OSError, ValueError):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    with contextlib.suppress(OSError, ValueError):
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    return scratch
