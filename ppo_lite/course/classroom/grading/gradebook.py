"""One row per student. A score that the files leave in doubt is empty, with the reason."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .records import ABSENT, NO_LESSON, Grade, Person, Submission
from .results import Status
from .roster import Roster, read_csv_text
from .scheme import Scheme
from .spreadsheet import as_cell
from .unpacking import EARLIER
from .workspace import mentions

NOTEBOOK_OR_ARCHIVE = r"(?i)\.(ipynb(\.\w+)?|zip|rar|7z|tar|gz|tgz)$"
MISSING = r"No (module) named '(.+?)'|No such (file) or directory: '(.+?)'"
SOLUTIONS = "It is the course's solutions notebook, or was made from it."
GRADED_BEFORE = f"Work that was graded before is not in this run. See the folder {EARLIER}."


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
    roster = roster or Roster(theirs)
    before = _earlier_rows(earlier, lessons, roster) if earlier and earlier.exists() else {}
    rows = []
    for person in roster.people:
        own = [grade.submission for grade in theirs[person]]
        said = {one.file: " ".join([one.problem, *one.notes]).strip() for one in own}
        notes = [f"{file}: {text}" for file, text in said.items() if text]
        old = before.get(person, {})
        old_score = old.get("score", "")
        points = {}
        for lesson in lessons:
            counted = [g for g in theirs[person] if g.counts and g.submission.lesson == lesson]
            earned = [scheme.earned(grade) for grade in counted]
            doubts = [GRADED_BEFORE] if _graded_before(old, lesson, own) else []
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


def _graded_before(old: dict[str, str], lesson: str, own: list[Submission]) -> bool:
    """Does a student's `old` row show work for `lesson` that is not among their `own` files?"""
    if any(one.lesson == lesson for one in own):
        return False
    points = {old.get(column, "0") for column in ([lesson] if own else [lesson, "score"])}
    notes = old.get("notes", "")
    # A note on a file of their own has the form "file: problem".
    waited = GRADED_BEFORE in notes or (not own and ": " in notes)
    return bool(points - {"", "0"}) or ("" in points and waited)


def _earlier_rows(book: Path, lessons: list[str], roster: Roster) -> dict[Person, dict[str, str]]:
    """Each person's row, if it is for any of these lessons. Excel may have saved it since."""
    rows = csv.DictReader(io.StringIO(read_csv_text(book), newline=""), restval="")
    return {
        person: row
        for row in rows
        if row.keys() & lessons
        for person in roster.with_id(row["id"]) or roster.with_name(row["name"])
    }
