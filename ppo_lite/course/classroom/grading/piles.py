"""Sort one student's files into those that get a row, and those that their notebooks may use."""

import re
from collections import defaultdict
from pathlib import Path

from .reading import read_submission
from .records import Parts, Submission
from .students import Owner
from .unpacking import Entry, is_zip
from .workspace import within_limits

ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".gz", ".tgz")
DOCUMENTS = (".pdf", ".docx", ".html", ".py")


def rows_for(pile: dict[Entry, Owner], read: dict[Entry, Submission]) -> list[Submission]:
    """One student's notebooks, and those of the other files that may be somebody's work."""
    notebooks = [entry for entry in pile if entry in read and read[entry].lesson]
    others = [entry for entry in pile if entry not in read]
    code = "\n".join(cell.code for entry in notebooks for cell in read[entry].cells)
    for entry in others:
        if entry.parts[-1].endswith(".py") and entry.path.is_file():
            code += "\n" + entry.path.read_text(encoding="utf-8", errors="replace")
    words = set(re.findall(r"\w+", code))

    rows, folders = [entry for entry in pile if entry in read], {e.parts[:-1] for e in notebooks}
    unused = [
        entry
        for entry in others
        if pile[entry].place
        and words.isdisjoint(n.partition(".")[0] for n in _names(pile[entry].place[-1]))
    ]
    if notebooks:
        beside = [e for e in unused if e.parts[:-1] in folders and not e.path.is_dir()]
        suspects = [e for e in beside if e.parts[-1].lower().endswith((".py", *ARCHIVES))]
        zips = {e.parts: e for e in unused if e.problem and is_zip(e.parts[-1])}
        rows += [*suspects, *(e for e in zips.values() if e not in suspects)]
        rows += _idle_archives(unused, notebooks, pile)
        written = [e for e in unused if e.parts[-1].lower().endswith(DOCUMENTS)]
        if rest := [e.parts[-1] for e in dict.fromkeys(beside + written) if e not in suspects]:
            read[notebooks[0]].notes.append(f"Beside it, and not graded: {', '.join(rest[:5])}.")
    else:  # a platform's receipt gets a row only if there is nothing else
        rows += [entry for entry in others if pile[entry].place] or others[: not rows]

    workspaces: dict[str, dict[Parts, Path]] = {}
    for entry in rows:
        owner = pile[entry]
        if entry not in read:
            read[entry] = _no_notebook(entry)
        one = read[entry]
        one.file, one.student = "/".join(entry.parts), owner.student
        one.person, one.maybe, one.folder = owner.person, owner.maybe, owner.place[:-1]
        one.notes += owner.notes
        if one.lesson:
            if owner.attempt not in workspaces:
                workspaces[owner.attempt] = _workspace(pile, owner.attempt)
            one.files = workspaces[owner.attempt]
    return [read[entry] for entry in rows]


def _idle_archives(
    unused: list[Entry], notebooks: list[Entry], pile: dict[Entry, Owner]
) -> list[Entry]:
    """The archives beside a notebook that hold no notebook, and nothing that one uses."""
    inside = defaultdict(list)
    for entry in pile:
        for folder in {notebook.parts[:-1] for notebook in notebooks}:
            end = len(folder) + 1
            if (
                entry.parts[: end - 1] == folder
                and entry.parts[end:]
                and is_zip(entry.parts[end - 1])
            ):
                inside[entry.parts[:end]].append(entry)
    idle = [
        (members[0], members[0]._replace(parts=parts, problem="The archive holds no notebook."))
        for parts, members in inside.items()
        if set(members) <= set(unused)
    ]
    pile |= {archive: pile[member]._replace(place=()) for member, archive in idle}
    return [archive for _, archive in idle]


def _no_notebook(entry: Entry) -> Submission:
    if entry.problem:
        return Submission(entry.path, problem=entry.problem)
    if entry.parts[-1].lower().endswith(ARCHIVES):
        return Submission(entry.path, problem="Only zip archives are opened. Unpack it first.")
    return read_submission(entry.path)


def _workspace(pile: dict[Entry, Owner], attempt: str) -> dict[Parts, Path]:
    files = {
        owner.place: entry.path
        for entry, owner in pile.items()
        if owner.place and owner.attempt == attempt and not entry.problem
    }
    renamed = {(*k[:-1], name): path for k, path in files.items() for name in _names(k[-1])}
    return within_limits(renamed | files)


def _names(name: str) -> set[str]:
    """What the student may have called it: Canvas adds a number, and Classroom their name."""
    stem, dot, suffix = name.rpartition(".")
    sides = re.sub(r"-\d+$| ?\(\d+\)$", "", stem).split(" - ")
    return {name, *(f"{side}{dot}{suffix}" for side in sides if side.strip(". "))}
