"""Say whose each file is: by a platform's name for it, by the roster, or by its folder or name."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from ..catalogue import lesson_sources
from . import matching
from .platforms import Child, Label, read_labels
from .records import UNCLEAR, Parts, Person
from .roster import Roster
from .unpacking import Entry, is_zip

_COPY_MARKS = r"^Copy of |-Copy\d+$| ?\(\d\d?\)$"
_FROM_DRIVE = r"-\d{8}T\d{6}Z(-\d+)+(\.zip)?$"
"""How Google Drive names the download of a folder, such as one of Classroom's."""


class Owner(NamedTuple):
    student: str
    place: Parts
    """The file's path among the owner's files."""
    person: Person | None = None
    attempt: str = ""
    notes: tuple[str, ...] = ()
    maybe: tuple[Person, ...] = ()
    by_name: bool = False
    """Whether the file's own name tells the owner, and not a folder of theirs."""


@cache
def _lesson_names() -> str:
    return "|".join(lesson.replace("_", "[ _-]") for lesson in lesson_sources())


def own_name(name: str) -> str:
    """What a file's name says besides the lesson: "Ada" for Ada_05_clipped_surrogate (1).ipynb."""
    stem = re.sub(r"(?i)\.ipynb(\.\w+)?$|\.\w{1,5}$", "", name, count=1)
    # A platform numbers a file that is handed in again: 05_clipped_surrogate-1.
    lesson = rf"(?i)(?:{_lesson_names()})(?:-\d$| ?\(\d\d?\))?(?:\.ipynb)?"
    parts = re.split(lesson, re.sub(_COPY_MARKS, "", stem))
    return _composed("_".join(filter(None, (part.strip(" _-") for part in parts))))


class Owners:
    """`lessons` has the lesson of each entry with one. `root` names the folder of them all."""

    def __init__(
        self, entries: list[Entry], lessons: dict[Entry, str], root: Parts, roster: Roster | None
    ) -> None:
        self.root, self.roster = root, roster
        children: dict[Parts, dict[str, Child]] = defaultdict(dict)
        for entry in entries:
            for end, name in enumerate(entry.parts[:-1]):
                children[entry.parts[:end]][name] = Child(None, "")
            children[entry.parts[:-1]][entry.parts[-1]] = Child(entry.path, lessons.get(entry, ""))
        self.labels = {
            folder: read_labels(names, top=not folder) for folder, names in children.items()
        }
        self.shared_zips = self._shared_zips(lessons)
        rivals = defaultdict(set)
        for entry, lesson in lessons.items():
            *folder, name = self._as_file(entry.parts)
            rivals[tuple(folder), lesson].add(own_name(name))
        self.named = {key: names - {""} for key, names in rivals.items()}
        self.classes = {folder for (folder, _), names in self.named.items() if len(names) > 1}
        self.classes |= {folder for folder, labels in self.labels.items() if labels and not folder}
        self.from_drive = {
            folder
            for folder, _ in rivals
            if any(re.search(_FROM_DRIVE, name) for name in (*root, *folder)[-2:])
        }
        self.classes |= self.from_drive
        self.homes = {folder for folder, _ in rivals} - self.classes
        if any(folder or names for (folder, _), names in self.named.items()):
            self.homes.discard(())
        shared = (names for (f, _), names in self.named.items() if not f or f in self.classes)
        self.people = set[str]().union(*shared)

    def of(self, entry: Entry, lesson: str) -> Owner:
        """The outermost name that tells an owner counts, unless a notebook's path names two."""
        parts, outer = entry.parts, self._as_file(entry.parts)
        for end, name in enumerate(outer):
            if label := self.labels[parts[:end]].get(name):
                return self._labelled(label, parts[end + 1 :], parts[:end])
            is_file = end == len(outer) - 1 and not entry.problem.startswith("The folder")
            if found := self._on_roster(own_name(name) if is_file else name):
                if lesson and len(found) == 1 and not is_file:
                    inner = [*outer[end + 1 : -1], own_name(outer[-1])]
                    others = [p for p in map(self._on_roster, inner) if found[0] not in p]
                    found = list(dict.fromkeys(sum(others, found)))
                place = _inside(parts[end:]) if is_file else parts[end + 1 :]
                return _one_of(found, _composed("/".join(outer)), place)._replace(by_name=is_file)
        owner = self._by_path(entry, outer, lesson)
        if self.homes == {()} or len(self.people) == 1:
            for name in self.root:  # one student's own folder or archive was given
                if found := self._on_roster(own_name(name) if is_zip(name) else name):
                    return _one_of(found, owner.student, owner.place)
        return owner

    def _by_path(self, entry: Entry, outer: Parts, lesson: str) -> Owner:
        folder, name = outer[:-1], own_name(outer[-1])
        homes = [folder[:end] for end in range(len(folder) + 1) if folder[:end] in self.homes]
        if homes:
            home = homes[-1]
            rivals = self.named.get((folder, lesson)) if not name else None
            doubt = (
                f"{UNCLEAR}another notebook in its folder has a name. Both count as one student's."
            )
            return Owner(self._title(home), entry.parts[len(home) :], notes=(doubt,) * bool(rivals))
        if entry.problem.startswith("The folder"):
            return Owner(self._title(outer), ())
        place = _inside(entry.parts[len(folder) :])
        if folder and folder not in self.classes:
            return Owner(self._title(folder), place)
        # Drive numbers the files that different people gave the same name.
        namesake = folder in self.from_drive and re.fullmatch(r"(?!.* - ).*\(\d+\)\.\w+", outer[-1])
        if not name or namesake:
            doubt = f"{UNCLEAR}its name does not say whose it is."
            student = _composed("/".join(outer)) if folder in self.classes else self._title(folder)
            return Owner(student, place, notes=(doubt,), by_name=True)
        # Google Classroom puts the name before or after the title, with a dash between them.
        sides = [side for side in name.split(" - ") if side in self.people]
        name = sides[0] if len(sides) == 1 else name
        return Owner(self._title((*folder, name)), place, by_name=True)

    def _labelled(self, label: Label, below: Parts, folder: Parts) -> Owner:
        place = _inside((label.rest, *below)) if label.rest else below
        notes = (label.note,) if label.note else ()
        owner = Owner(_composed(str(label.owner)), place, label.owner, label.attempt, notes)
        if self.roster is None:
            return owner
        neighbours = {other.owner for other in self.labels[folder].values()}
        found, doubt = matching.by_label(self.roster, label, neighbours)
        matched = _one_of(found, owner.student, place, doubt)
        return matched._replace(attempt=label.attempt, notes=notes + matched.notes)

    def _on_roster(self, text: str) -> list[Person]:
        return matching.by_text(self.roster, text) if self.roster else []

    def _shared_zips(self, lessons: dict[Entry, str]) -> set[Parts]:
        """The archives that hold several people's work, and so count as folders."""
        seen, shared = defaultdict(set), set()
        for entry, lesson in lessons.items():
            parts = entry.parts
            for end in (end for end in range(1, len(parts)) if is_zip(parts[end - 1])):
                seen[parts[:end], lesson].add((*parts[end:-1], own_name(parts[-1])))
                labelled = any(parts[k] in self.labels[parts[:k]] for k in range(end, len(parts)))
                if labelled or any(map(self._on_roster, (*parts[end:-1], own_name(parts[-1])))):
                    shared.add(parts[:end])
        return shared | {zip_ for (zip_, _), ways in seen.items() if _several(ways)}

    def _as_file(self, parts: Parts) -> Parts:
        """One person's archive counts as one file."""
        ends = (end for end in range(1, len(parts)) if is_zip(parts[end - 1]))
        return next((parts[:end] for end in ends if parts[:end] not in self.shared_zips), parts)

    def _title(self, parts: Parts) -> str:
        names = parts or self.root[-1:]
        return _composed("/".join(name[:-4] if is_zip(name) else name for name in names))


def _several(ways: set[Parts]) -> bool:
    """Do these paths to one lesson, each ending in its own name, lead to different people?"""
    return len({way[:-1] for way in ways}) > 1 or len({way[-1] for way in ways} - {""}) > 1


def _one_of(found: list[Person], otherwise: str, place: Parts, doubt: str = "") -> Owner:
    if len(found) == 1 and not doubt:
        return Owner(_composed(str(found[0])), place, found[0])
    doubt = doubt or f"it could be {' or '.join(map(str, found))}."
    return Owner(otherwise, place, notes=(UNCLEAR + doubt,) * bool(found), maybe=tuple(found))


def _inside(parts: Parts) -> Parts:
    """An archive is unpacked where it lies."""
    return (*(part for part in parts[:-1] if not is_zip(part)), *parts[-1:])


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)  # macOS splits accents off
