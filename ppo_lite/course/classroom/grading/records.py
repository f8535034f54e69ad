"""What the stages of grading hand to each other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .results import Mark

Parts = tuple[str, ...]
"""A path as its names, among which an archive counts as a folder."""
UNCLEAR = "Its owner is unclear: "
INTERRUPTED = "Grading was interrupted before it finished this file."


class Cell(NamedTuple):
    number: int
    """Its place in the notebook, from 1, counting text cells too."""
    code: str
    ran: int = 0
    """The execution count that was saved with it, or 0."""
    ran_well: bool = False
    """Whether it was saved with a count and without an error."""


class Person(NamedTuple):
    """Somebody on a roster, or somebody as a platform names them."""

    id: str
    name: str
    other_ids: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name and self.id else self.name or self.id


@dataclass
class Submission:
    """One file. It has a lesson, or a problem, or both if it was read and not graded."""

    path: Path
    file: str = ""
    """The path as it is reported: from the folder that holds all the submissions."""
    student: str = ""
    person: Person | None = None
    """Its owner, if a platform or the roster names one."""
    maybe: tuple[Person, ...] = ()
    """Those on the roster who might own it, if that is unclear."""
    lesson: str = ""
    cells: list[Cell] = field(default_factory=list)
    words: dict[int, str] = field(default_factory=dict)
    """What the student wrote under each question, by its number."""
    files: dict[Parts, Path] = field(default_factory=dict)
    """The student's files, by their place in the student's folder."""
    folder: Parts = ()
    """Where among those the notebook lies."""
    is_solutions: bool = False
    problem: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Grade:
    submission: Submission
    results: dict[str, Mark]
    """By exercise, in the lesson's order. Empty if the submission has a problem."""

    @property
    def passed(self) -> int:
        return sum(result.passed for result in self.results.values())
