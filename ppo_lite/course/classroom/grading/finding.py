"""Find what was handed in under the given paths, so that every student has a row."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from .outputs import is_output
from .piles import rows_for
from .reading import read_submission
from .records import Parts, Submission
from .roster import Roster
from .students import Owner, Owners
from .unpacking import Entry, Unpacker, is_zip, walk
from .workspace import files_around, within_limits


def find_submissions(
    paths: Sequence[Path],
    scratch: Path,
    roster: Roster | None = None,
    ignored: Collection[Path] = (),
) -> list[Submission]:
    """A submission for each notebook, and for each file or folder that comes in place of one.

    Archives are unpacked into `scratch`. `ignored` are the teacher's own files.
    """
    for path in paths:
        if not path.exists():
            raise ValueError(f"There is no file or folder {path}.")
    paths = [Path(os.path.abspath(path)) for path in paths]
    root, entries = _list_files(paths, scratch)
    teachers = {os.path.realpath(path) for path in ignored}
    entries = [e for e in entries if os.path.realpath(e.path) not in teachers and not _ours(e)]

    read = {
        entry: read_submission(entry.path)
        for entry in entries
        if not entry.problem and (entry.path in paths or ".ipynb" in entry.parts[-1].lower())
    }
    worked_in = {entry.parts[:-1] for entry in read if not read[entry].is_solutions}
    copies = {e for e in read if e.parts[:-2] in worked_in and _handed_out(e, read[e], paths)}
    entries = [entry for entry in entries if entry not in copies]
    if not read.keys() - copies:
        causes = "".join(f" {'/'.join(e.parts)}: {e.problem}" for e in entries[:3] if e.problem)
        raise ValueError(f"There are no notebooks in {', '.join(map(str, paths))}.{causes}")

    lessons = {
        entry: read[entry].lesson for entry in entries if entry in read and read[entry].lesson
    }
    owners = Owners(entries, lessons, root, roster)
    piles: dict[str, dict[Entry, Owner]] = defaultdict(dict)
    for entry in entries:
        owner = owners.of(entry, lessons.get(entry, ""))
        piles[owner.student][entry] = owner
    submissions = [one for pile in piles.values() for one in rows_for(pile, read)]

    counts = Counter((one.student, one.lesson) for one in submissions if one.lesson)
    for one in submissions:
        if (count := counts[one.student, one.lesson]) > 1:
            one.notes.append(f"One of {count} notebooks for this student and lesson.")
        if roster and not one.person and not one.maybe:
            one.notes.append("It matches nobody on the roster.")
    _lend_neighbours(entries, read, piles, paths)
    return sorted(submissions, key=lambda one: (one.student.casefold(), one.lesson, one.file))


def _list_files(paths: list[Path], scratch: Path) -> tuple[Parts, list[Entry]]:
    """The names of the folder that holds everything, and the files by their paths from there."""
    try:
        root = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in paths]))
    except ValueError:
        raise ValueError("The paths are on different drives. Grade one drive at a time.") from None
    on_disk = {entry: None for path in paths for entry in walk(path, path.relative_to(root).parts)}
    unpacker = Unpacker(scratch)
    entries = [inner for entry in on_disk for inner in unpacker.unpack(entry)]
    for entry in entries:
        if entry.problem and entry.path in paths and is_zip(entry.path.name):
            raise ValueError(f"{entry.path}: {entry.problem}")
    if len(paths) > 1 or paths[0].is_dir() or not is_zip(paths[0].name):
        return (root.name,), entries
    # A download is graded as the folder that it is, or that it holds.
    names = tuple(os.path.commonprefix([entry.parts[:-1] for entry in entries]))[:2]
    if len(names) > 1 and (is_zip(names[1]) or "_assignsubmission_" in names[1]):
        names = names[:1]
    return names, [entry._replace(parts=entry.parts[len(names) :]) for entry in entries]


def _lend_neighbours(
    entries: list[Entry],
    read: dict[Entry, Submission],
    piles: dict[str, dict[Entry, Owner]],
    paths: list[Path],
) -> None:
    """A notebook that has no folder of its own may use the files that lie around it."""
    owners = {entry: owner for pile in piles.values() for entry, owner in pile.items()}
    lessons = [entry for entry in entries if entry in read and read[entry].lesson]
    taken = {entry.parts[: end + 1] for entry in lessons for end in range(len(entry.parts))}
    around: dict[object, dict[Parts, Path]] = {}
    for entry in lessons:
        folder = entry.parts[:-1]
        if entry.path in paths:
            if entry.path.parent not in around:
                around[entry.path.parent] = files_around(entry.path.parent)
            read[entry].files, read[entry].folder = around[entry.path.parent], ()
        elif owners[entry].by_name and len(owners[entry].place) == 1:
            if folder not in around:
                around[folder] = within_limits(
                    {
                        other.parts[len(folder) :]: other.path
                        for other in entries
                        if other.parts[: len(folder)] == folder
                        and other.parts[: len(folder) + 1] not in taken
                        and not other.problem
                    }
                )
            read[entry].files = around[folder] | read[entry].files


def _ours(entry: Entry) -> bool:
    return entry.parts[-1].lower().endswith((".csv", ".txt", ".html")) and is_output(entry.path)


def _handed_out(entry: Entry, submission: Submission, asked_for: list[Path]) -> bool:
    """Is it a copy that `start --solutions` made, which nobody asked to grade?"""
    return (
        submission.is_solutions
        and entry.parts[-2:-1] == ("solutions",)
        and not {entry.path.parent, entry.path} & set(asked_for)
    )
