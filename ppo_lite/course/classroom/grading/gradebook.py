"""One row per student: the points for each lesson, and their sum."""

from collections import defaultdict

from .records import INTERRUPTED, Grade, Person
from .roster import Roster
from .scheme import Scheme
from .spreadsheet import as_cell, as_csv

COLUMNS = ("id", "name", "score")
"""Followed by a column for each lesson, and then by the notes."""


def gradebook(grades: list[Grade], scheme: Scheme, roster: Roster | None) -> str:
    """Of several notebooks for one lesson, the one with the most points counts."""
    lessons = scheme.chosen() or sorted({g.submission.lesson for g in grades} - {""})
    theirs: dict[Person, list[Grade]] = defaultdict(list)
    for grade in grades:
        theirs[grade.submission.person or Person("", grade.submission.student)].append(grade)
    strays = roster and any(not grade.submission.person for grade in grades)
    absent = "No file was matched, and some match nobody." if strays else "Nothing was handed in."
    rows = []
    for person in roster.people if roster else list(theirs):
        doubtful = [grade for grade in grades if person in grade.submission.maybe]
        waiting = [grade for grade in theirs[person] if grade.submission.problem == INTERRUPTED]
        # A score that is not known stays empty, since a 0 would be taken for a result.
        unknown = {grade.submission.lesson for grade in doubtful + waiting} & {*lessons}
        points = {
            lesson: max(
                (scheme.earned(g) for g in theirs[person] if g.submission.lesson == lesson),
                default=0,
            )
            for lesson in lessons
        }
        notes = [f"{grade.submission.file} may be theirs." for grade in doubtful]
        notes += [] if theirs[person] or doubtful else [absent]
        for submission in (grade.submission for grade in theirs[person]):
            if said := " ".join(filter(None, [submission.problem, *submission.notes])):
                notes.append(f"{submission.file}: {said}")
        rows.append(
            {"id": as_cell(person.id), "name": as_cell(person.name)}
            | ({} if unknown else {"score": _number(sum(points.values()))})
            | {lesson: _number(points[lesson]) for lesson in lessons if lesson not in unknown}
            | {"notes": as_cell(" ".join(notes))}
        )
    return as_csv([*COLUMNS, *lessons, "notes"], rows)


def _number(points: float) -> str:
    return f"{points:.10g}"
