"""Find what was handed in among the files under the given paths."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .outputs import is_output
from .reading import read_submission
from .records import Submission
from .students import class_folders, name_students, own_name

CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}


def find_submissions(paths: Sequence[Path]) -> list[Submission]:
    """A submission for each notebook, and for each other file that comes in place of one."""
    for path in paths:
        if not path.exists():
            raise ValueError(f"There is no file or folder {path}.")
    paths = [Path(os.path.abspath(path)) for path in paths]
    try:
        root = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in paths]))
    except ValueError:
        raise ValueError("The paths are on different drives. Grade one drive at a time.") from None

    named = {path for path in paths if not path.is_dir()}
    files = named | {file for path in paths if path.is_dir() for file in _walk(path)}
    notebooks = {file for file in files if file in named or ".ipynb" in file.name.lower()}
    submissions = [
        submission
        for submission in map(read_submission, notebooks)
        if not _handed_out(submission, paths)
    ]

    # A student's folder may hold anything beside the notebooks. Elsewhere, a PDF or an archive is
    # somebody's submission, and must not vanish from the results.
    lessons = [submission.path for submission in submissions if submission.lesson]
    homes = {path.parent for path in lessons} - class_folders(submissions)
    if any(path.parent != root or own_name(path) for path in lessons):
        homes.discard(root)
    submissions += [
        read_submission(file)
        for file in files - notebooks
        if homes.isdisjoint(file.parents) and not is_output(file)
    ]
    if not (notebooks and submissions) and not any(one.lesson for one in submissions):
        raise ValueError(
            f"There are no notebooks in {', '.join(map(str, paths))}. Unpack any archives first."
        )
    name_students(submissions, root)
    return sorted(submissions, key=lambda one: (one.student.casefold(), one.lesson, one.file))


def _walk(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append):
        folders[:] = [
            name
            for name in folders
            if _visible(name) and not os.path.exists(Path(parent, name, "pyvenv.cfg"))
        ]
        yield from (Path(parent, name) for name in files if _visible(name))
    yield from (Path(error.filename) for error in unreadable)


def _visible(name: str) -> bool:
    return not name.startswith(".") and name not in CLUTTER


def _handed_out(submission: Submission, asked_for: list[Path]) -> bool:
    """Is it a copy that `start --solutions` made, which nobody asked to grade?"""
    folder = submission.path.parent
    return (
        submission.is_solutions
        and folder.name == "solutions"
        and not {folder, submission.path} & set(asked_for)
    )
