"""Judge one answer with the notebook's own checker, and put the verdict in the grader's terms."""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....checker.borrowing import ADVICE
from ....checker.verdict import Verdict
from ....lessons import EXERCISES
from ....lessons.checks import challenge, examine
from ..results import Mark, Status
from .stopping import AskedForInput, training_allowed

MESSAGE_CHARACTERS = 4000


def judge(name: str, answer: Any, lost: Mapping[str, Mark]) -> Mark:
    """`lost` says, for each name that a statement failed to bind, why it failed."""
    raised: list[BaseException] = []

    @functools.wraps(answer, updated=())
    def watched(*arguments: Any, **keywords: Any) -> Any:
        try:
            return answer(*arguments, **keywords)
        except BaseException as error:
            raised[:] = raised or [error]
            raise

    with training_allowed():
        try:
            mark = _from_verdict(_verdict(name, watched if callable(answer) else answer))
        except BaseException as error:  # the checker lets an interrupt through
            mark = Mark(Status.ERROR, f"It raised {type(error).__name__}.", "exception")
    if mark.passed:
        return mark
    # The verdict quotes the error, which may come from a method of a class that the answer returns.
    missing = tuple(re.findall(r"NameError: name '(\w+)'", mark.message))
    mark = next((lost[each] for each in missing if each in lost), mark)
    return replace((special_case(raised[0]) if raised else None) or mark, missing=missing)


def special_case(error: BaseException) -> Mark | None:
    if isinstance(error, AskedForInput):
        advice = "It waits for typing, through input() or a debugger. Nobody types during grading."
        return Mark(Status.ERROR, advice, "asks_for_input")
    if isinstance(error, SystemExit):
        return Mark(Status.ERROR, "It calls exit(). Return the result instead.", "exits")
    if isinstance(error, MemoryError):
        return Mark(Status.OUT_OF_MEMORY, "It asked for more memory than there is.")
    if isinstance(error, PermissionError):
        advice = (
            f"It raised {str(error)[:400]}. A graded notebook can use only the files in its own "
            "folder, and has no network and no other programs."
        )
        return Mark(Status.ERROR, advice, "not_allowed")
    return None


def _verdict(name: str, answer: Any) -> Verdict:
    if name in EXERCISES:  # under the exercise's name, so that it may not borrow the solution
        return examine(name, answer, {name: answer}).verdict
    return challenge(name, answer)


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
    raised = verdict.mistake in ("exception", "helper_not_written")
    return Mark(Status.ERROR if raised else Status.WRONG, message, verdict.mistake or "")
