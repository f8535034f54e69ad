"""Tell the lesson's own code from the student's, by comparing it with what was handed out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from ...lessons import BY_LESSON, JUDGES
from ..catalogue import lesson_sources
from ..editions import solutions_edition, student_edition, tags
from ..releases import edition_of, hashes, is_stale
from .records import Submission
from .results import Role, Script, Statement
from .statements import split


@dataclass
class Handout:
    """A lesson as the student got it."""

    exercises: list[str] = field(default_factory=list)
    challenges: list[str] = field(default_factory=list)
    roles: dict[str, Role] = field(default_factory=dict)
    """Of each statement, by its code."""
    setup: list[Statement] = field(default_factory=list)
    spares: list[Statement] = field(default_factory=list)


@cache
def handout(lesson: str) -> Handout:
    given = Handout()
    source = lesson_sources()[lesson]
    claims = [cell for cell in solutions_edition(source).cells if "claim" in tags(cell)]
    for cell in student_edition(source).cells + claims:
        for statement in split(0, cell.source) if cell.cell_type == "code" else ():
            code, role = statement.code, Role.EXPERIMENT
            if {"exercise", "challenge"} & set(tags(cell)):
                role = Role.STUB
                given.exercises += statement.binds & BY_LESSON[lesson[:2]].keys()
                given.challenges += statement.binds & JUDGES.keys()
            elif "setup" in tags(cell) or re.match(r"(\w+ = )?(check|challenge)\(", code):
                role = Role.GIVEN
            given.roles.setdefault(code, role)
            given.setup += [statement._replace(role=role)] * ("setup" in tags(cell))
            defines = role is Role.EXPERIMENT and re.match(r"(def|class|import|from) |@", code)
            if defines or "setup" in tags(cell):
                given.spares.append(statement)
    return given


def script(submission: Submission, marked: Sequence[str]) -> Script:
    given = handout(submission.lesson)
    edition = edition_of(submission.lesson, [cell.code for cell in submission.cells])
    setup = next((cell for cell in submission.cells if "ppo_lite.course" in cell.code), None)
    statements = []
    kinds = {"setup": Role.GIVEN, "check": Role.GIVEN, "exercise": Role.STUB}
    unchanged = {c.hashes: kinds.get(c.name.split("_")[0], Role.EXPERIMENT) for c in edition.cells}
    for cell in submission.cells:
        if cell is setup and is_stale(edition):  # it may import what has moved since
            statements += [each._replace(cell=cell.number) for each in given.setup]
        role = unchanged.get(" ".join(hashes(cell.code)))
        statements += [
            statement._replace(role=given.roles.get(statement.code, role or statement.role))
            for statement in split(cell.number, cell.code)
        ]
    ran = {cell.number: cell.ran for cell in submission.cells}
    well = frozenset(cell.number for cell in submission.cells if cell.ran_well)
    return Script((*statements,), (*given.exercises,), (*marked,), (*given.spares,), ran, well)
