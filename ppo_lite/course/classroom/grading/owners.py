"""Say whose each file is, from the names on its path.

The outermost name that a platform wrote, or that is on the roster, tells the owner. Failing that,
each file, folder or archive at the top is one hand-in, which goes by its own name.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from ..catalogue import lesson_sources
from . import matching
from .platforms import Label, read_labels
from .records import Match, Parts, Person
from .roster import Roster
from .unpacking import EMPTY, Entry, is_zip


class Owner(NamedTuple):
    student: str
    match: Match
    place: Parts
    """The file's path among the owner's files. Empty for a platform's receipt."""
    label: Label | None = None


def find_owners(
    entries: list[Entry], lessons: Mapping[Entry, str], root: str, roster: Roster | None
) -> dict[Entry, Owner]:
    """`lessons` has the lesson of each notebook. `root` names the folder that holds everything."""
    labels = read_labels(entries, lessons)
    owners = {e: owner for e in entries if (owner := _named(e, e in lessons, labels, roster))}
    notebook_names = {own_name(entry.parts[-1]) for entry in lessons}
    # A folder that holds somebody's hand-in is the teacher's, such as one for each class.
    shared = {e.parts[:end] for e in owners for end in range(len(e.parts))}
    shared |= set() if _one_students(root, lessons, roster) else {()}
    hand_ins = defaultdict(list)
    for entry in (entry for entry in entries if entry not in owners):
        hand_ins[_hand_in(entry, root, shared, roster)].append(entry)

    for (path, name), theirs in hand_ins.items():
        # Google Classroom puts the name before or after the title, with a dash between them.
        sides = [side for side in name.split(" - ") if side in notebook_names]
        name = sides[0] if len(sides) == 1 else name
        student = _composed("/".join((*path[:-1], name) if name else path))
        rivals = _rivals({e: lessons[e] for e in theirs if e in lessons})
        if rivals and not roster:
            raise ValueError(
                f"{' and '.join(rivals)} are the same lesson. Are they one student's, or two "
                f"students'? Give --roster FILE. Or, if {student} holds a class, grade that folder."
            )
        if rivals:
            match = Match(doubt=f"{student} may hold several people's work.", anybody=True)
            owners |= {e: Owner(_composed("/".join(e.parts)), match, e.parts[-1:]) for e in theirs}
            continue
        if roster:
            match = matching.by_hand_in(roster, name)
        elif name:
            match = Match((Person("", student),))
        else:
            match = Match(doubt="its name does not say whose it is.", anybody=True)
        student = _title(match, student)
        owners |= {entry: Owner(student, match, _place(entry, len(path))) for entry in theirs}
    return {entry: owners[entry] for entry in entries}


def own_name(name: str, is_folder: bool = False) -> str:
    """What a name says besides the lesson: "Ada" for Ada_05_clipped_surrogate (1).ipynb."""
    suffix = r"(?i)\.zip$" if is_folder else r"(?i)\.ipynb(\.\w+)?$|\.\w{1,5}$"
    stem = re.sub(suffix, "", name, count=1)
    # A platform numbers a file that is handed in again: 05_clipped_surrogate-1.
    lesson = rf"(?i)(?:{_lesson_names()})(?:-\d$| ?\(\d\d?\))?(?:\.ipynb)?"
    parts = re.split(lesson, re.sub(r"^Copy of |-Copy\d+$", "", stem))
    own = "_".join(filter(None, (part.strip(" _-") for part in parts)))
    # Without a lesson's name, hw.ipynb and hw (1).ipynb may well be two students'.
    return _composed(re.sub(r" ?\(\d\d?\)$", "", own) if len(parts) > 1 else own)


def _named(
    entry: Entry, is_notebook: bool, labels: Mapping[Parts, Label], roster: Roster | None
) -> Owner | None:
    """Its owner, if a name on its path is a platform's, or that of somebody on the roster."""
    names = _names(entry)
    for end in range(1, len(names) + 1):
        if label := labels.get(entry.parts[:end]):
            beside = (each for path, each in labels.items() if path[:-1] == entry.parts[: end - 1])
            match = matching.by_label(roster, label, beside) if roster else Match((label.owner,))
            place = (label.rest,) * bool(label.rest) + entry.parts[end:]
            return Owner(_title(match, str(label.owner)), match, _unpacked(place), label)
        if roster and matching.by_text(roster, names[end - 1]):
            match = matching.by_path(roster, names if is_notebook else names[:end], end - 1)
            return Owner(_title(match, "/".join(entry.parts[:end])), match, _place(entry, end))
    return None


def _one_students(root: str, lessons: Mapping[Entry, str], roster: Roster | None) -> bool:
    """Was one student's own folder given? Their name shows that, or the lessons' own file names."""
    if roster and len(lessons) == len({*lessons.values()}) and matching.by_text(roster, root):
        return True
    as_handed_out = rf"(?:{_lesson_names()})(?:-Copy\d+)?\.ipynb"
    return {bool(re.fullmatch(as_handed_out, "/".join(e.parts))) for e in lessons} == {True}


def _hand_in(
    entry: Entry, root: str, shared: set[Parts], roster: Roster | None
) -> tuple[Parts, str]:
    """The path and name of a group's folder around it, or else of the outermost unshared one."""
    steps = [(entry.parts[:end], name) for end, name in enumerate([root, *_names(entry)])]
    steps = [(path, name) for path, name in steps[:-1] if path not in shared] + steps[-1:]
    return next((step for step in steps if roster and roster.in_group(step[1])), steps[0])


def _names(entry: Entry) -> list[str]:
    *folders, last = entry.parts
    return [*(own_name(f, is_folder=True) for f in folders), own_name(last, entry.problem == EMPTY)]


def _rivals(lessons: Mapping[Entry, str]) -> list[str]:
    """Two notebooks of one lesson whose paths differ as two people's would, if there are such."""
    for lesson in set(lessons.values()):
        paths = {
            (*entry.parts[:-1], own_name(entry.parts[-1])): "/".join(entry.parts)
            for entry in lessons
            if lessons[entry] == lesson
        }
        folder = tuple(os.path.commonprefix([path[:-1] for path in paths]))
        if len(named := [file for path, file in paths.items() if path != (*folder, "")]) > 1:
            return named[:2]
    return []


def _title(match: Match, otherwise: str) -> str:
    return _composed(str(match.people[0]) if len(match.people) == 1 else otherwise)


def _place(entry: Entry, depth: int) -> Parts:
    """Its path within a hand-in that the first `depth` names lead to."""
    return _unpacked(entry.parts[depth:] or entry.parts[-1:])


def _unpacked(parts: Parts) -> Parts:
    """An archive is unpacked where it lies."""
    return (*(part for part in parts[:-1] if not is_zip(part)), *parts[-1:])


@cache
def _lesson_names() -> str:
    return "|".join(lesson.replace("_", "[ _-]") for lesson in lesson_sources())


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)  # macOS splits accents off
