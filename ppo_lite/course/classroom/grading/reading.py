"""Open a submitted file, and tell from its contents which lesson it is."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from ...lessons import BY_LESSON
from ..catalogue import lesson_sources
from ..questions import own_words
from .limits import CODE_CHARACTERS, FILE_MEGABYTES
from .records import NO_LESSON, Cell, Submission


class _Source(NamedTuple):
    kind: str
    text: str
    tags: str
    """Among the rest of its metadata, whatever shape that has."""
    ran: int
    raised: bool


def read_submission(path: Path) -> Submission:
    """Whatever is wrong with the file becomes the submission's `problem`."""
    try:
        sources = _open(path)
        cells = [
            Cell(n, s.text, s.ran, s.ran > 0 and not s.raised)
            for n, s in enumerate(sources, 1)
            if s.kind == "code"
        ]
        if sum(len(cell.code) for cell in cells) > CODE_CHARACTERS:
            raise ValueError(f"Its code is over the limit of {CODE_CHARACTERS:,} characters.")
        prose = "\n".join(source.text for source in sources if source.kind == "markdown")
        lesson, *others = _recognise(prose, "\n".join(cell.code for cell in cells))
    except OSError as error:
        return Submission(path, problem=f"It cannot be read: {error.strerror}.")
    except ValueError as error:
        return Submission(path, problem=str(error))

    submission = Submission(path, lesson=lesson, other_lessons=others, cells=cells)
    submission.words = own_words((source.text, source.tags) for source in sources)
    submission.notes += [f"It also holds {other}, which was not graded." for other in others]
    submission.is_solutions = any("assert drive_widgets() ==" in cell.code for cell in cells)
    return submission


def _open(path: Path) -> list[_Source]:
    size = path.stat().st_size
    if not path.is_file() or not size:
        raise ValueError("It is not a Jupyter notebook: it is empty.")
    if size > FILE_MEGABYTES * 10**6:
        raise ValueError(
            f"It is over the size limit of {FILE_MEGABYTES} MB. "
            "If it is a notebook, clear its outputs and save it again."
        )
    try:
        # Not with nbformat, which trips over lost metadata and odd outputs. Neither matters here.
        notebook = json.loads(path.read_bytes())  # this finds the encoding, and drops a BOM
        return [
            _Source(
                cell["cell_type"],
                re.sub(r"\r\n?", "\n", "".join(cell.get("source") or "")),
                str(cell.get("metadata")),
                count if isinstance(count := cell.get("execution_count"), int) else 0,
                "'output_type': 'error'" in str(cell.get("outputs")),
            )
            for cell in notebook["cells"]
        ]
    except ValueError:
        cause = "it is not complete JSON in Unicode"
    except (KeyError, TypeError, RecursionError):
        cause = "it is JSON of another shape"
    raise ValueError(f"It is not a Jupyter notebook: {cause}. Hand in the .ipynb file itself.")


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
