"""What the stages of grading hand to each other."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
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


class Cell(NamedTuple):
    number: int
    """Its place in the notebook, from 1, counting text cells too."""
    code: str


@dataclass
class Submission:
    """One file. It has either a lesson or a problem."""

    path: Path
    file: str = ""
    """The path as it is reported: from the folder that holds all the submissions."""
    student: str = ""
    lesson: str = ""
    cells: list[Cell] = field(default_factory=list)
    is_solutions: bool = False
    problem: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Script:
    """The code to run for one exercise, in order."""

    exercise: str
    steps: tuple[Cell, ...]
    answer_step: int
    stand_ins: tuple[str, ...]
    """The earlier exercises for which the reference is used."""


@dataclass(frozen=True)
class Result:
    status: Status
    message: str
    mistake: str = ""
    """A short name for the cause, where the status alone does not give it."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Grade:
    submission: Submission
    results: dict[str, Result]
    """By exercise, in the lesson's order. Empty if the submission has a problem."""

    @property
    def passed(self) -> int:
        return sum(result.status is Status.PASSED for result in self.results.values())
