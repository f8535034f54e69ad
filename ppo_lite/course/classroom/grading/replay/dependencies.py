"""Find the lesson's experiments that a student's code needs. Grading skips all the others."""

from collections.abc import Iterable

from ..results import Role, Statement


def statements_to_run(statements: list[tuple[int, Statement]], names: Iterable[str]) -> set[int]:
    """The places of the statements to run, so that `names` are bound wherever they may be read.

    A statement needs the nearest one above it that binds a name which it reads. A function may be
    called at any time, so it needs every statement that binds a name in its body.
    """
    everywhere = set(names)
    while True:
        chosen, below, before = set(), set[str](), len(everywhere)
        for place, statement in reversed(statements):
            needed = statement.role is Role.OWN or statement.binds & (below | everywhere)
            if needed:
                everywhere |= statement.reads_later
            if needed or statement.role is not Role.EXPERIMENT or "tally" in statement.reads:
                chosen.add(place)
                below = (below - statement.binds) | statement.reads
        if len(everywhere) == before:
            return chosen
