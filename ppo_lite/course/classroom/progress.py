"""How far a student is, from the notebooks in their folder."""

from dataclasses import replace
from pathlib import Path

from .catalogue import lesson_sources
from .grading.handout import script
from .grading.reading import read_submission
from .grading.records import Submission
from .grading.results import Role


def own_notebooks(folder: Path) -> list[Submission]:
    """The lessons that lie directly in `folder`, under any name, and any that is damaged."""
    found = [
        replace(read_submission(p), file=p.name) for p in sorted(folder.absolute().glob("*.ipynb"))
    ]
    return [
        s for s in found if not s.is_solutions and (s.lesson or s.path.stem in lesson_sources())
    ]


def next_lesson(folder: Path) -> str | None:
    """The file of the first lesson that has a stub left, or a failed check among its outputs.

    This only reads, so that opening the course is quick and runs nobody's code.
    """
    found = [each for each in own_notebooks(folder) if each.lesson]
    for lesson in lesson_sources():
        left = {each.file: _left_to_do(each) for each in found if each.lesson == lesson}
        if left and all(left.values()):
            return min(left, key=lambda file: (left[file], file != f"{lesson}.ipynb"))
    return None


def _left_to_do(notebook: Submission) -> int:
    code, saved = script(notebook, ()), notebook.path.read_bytes()
    written = {name for each in code.statements if each.role is Role.OWN for name in each.binds}
    return sum(
        name not in written or f"{name} does not pass".encode() in saved for name in code.exercises
    )
