"""One row per student. A score that the files leave in doubt is empty, with the reason."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .records import ABSENT, NO_LESSON, Grade, Person, Submission
from .results import Status
from .roster import Roster
from .scheme import Scheme
from .spreadsheet import as_cell
from .unpacking import EARLIER
from .workspace import mentions

NOTEBOOK_OR_ARCHIVE = r"(?i)\.(ipynb(\.\w+)?|zip|rar|7z|tar|gz|tgz)$"
SOLUTIONS = "It is the course's solutions notebook, or was made from it."
GRADED_BEFORE = f"No file in this run, but an earlier run had one. See the folder {EARLIER}."


def reviewed(grade: Grade) -> Grade:
    """Give a notebook a problem, and so no score, if its results may not be the student's doing."""
    one = grade.submission
    failed = [result for result in grade.results.values() if not result.passed]
    errors = " ".join(r.message + " ".join(r.notes) for r in failed if r.status is Status.ERROR)
    needed = [name for name in one.left_out if any(mentions([one], n) for n in name.split("/"))]
    names = needed or list(one.left_out)
    without = " ".join(f"It ran without {name}, as {one.left_out[name]}." for name in names[:3])
    if one.is_solutions and grade.results:
        one = replace(one, problem=SOLUTIONS)
    elif (failed and needed) or (errors and names):
        one = replace(one, problem=without)
    elif module := re.search(r"No module named '([\w.]+)'", errors):
        advice = "which is neither installed nor handed in. Supply it, and grade again."
        one = replace(one, problem=f"It needs the module {module[1]}, {advice}")
    elif without and grade.results:
        one = replace(one, notes=[*one.notes, without])
    return replace(grade, submission=one)


def gradebook(
    grades: list[Grade], scheme: Scheme, roster: Roster | None, earlier: Path | None = None
) -> list[dict[str, str]]:
    """The rows. `earlier` is the gradebook that they are going to replace."""
    files = [grade.submission for grade in grades]
    named = (person for one in files for person in one.match.people)
    lessons = scheme.chosen()
    scored_before = _scored(earlier, lessons) if earlier and earlier.exists() else set()
    rows = []
    for person in roster.people if roster else dict.fromkeys(named):
        theirs = [grade for grade in grades if person in grade.submission.match.people]
        own = [grade.submission for grade in theirs]
        said = {one.file: " ".join([one.problem, *one.notes]).strip() for one in own}
        notes = [f"{file}: {text}" for file, text in said.items() if text]
        points = {}
        for lesson in lessons:
            earned = [
                scheme.earned(g) for g in theirs if g.counts and g.submission.lesson == lesson
            ]
            doubts = list(_doubts(person, lesson, bool(earned), files))
            if not theirs and as_cell(person.name) in scored_before:
                doubts.append(GRADED_BEFORE)
            # Of several notebooks the best counts, so no doubt can change full points.
            if not doubts or sum(scheme.points(lesson).values()) in earned:
                points[lesson] = max(earned, default=0)
            else:
                notes += filter(None, doubts[:3])
        if len(points) == len(lessons):
            points["score"] = sum(points.values())
        note = " ".join(dict.fromkeys(notes)) or ("" if theirs else ABSENT)
        rows.append(
            {"id": as_cell(person.id), "name": as_cell(person.name), "notes": as_cell(note)}
            | {column: f"{number:.10g}" for column, number in points.items()}
        )
    return rows


def _doubts(person: Person, lesson: str, graded: bool, files: list[Submission]) -> Iterator[str]:
    """Something for each file that could raise the person's points for a lesson.

    It is empty for their own files, whose problems are in the notes anyway. `graded` says whether
    one of their notebooks counts for the lesson.
    """
    for one in files:
        is_work = lesson in (one.lesson, *one.other_lessons)
        unread = (
            not one.lesson and one.problem != NO_LESSON and re.search(NOTEBOOK_OR_ARCHIVE, one.file)
        )
        if person in one.match.people:
            counted = one.lesson == lesson and not one.problem
            instead = not graded and (one.documents or not one.lesson)
            if (is_work and not counted) or unread or instead:
                yield ""
        elif is_work or unread or (not graded and not one.lesson):
            suspected = person in one.match.maybe
            if (suspected and one.match.doubt) or (not graded and (suspected or one.match.anybody)):
                yield f"{one.file} may be theirs."


def _scored(book: Path, lessons: list[str]) -> set[str]:
    """The names of those who had points for one of these lessons in an earlier gradebook."""
    with book.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [row for row in csv.DictReader(file, restval="") if row.keys() & lessons]
    return {r["name"] for r in rows if r["score"] not in ("", "0") or GRADED_BEFORE in r["notes"]}
