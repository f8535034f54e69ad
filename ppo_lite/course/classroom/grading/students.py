"""Say whose each file is, from its folder or its name."""

import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from ..catalogue import lesson_sources
from .records import Submission

_COPY_MARKS = r"^Copy of |-Copy\d+$| ?\(\d+\)$"


def own_name(path: Path) -> str:
    """What a file's name says besides the lesson: "Ada" for Ada_05_clipped_surrogate (1).ipynb."""
    stem = re.sub(r"(?i)\.ipynb.*$|\.\w{1,5}$", "", path.name, count=1)
    # A platform numbers a file that is handed in again: 05_clipped_surrogate-1.
    lessons = "|".join(lesson.replace("_", "[ _-]") for lesson in lesson_sources())
    parts = re.split(rf"(?i)(?:{lessons})(?:-\d$)?", re.sub(_COPY_MARKS, "", stem))
    return "_".join(filter(None, (part.strip(" _-") for part in parts)))


def class_folders(submissions: list[Submission]) -> set[Path]:
    """The folders in which one lesson goes by several names, and never by its own."""
    rivals = defaultdict(set)
    for submission in submissions:
        if submission.lesson:
            rivals[submission.path.parent, submission.lesson].add(own_name(submission.path))
    return {folder for (folder, _), names in rivals.items() if len(names) > 1 and all(names)}


def name_students(submissions: list[Submission], root: Path) -> None:
    """Fill in `student` and `file`. Files are never merged or dropped, whatever their names."""
    classes = {root} | class_folders(submissions)
    for submission in submissions:
        relative = submission.path.relative_to(root)
        name = own_name(submission.path) if submission.path.parent in classes else ""
        student = "/".join(filter(None, (*relative.parent.parts, name))) or root.name
        submission.student = unicodedata.normalize("NFC", student)  # macOS splits accents off
        submission.file = relative.as_posix()

    counts = Counter((one.student, one.lesson) for one in submissions if one.lesson)
    for submission in submissions:
        if (count := counts[submission.student, submission.lesson]) > 1:
            submission.notes.append(f"One of {count} notebooks for this student and lesson.")
