"""Write the results to files, replacing nothing but earlier results."""

import itertools
import os
import re
from collections import defaultdict
from pathlib import Path

from ....utils.files import write_together
from . import gradebook, own_words, reports, spreadsheet
from .records import INTERRUPTED, Grade
from .roster import Roster
from .scheme import Scheme

_OPENINGS = (
    re.escape(",".join(spreadsheet.COLUMNS)),
    rf"{','.join(gradebook.COLUMNS)},(\d\d_\w+,)*notes$",
    *map(re.escape, (reports.FEEDBACK_HEADING, reports.SUMMARY_HEADING, own_words.OPENING)),
)


def is_output(path: Path) -> bool:
    """Did grading write this file?"""
    if not os.path.isfile(path):
        return False
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(re.match("|".join(_OPENINGS), file.read(1000), re.MULTILINE))
    except OSError:
        return False


class Outputs:
    """For grades.csv, also grades-summary.txt, grades-answers.html and grades-feedback."""

    def __init__(self, table: Path | None, book: Path | None = None) -> None:
        for option, path in (("--csv", table), ("--gradebook", book)):
            if path and path.suffix.lower() != ".csv":
                raise ValueError(f"{option} needs a file name that ends in .csv, not {path}.")
        if table and book and str(table.resolve()).casefold() == str(book.resolve()).casefold():
            raise ValueError("--csv and --gradebook need different files.")
        self.table, self.book = table, book
        self.files = [path for path in (table, book) if path]
        if table:
            self.summary = table.with_name(f"{table.stem}-summary.txt")
            self.answers = table.with_name(f"{table.stem}-answers.html")
            self.feedback = table.with_name(f"{table.stem}-feedback")
            self.files += [self.summary, self.answers]
        self.folders = [self.feedback] if table else []

    def require_writable(self) -> None:
        """Fail now, and not after minutes of grading."""
        for path in self.files:
            if not path.parent.is_dir():
                raise ValueError(f"There is no folder {path.parent} for {path.name}.")
        for folder in self.folders:
            if folder.exists() and not folder.is_dir():
                raise ValueError(f"{folder} is a file, and the feedback needs that name.")
        for folder in {*(path.parent for path in self.files), *filter(Path.exists, self.folders)}:
            probe = folder / f".ppo-lite-{os.getpid()}"
            try:
                probe.write_bytes(b"Is there room?")
            except OSError as error:
                raise ValueError(
                    f"Nothing can be written to the folder {folder.absolute()}: {error.strerror}."
                ) from None
            finally:
                if probe.exists():
                    probe.unlink()
        for path in filter(Path.exists, [*self.files, *self._old_feedback()]):
            if not is_output(path) and (path.is_dir() or path.stat().st_size):
                raise ValueError(
                    f"{path} exists, and is not from an earlier grading. Choose another name."
                )
            try:
                path.open("ab").close()
            except PermissionError:
                raise ValueError(f"{path} cannot be written. Is it open in Excel?") from None

    def write(self, grades: list[Grade], scheme: Scheme, roster: Roster | None) -> None:
        """If this fails, the earlier results are as they were."""
        texts = {}
        if self.book:
            texts[self.book] = gradebook.gradebook(grades, scheme, roster)
        if self.table:
            texts[self.table] = spreadsheet.table(grades)
            texts[self.summary] = reports.summary(grades, roster)
            texts[self.answers] = own_words.page(grades)
            students, taken = defaultdict(list), set[str]()
            for grade in grades:
                students[grade.submission.student].append(grade)
            for student, theirs in students.items():
                texts[self.feedback / _file_name(student, taken)] = reports.feedback(theirs)
        contents = {path: text.encode() for path, text in texts.items()}
        if any(grade.submission.problem == INTERRUPTED for grade in grades):
            contents |= self._earlier_tables()
        old = self._old_feedback()
        write_together(contents)
        for path in old:  # by identity, since some systems ignore the case of a name
            fresh = (new for new in contents if new.name.casefold() == path.name.casefold())
            if path.exists() and not any(map(path.samefile, fresh)):
                path.unlink()

    def _old_feedback(self) -> list[Path]:
        return [path for folder in self.folders for path in folder.glob("feedback-*.txt")]

    def _earlier_tables(self) -> dict[Path, bytes]:
        """A part of the results must not wipe out a whole table from an earlier run."""
        kept = {}
        for path in filter(None, (self.table, self.book)):
            if is_output(path) and INTERRUPTED.encode() not in path.read_bytes():
                numbered = (f"{path.stem}-earlier{n or ''}.csv" for n in itertools.count())
                free = next(new for new in map(path.with_name, numbered) if not new.exists())
                kept[free] = path.read_bytes()
        return kept


def _file_name(student: str, taken: set[str]) -> str:
    """A name that every system allows, and that differs from those taken in more than its case."""
    safe = re.sub(r'[<>:"/\\|?*]', "_", reports.one_line(student))
    safe = safe.encode()[:150].decode(errors="ignore")
    names = (f"feedback-{safe}{f' ({n})' if n > 1 else ''}.txt" for n in itertools.count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name
