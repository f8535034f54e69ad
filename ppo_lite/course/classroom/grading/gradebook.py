"""One row per student. A score that the files leave in doubt is empty, with the reason."""

import csv
import re
from collections import defaultdict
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
MISSING = r"No (module) named '(.+?)'|No such (file) or directory: '(.+?)'"
SOLUTIONS = "It is the course's solutions notebook, or was made from it."
GRADED_BEFORE = f"No file in this run. Their earlier score is in the folder {EARLIER}."


def reviewed(grade: Grade) -> Grade:
    """Give a notebook a problem, and so no score, if its results may not be the student's doing."""
    one = grade.submission
    failed = [result for result in grade.results.values() if not result.passed]
    errors = any(result.status is Status.ERROR for result in failed)
    messages = " ".join(text for result in failed for text in (result.message, *result.notes))
    needed = [name for name in one.left_out if any(mentions([one], n) for n in name.split("/"))]
    names = needed or list(one.left_out)
    without = " ".join(f"It ran without {name}, as {one.left_out[name]}." for name in names[:3])
    if one.is_solutions and grade.results:
        one = replace(one, problem=SOLUTIONS)
    elif (failed and needed) or (errors and names):
        one = replace(one, problem=without)
    elif refused := [result.message for result in failed if result.mistake == "not_allowed"]:
        one = replace(one, problem=f"An answer was refused something by the grader. {refused[0]}")
    elif lacks := re.search(MISSING, messages):
        needs = " ".join(filter(None, lacks.groups()))
        one = replace(one, problem=f"It needs the {needs}, which the grader did not have.")
    elif without and grade.results:
        one = replace(one, notes=[*one.notes, without])
    return replace(grade, submission=one)


def gradebook(
    grades: list[Grade], scheme: Scheme, roster: Roster | None, earlier: Path | None
) -> list[dict[str, str]]:
    """The rows. `earlier` is the gradebook that they are going to replace."""
    theirs: dict[Person, list[Grade]] = defaultdict(list)
    for grade in grades:
        for person in grade.submission.match.people:
            theirs[person].append(grade)
    doubtful = [one for g in grades if (one := g.submission).match.doubt or one.match.maybe]
    lessons = scheme.chosen() or sorted({grade.submission.lesson for grade in grades} - {""})
    before = _earlier_rows(earlier, lessons) if earlier and earlier.exists() else {}
    rows = []
    for person in roster.people if roster else list(theirs):
        own = [grade.submission for grade in theirs[person]]
        said = {one.file: " ".join([one.problem, *one.notes]).strip() for one in own}
        notes = [f"{file}: {text}" for file, text in said.items() if text]
        old = before.get((as_cell(person.id).lstrip("0"), as_cell(person.name)), {})
        old_score = old.get("score", "")
        elsewhere = not own and (
            old_score not in ("", "0") or GRADED_BEFORE in old.get("notes", "")
        )
        points = {}
        for lesson in lessons:
            counted = [g for g in theirs[person] if g.counts and g.submission.lesson == lesson]
            earned = [scheme.earned(grade) for grade in counted]
            doubts = [GRADED_BEFORE] if elsewhere else []
            doubts += _doubts(person, lesson, bool(counted), own + doubtful)
            # Of several notebooks the best counts, so no doubt can change full points.
            if not doubts or sum(scheme.points(lesson).values()) in earned:
                points[lesson] = max(earned, default=0)
            else:
                notes += filter(None, doubts[:3])
        score = f"{sum(points.values()):.10g}" if len(points) == len(lessons) else ""
        if own and old_score not in ("", score):
            notes.append(f"The earlier gradebook had {old_score}.")
        note = " ".join(dict.fromkeys(notes)) or ("" if own else ABSENT)
        rows.append(
            {"id": as_cell(person.id), "name": as_cell(person.name), "score": score}
            | {lesson: f"{number:.10g}" for lesson, number in points.items()}
            | {"notes": as_cell(note)}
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


def _earlier_rows(book: Path, lessons: list[str]) -> dict[tuple[str, str], dict[str, str]]:
    """By id and name, if it is for any of these lessons. Excel drops an id's leading zeros."""
    with book.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [row for row in csv.DictReader(file, restval="") if row.keys() & lessons]
    return {(row["id"].lstrip("0"), row["name"]): row for row in rows}
