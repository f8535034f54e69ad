"""Judge one answer with the notebook's own checker, and put the verdict in the grader's terms."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ....checker.borrowing import ADVICE
from ....checker.exercise import Answer
from ....checker.verdict import Verdict
from ....lessons import EXERCISES
from ....lessons.checks import challenge, examine
from ..results import Mark, Status
from .names import Names
from .stopping import AskedForInput, training_allowed

MESSAGE_CHARACTERS = 4000


def judge(name: str, answer: Any, names: Names, stand_ins: Mapping[str, Any]) -> Mark:
    """`stand_ins` holds the earlier answers that the reference replaces meanwhile, by exercise."""
    raised: list[BaseException] = []

    @functools.wraps(answer, updated=())
    def watched(*arguments: Any, **keywords: Any) -> Any:
        try:
            return answer(*arguments, **keywords)
        except BaseException as error:
            raised[:] = raised or [error]
            raise

    names.missed.clear()
    with training_allowed(), _standing_in(names.notebook, stand_ins) as called:
        try:
            result = _from_verdict(_verdict(name, watched if callable(answer) else answer))
        except BaseException as error:  # the checker lets an interrupt through
            result = Mark(Status.ERROR, f"It raised {type(error).__name__}.", "exception")
    missing = frozenset(names.missed if result.status is Status.ERROR else ())
    if raised and not result.passed:
        lost = (names.lost[each] for each in sorted(missing) if each in names.lost)
        result = special_case(raised[0]) or next(lost, result)
    return replace(result, stood_in=tuple(sorted(called)), missing=missing)


def special_case(error: BaseException) -> Mark | None:
    if isinstance(error, AskedForInput):
        advice = "It waits for typing, through input() or a debugger. Nobody types during grading."
        return Mark(Status.ERROR, advice, "asks_for_input")
    if isinstance(error, SystemExit):
        return Mark(Status.ERROR, "It calls exit(). Return the result instead.", "exits")
    if isinstance(error, MemoryError):
        return Mark(Status.OUT_OF_MEMORY, "It asked for more memory than there is.")
    return None


def _verdict(name: str, answer: Any) -> Verdict:
    if name in EXERCISES:  # under the exercise's name, so that it may not borrow the solution
        return examine(name, answer, {name: answer}).verdict
    return challenge(name, answer)


@contextlib.contextmanager
def _standing_in(notebook: dict[str, Any], answers: Mapping[str, Any]) -> Iterator[set[str]]:
    """Bind the references to these exercises' names and aliases. Yields those that get called."""
    called: set[str] = set()

    def reference(exercise: str) -> Answer:
        def stand_in(*arguments: Any, **keywords: Any) -> Any:
            called.add(exercise)
            return EXERCISES[exercise].solution(*arguments, **keywords)

        return stand_in

    swaps = {exercise: reference(exercise) for exercise in answers}
    for exercise, answer in answers.items():
        swaps |= {k: swaps[exercise] for k, v in notebook.items() if v is answer and callable(v)}
    before = {key: notebook[key] for key in swaps if key in notebook}
    notebook.update(swaps)
    try:
        yield called
    finally:
        for key in swaps:
            notebook.pop(key, None)
        notebook.update(before)


def _from_verdict(verdict: Verdict) -> Mark:
    message = f"{verdict.summary}\n\n{verdict.details}".strip()[:MESSAGE_CHARACTERS]
    if verdict.passed:
        return Mark(Status.PASSED, message)
    if verdict.mistake == "borrowed":
        return Mark(Status.BORROWED, ADVICE)
    if verdict.mistake == "not_written":
        return Mark(Status.NOT_WRITTEN, "It still reaches a `raise NotImplementedError`.")
    if verdict.mistake == "not_a_function":
        return Mark(Status.ERROR, f"{verdict.exercise} is not a function.", verdict.mistake)
    status = Status.ERROR if verdict.mistake == "exception" else Status.WRONG
    return Mark(status, message, verdict.mistake or "")
