"""What the stages of grading hand to each other."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import NamedTuple

Parts = tuple[str, ...]
"""A path as its names, among which an archive counts as a folder."""
UNCLEAR = "Its owner is unclear: "
INTERRUPTED = "Grading was interrupted before it finished this file."


class Status(StrEnum):
    """The values of the spreadsheet's exercise columns. Teachers' formulas depend on them."""

    PASSED = "passed"
    WRONG = "wrong"
    NOT_WRITTEN = "not_written"
    ERROR = "error"
    BORROWED = "borrowed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    CRASHED = "crashed"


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


class Role(Enum):
    OWN = auto()
    GIVEN = auto()
    """The lesson's set-up, or one of its checks."""
    STUB = auto()
    EXPERIMENT = auto()
    """Any other code of the lesson's."""
    BROKEN = auto()


class Statement(NamedTuple):
    cell: int
    code: str
    """Normalised. Of a broken statement, the syntax error."""
    binds: frozenset[str]
    role: Role = Role.OWN


@dataclass(frozen=True)
class Script:
    """A notebook, ready to run."""

    statements: tuple[Statement, ...]
    exercises: tuple[str, ...]
    """All of the lesson's, in its order."""
    marked: tuple[str, ...]
    """The exercises and challenges to judge."""
    spares: tuple[Statement, ...]
    """The lesson's set-up and definitions, for a notebook that has lost them."""
    ran: dict[int, int]
    """The saved execution count of each cell."""
    ran_well: frozenset[int]
    """The cells that raised no error on the student's machine."""


class Step(NamedTuple):
    """What the limits apply to: a statement, or one judging of an `exercise` during it."""

    lap: int
    statement: int
    exercise: str = ""
    turn: int = 0


@dataclass(frozen=True)
class Result:
    status: Status
    message: str
    mistake: str = ""
    """A short name for the cause, where the status alone does not give it."""
    notes: tuple[str, ...] = ()
    stood_in: tuple[str, ...] = ()
    """The earlier exercises whose reference it called."""
    missing: frozenset[str] = frozenset()
    """The names that it looked for in vain."""

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED


@dataclass(frozen=True)
class Grade:
    submission: Submission
    results: dict[str, Result]
    """By exercise, in the lesson's order. Empty if the submission has a problem."""

    @property
    def passed(self) -> int:
        return sum(result.passed for result in self.results.values())
