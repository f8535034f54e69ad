"""What each release's lessons said, as hashes, and which edition a student's notebook is.

`tools/record_release.py` adds a release to the folder `released`.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nbformat import NotebookNode

from .catalogue import lesson_sources
from .editions import cell_ids, student_edition, tags
from .questions import TAG

RELEASED = Path(__file__).with_name("released")


class LessonCell(NamedTuple):
    """A cell as it was handed out."""

    id: str
    name: str
    """The id that it would get today. Early editions numbered their cells."""
    kind: str
    hashes: str
    """One for each line that is not blank, with spaces between them."""


class Edition(NamedTuple):
    """One version of one lesson, without the cells that are there for written answers."""

    lesson: str
    fingerprint: str
    cells: tuple[LessonCell, ...]


def lines(text: str) -> list[str]:
    """The lines that are not blank, each with the line breaks before it."""
    return re.findall(r"\n\s*\S.*", "\n" + text.rstrip())


def hashes(text: str) -> list[str]:
    bare = (line.rpartition("\n")[2].rstrip().encode(errors="replace") for line in lines(text))
    return [hashlib.sha256(line).hexdigest()[:6] for line in bare]


def lesson_cell(cell: NotebookNode, name: str = "") -> LessonCell:
    return LessonCell(cell.get("id", ""), name, cell.cell_type, " ".join(hashes(cell.source)))


def describe(notebook: NotebookNode) -> Edition:
    """The record of a student edition that nobody has typed in."""
    cells = tuple(
        lesson_cell(cell, name)
        for cell, name in zip(notebook.cells, cell_ids(notebook.cells))
        if not any(tag.startswith(TAG) for tag in tags(cell))
    )
    return Edition(notebook.metadata.ppo_lite.lesson, notebook.metadata.ppo_lite.fingerprint, cells)


@cache
def today(lesson: str) -> Edition:
    return describe(student_edition(lesson_sources()[lesson]))


@cache
def released() -> list[Edition]:
    """Newest first."""
    return [
        Edition(lesson, fingerprint, tuple(LessonCell(*cell) for cell in cells))
        for path in sorted(RELEASED.glob("*.json"), reverse=True)
        for lesson, fingerprint, cells in json.loads(path.read_bytes())
    ]


def is_stale(edition: Edition) -> bool:
    return (
        edition.lesson not in lesson_sources()
        or edition.fingerprint != today(edition.lesson).fingerprint
    )


def closest(texts: Sequence[str], editions: Sequence[Edition]) -> tuple[Edition, float]:
    """The edition with most of its lines in `texts`, and the share of its lines that are there."""
    present = {line for text in texts for line in hashes(text)}

    def evidence(edition: Edition) -> tuple[int, float]:
        own = {line for cell in edition.cells for line in cell.hashes.split()}
        return len(own & present), len(own & present) / len(own)

    best = max(editions, key=evidence)
    return best, evidence(best)[1]


def edition_of(lesson: str, texts: Sequence[str]) -> Edition:
    """The edition of `lesson` that a notebook was made from, by the texts of its cells."""
    earlier = [each for each in released() if each.lesson[:2] == lesson[:2]]
    return closest(texts, [today(lesson), *earlier])[0]


def pair_up(cells: Sequence[LessonCell], originals: Sequence[LessonCell]) -> dict[int, LessonCell]:
    """The original of each cell that has one, by the cell's place. No original is used twice.

    The evidence, strongest first: the same text, the same name, the same id, half of the lines.
    """
    candidates = []
    for place, cell in enumerate(cells):
        present = set(cell.hashes.split())
        for original in originals:
            wanted = set(original.hashes.split())
            share = len(wanted & present) / max(1, len(wanted))
            same_text, same_kind = cell.hashes == original.hashes, cell.kind == original.kind
            same_name, same_id = cell.name == original.name, cell.id == original.id
            alike = share >= 0.5 and not original.name.startswith(("exercise_", "check_"))
            if same_text or (same_kind and (same_name or same_id or alike)):
                candidates.append(((same_text, same_name, same_id, share), place, original))
    pairs: dict[int, LessonCell] = {}
    for _, place, original in sorted(candidates, key=lambda each: each[0], reverse=True):
        if place not in pairs and original not in pairs.values():
            pairs[place] = original
    return pairs
