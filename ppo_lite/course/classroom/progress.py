"""How far a student is, from the notebooks in their folder."""

import contextlib
import hashlib
import sys
from dataclasses import replace
from pathlib import Path

import ppo_lite

from .catalogue import lesson_sources
from .grading.batch import grade
from .grading.limits import Limits
from .grading.reading import read_submission
from .grading.records import Grade, Submission
from .grading.workspace import files_around

FINISHED = ".finished-lessons"
"""Fingerprints of the notebooks that `next_lesson` found finished, so that it grades each once."""


def own_notebooks(folder: Path) -> list[Submission]:
    """The lessons that lie directly in `folder`, under any name, and any that is damaged."""
    files, paths = files_around(folder), sorted(folder.absolute().glob("*.ipynb"))
    found = [replace(read_submission(path), file=path.name, files=files) for path in paths]
    return [
        s for s in found if not s.is_solutions and (s.lesson or s.path.stem in lesson_sources())
    ]


def grade_own(notebooks: list[Submission]) -> list[Grade]:
    """A student's own code needs no sandbox, so it does not depend on macOS's untested one."""
    return grade(
        notebooks, Limits(), title="Checking your answers", confined=sys.platform == "linux"
    )


def next_lesson(folder: Path) -> str | None:
    """The file of the first lesson that is not finished, by the marks that `progress` shows."""
    found, record = own_notebooks(folder), folder / FINISHED
    finished = record.read_bytes() if record.is_file() else b""
    for lesson in lesson_sources():
        copies = [each for each in found if (each.lesson or each.path.stem) == lesson]
        if not copies or any(_fingerprint(each) in finished for each in copies):
            continue
        try:
            grades = grade_own(copies)
        except OSError as error:  # which must not keep a student from their lessons
            print(f"{copies[0].file} could not be checked: {error}", file=sys.stderr)
            return copies[0].file
        best = max(grades, key=lambda one: (one.passed, one.submission.path.stem == lesson))
        if not best.results or best.passed < len(best.results):
            return best.submission.file
        with contextlib.suppress(OSError), record.open("ab") as file:  # it only saves time
            file.write(_fingerprint(best.submission) + b"\n")
    return None


def _fingerprint(notebook: Submission) -> bytes:
    """It changes with the notebook's code, the student's modules, and the installed course."""
    own = [path for path in notebook.files.values() if path.suffix == ".py"]
    modules = sorted([*own, *Path(ppo_lite.__path__[0]).rglob("*.py")])
    state = notebook.cells, [(path.name, path.stat().st_mtime_ns) for path in modules]
    return hashlib.sha256(ascii(state).encode()).hexdigest().encode()
