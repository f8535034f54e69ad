"""A scratch copy of a student's own files, in which their notebook may read and write."""

import contextlib
import itertools
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from .limits import WORKSPACE
from .owners import Owner
from .records import Parts, Submission
from .unpacking import EMPTY, Entry, is_zip, walk

TOO_LARGE = f"it is beyond the limit of {WORKSPACE.megabytes:g} MB in {WORKSPACE.files:,} files"
UNOWNED = (
    "nothing shows that it is this student's. "
    "Put it and the notebook in a folder named after the student, and grade the folder above"
)


def choose_files(notebook: Submission, owner: Owner, theirs: Mapping[Entry, Owner]) -> None:
    """Give a notebook the files of its own hand-in, and note why any is left out."""
    files = {}
    for entry, (_, _, place, label) in theirs.items():
        other_attempt = label and owner.label and label.attempt != owner.label.attempt
        if not place or other_attempt or entry.problem == EMPTY:
            continue
        for archive in filter(is_zip, entry.parts[-len(place) - 1 : -1]):
            if mentions([notebook], archive):
                notebook.left_out[archive] = "archives are unpacked before grading"
        if entry.problem:
            notebook.left_out[place[-1]] = entry.problem[0].lower() + entry.problem[1:-1]
        elif any(path.is_symlink() for path in [entry.path, *entry.path.parents][: len(place)]):
            notebook.left_out["/".join(place)] = "a link may lead to somebody else's files"
        else:
            files[place] = entry.path
    files = {(*k[:-1], name): path for k, path in files.items() for name in _names(k[-1])} | files
    notebook.files, notebook.folder = _within_limits(files), owner.place[:-1]
    dropped = [place for place in files if place not in notebook.files]
    notebook.left_out |= {"/".join(place): TOO_LARGE for place in dropped}


def note_unowned(notebook: Submission, beside: Iterable[str]) -> None:
    """Note which of the files or folders `beside` it a notebook asks for, and does not get."""
    own = {place[0] for place in notebook.files}
    for name in beside:
        if not name.endswith(".ipynb") and not own & _names(name) and mentions([notebook], name):
            notebook.left_out.setdefault(name, UNOWNED)


def mentions(notebooks: Iterable[Submission], name: str) -> bool:
    """Does the code import this file or folder, run it, or quote its name?"""
    code = "\n".join(cell.code for one in notebooks for cell in one.cells)
    stems = (re.escape(stem) for each in _names(name) if (stem := each.removesuffix(".py")) in code)
    pattern = r"""(?m)^\s*(from|import( .*,)?|%run) +{0}\b|["'/]{0}(\.py)?["'/]"""
    return any(re.search(pattern.format(stem), code) for stem in stems)


def files_around(folder: Path) -> dict[Parts, Path]:
    """What a notebook in a student's own `folder` can reach, apart from other notebooks."""
    nearby = itertools.islice(walk(folder), 5 * WORKSPACE.files)
    files = {entry.parts: entry.path for entry in nearby if not entry.problem}
    files |= {(path.name,): path for path in folder.glob("*.py")}
    return _within_limits({k: path for k, path in files.items() if not k[-1].endswith(".ipynb")})


def furnish(submission: Submission, scratch: Path) -> Path:
    """Copy the files into `scratch`. Returns the folder that the notebook runs in."""
    folder = scratch.joinpath("work", *submission.folder)
    for place, path in submission.files.items():
        target = scratch.joinpath("work", *place)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        except (OSError, ValueError) as error:  # a full disk, or a name that this system forbids
            cause = getattr(error, "strerror", error)
            submission.left_out["/".join(place)] = f"it could not be copied ({cause})"
    with contextlib.suppress(OSError, ValueError):
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    return scratch


def _within_limits(files: dict[Parts, Path]) -> dict[Parts, Path]:
    """As many as a workspace takes: code first, and then the smallest."""
    sizes = {place: path.stat().st_size for place, path in files.items() if path.is_file()}
    kept: dict[Parts, Path] = {}
    room = WORKSPACE.megabytes * 10**6
    for place in sorted(sizes, key=lambda p: (not p[-1].endswith(".py"), sizes[p])):
        if sizes[place] <= room and len(kept) < WORKSPACE.files:
            kept[place], room = files[place], room - sizes[place]
    return kept


def _names(name: str) -> set[str]:
    """What the student may have called it: Canvas adds a number, and Classroom their name."""
    stem, dot, suffix = name.rpartition(".")
    sides = re.sub(r"-\d+$| ?\(\d+\)$", "", stem).split(" - ")
    return {name, *(f"{side}{dot}{suffix}" for side in sides if side.strip(". "))}
