"""Write the results to files, replacing nothing but earlier results."""

import itertools
import os
import re
from collections import defaultdict
from pathlib import Path

from . import reports, spreadsheet
from .records import Grade

_OPENINGS = (
    ",".join(spreadsheet.COLUMNS),
    reports.FEEDBACK_HEADING,
    reports.SUMMARY_HEADING,
)


def is_output(path: Path) -> bool:
    """Did grading write this file?"""
    if path.suffix.lower() not in (".csv", ".txt") or not os.path.isfile(path):
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(100).startswith(_OPENINGS)
    except OSError:
        return False


class Outputs:
    """For grades.csv, also grades-summary.txt and the folder grades-feedback."""

    def __init__(self, table: Path) -> None:
        if table.suffix.lower() != ".csv":
            raise ValueError(f"--csv needs a file name that ends in .csv, not {table}.")
        self.table = table
        self.summary = table.with_name(f"{table.stem}-summary.txt")
        self.feedback = table.with_name(f"{table.stem}-feedback")

    def require_writable(self) -> None:
        """Fail now, and not after minutes of grading."""
        if not self.table.parent.is_dir():
            raise ValueError(f"There is no folder {self.table.parent} for {self.table.name}.")
        if not os.access(self.table.parent, os.W_OK):
            raise ValueError(f"You may not write to the folder {self.table.parent.absolute()}.")
        if self.feedback.exists() and not self.feedback.is_dir():
            raise ValueError(f"{self.feedback} is a file, and the feedback needs that name.")
        for path in (self.table, self.summary, *self.feedback.glob("feedback-*.txt")):
            if not path.exists():
                continue
            if not is_output(path) and (path.is_dir() or path.stat().st_size):
                raise ValueError(
                    f"{path} exists, and is not from an earlier grading. Give --csv another name."
                )
            try:
                path.open("ab").close()
            except PermissionError:
                raise ValueError(f"{path} cannot be written. Is it open in Excel?") from None

    def write(self, grades: list[Grade]) -> None:
        self.table.write_text(spreadsheet.table(grades), encoding="utf-8", newline="")
        self.summary.write_text(reports.summary(grades), encoding="utf-8")
        self.feedback.mkdir(exist_ok=True)
        students = defaultdict(list)
        for grade in grades:
            students[grade.submission.student].append(grade)
        taken: set[str] = set()
        for student, theirs in students.items():
            path = self.feedback / _file_name(student, taken)
            path.write_text(reports.feedback(theirs), encoding="utf-8")


def _file_name(student: str, taken: set[str]) -> str:
    """A name that every system allows, and that differs from those taken in more than its case."""
    safe = re.sub(r'[<>:"/\\|?*]', "_", reports.one_line(student))
    safe = safe.encode()[:150].decode(errors="ignore")
    names = (f"feedback-{safe}{f' ({n})' if n > 1 else ''}.txt" for n in itertools.count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name
