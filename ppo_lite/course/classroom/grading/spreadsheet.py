"""The table of results, as a CSV file that Excel opens safely."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from ....utils.files import as_text
from .records import Grade
from .reports import one_line

COLUMNS = ("student", "lesson", "passed", "total", "file", "problem", "notes")
"""Followed by a column for each exercise of the lessons graded."""


def table(grades: list[Grade]) -> str:
    by_lesson = sorted(grades, key=lambda grade: grade.submission.lesson)
    exercises = dict.fromkeys(name for grade in by_lesson for name in grade.results)
    rows = []
    for grade in grades:
        submission = grade.submission
        row: dict[str, object] = {
            "student": as_cell(submission.student),
            "lesson": submission.lesson,
            "file": as_cell(submission.file),
            "problem": as_cell(submission.problem),
            "notes": as_cell(" ".join(submission.notes)),
        }
        if grade.counts:
            row |= {"passed": grade.passed, "total": len(grade.results)}
            row |= {name: result.status for name, result in grade.results.items()}
        rows.append(row)
    return as_csv([*COLUMNS, *exercises], rows)


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """Starts with a byte-order mark, without which Excel does not read UTF-8."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows(rows)
    return f"\ufeff{text.getvalue()}"


def as_cell(text: str) -> str:
    return as_text(one_line(text))
