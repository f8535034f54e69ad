"""Open a submitted file, and tell from its contents which lesson it is."""

import re
from pathlib import Path

from nbformat import NotebookNode

from ...lessons import BY_LESSON
from ..catalogue import lesson_sources
from ..student_work import moved_answers, parse_notebook, written_answers
from .limits import CODE_CHARACTERS, FILE_MEGABYTES
from .records import NO_LESSON, Cell, Submission


def read_submission(path: Path) -> Submission:
    """Whatever is wrong with the file becomes the submission's `problem`."""
    try:
        sources = _open(path)
        cells = [_code_cell(n, s) for n, s in enumerate(sources, 1) if s.cell_type == "code"]
        if sum(len(cell.code) for cell in cells) > CODE_CHARACTERS:
            raise ValueError(f"Its code is over the limit of {CODE_CHARACTERS:,} characters.")
        prose = "\n".join(source.source for source in sources if source.cell_type == "markdown")
        lesson, *others = _recognise(prose, "\n".join(cell.code for cell in cells))
    except OSError as error:
        return Submission(path, problem=f"It cannot be read: {error.strerror}.")
    except ValueError as error:
        return Submission(path, problem=str(error))

    moved = moved_answers(lesson, sources)
    elsewhere = list(dict.fromkeys([*others, *moved.values()]))
    submission = Submission(path, lesson=lesson, other_lessons=elsewhere, cells=cells)
    submission.words = written_answers(lesson, sources)
    submission.notes += [
        f"Its {name} is now in {other}. To grade it, run `ppo-lite update` on its folder first."
        for name, other in moved.items()
    ]
    submission.notes += [f"It also holds {other}, which was not graded." for other in others]
    submission.is_solutions = any("assert drive_widgets() ==" in cell.code for cell in cells)
    return submission


def _open(path: Path) -> list[NotebookNode]:
    size = path.stat().st_size
    if not path.is_file() or not size:
        raise ValueError("It is not a Jupyter notebook: it is empty.")
    if size > FILE_MEGABYTES * 10**6:
        raise ValueError(
            f"It is over the size limit of {FILE_MEGABYTES} MB. "
            "If it is a notebook, clear its outputs and save it again."
        )
    try:
        return list(parse_notebook(path.read_bytes()).cells)
    except ValueError as cause:
        advice = "Hand in the .ipynb file itself."
        raise ValueError(f"It is not a Jupyter notebook: {cause}. {advice}") from None


def _code_cell(number: int, node: NotebookNode) -> Cell:
    ran, raised = node.execution_count or 0, "'output_type': 'error'" in str(node.outputs)
    return Cell(number, node.source, ran, ran > 0 and not raised)


def _recognise(prose: str, code: str) -> list[str]:
    """The lesson with the most evidence, and then any others that are there whole."""
    titled = set(re.findall(r"(?m)^# (\d\d) ·", prose))
    defined = set(re.findall(r"(?m)^[ \t]*def +(\w+)", code))
    checked = set(re.findall(r"""\bcheck\(\s*["'](\w+)""", code))

    evidence, whole = {}, []
    for lesson in lesson_sources():
        names = set(BY_LESSON.get(lesson[:2], ()))
        if found := len(names & defined) + len(names & checked):
            # The title weighs most, since students paste in their answers from other lessons.
            evidence[lesson] = (lesson[:2] in titled, found)
            whole += [lesson] if lesson[:2] in titled else []
    if not evidence:
        raise ValueError(NO_LESSON)
    best = [lesson for lesson in evidence if evidence[lesson] == max(evidence.values())]
    if len(best) > 1:
        raise ValueError(f"It could be {' or '.join(best)}. Hand in one notebook for each lesson.")
    return best + [lesson for lesson in whole if lesson not in best]
