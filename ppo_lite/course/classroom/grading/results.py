"""A notebook as it is run, and what running it finds."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple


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
    reads: frozenset[str] = frozenset()
    reads_later: frozenset[str] = frozenset()
    """The global names in the functions and classes that it defines."""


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


class Stage(NamedTuple):
    """What the limits apply to: a statement, or one judging of an `exercise` during it."""

    run: int
    """Counts the runs of the notebook, from 0."""
    statement: int
    exercise: str = ""
    turn: int = 0


@dataclass(frozen=True)
class Mark:
    """What became of one exercise."""

    status: Status
    message: str
    mistake: str = ""
    """A short name for the cause, where the status alone does not give it."""
    notes: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    """The names that it looked for in vain."""

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED
