"""Check a student's answer, and say what is wrong with it without giving the solution away."""

import contextlib
import difflib
import functools
import io
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Any, NamedTuple

from ...utils.seeding import seeded
from ..lessons import EXERCISES
from .borrowing import ADVICE, Borrowed, disabled, off_limits
from .diagnosis import Result, diagnose
from .errors import explain_error
from .exercise import Answer, Exercise, Failure, Trial, attempt
from .habits import muted, on_small_inputs, slowness
from .own_code import Definitions, definitions, is_own
from .verdict import Verdict

BY_NAME: Any = object()
"""In place of an answer: whatever the notebook has under the exercise's name."""


class Finding(NamedTuple):
    verdict: Verdict
    prints: bool = False
    slow: bool = False


# Trials are slow, so `use` repeats one only if the answer, or something that it relies on, is new.
_passed_trials: dict[str, tuple[Answer, Definitions, Finding]] = {}


def check(name: str, answer: Answer = BY_NAME) -> Verdict:
    """Compare `answer` with the reference for exercise `name`. Its errors become the verdict.

    Without an `answer`, it checks the notebook's function of that name.
    """
    _passed_trials.pop(str(name), None)
    return examine(name, answer, sys._getframe(1).f_globals).verdict


def use(name: str, answer: Answer = BY_NAME) -> Answer:
    """`answer` if it passes the check `name`, and otherwise the reference. Prints which.

    Without an `answer`, it takes the notebook's function of that name, if there is one.
    """
    notebook = sys._getframe(1).f_globals
    verdict, prints, slow = examine(name, answer, notebook)
    reference = EXERCISES[name].solution
    if not verdict:
        print(f"Using the reference {name}, until yours passes and you run this cell again.")
        return reference
    answer, line = notebook[name] if answer is BY_NAME else answer, f"Using your {name}"
    if prints:
        answer, line = muted(answer), f"{line}, with its printing switched off"
    if slow:
        answer = on_small_inputs(answer, reference)
        line += ". It is slow, so the reference takes over on large inputs"
    print(f"{line}.")
    return answer


def examine(name: str, answer: Answer, notebook: Mapping[str, Any]) -> Finding:
    """`notebook` holds the globals of the code that asks."""
    exercise = _find(name)
    if answer is BY_NAME and name not in notebook:
        advice = f"Run the cell that defines {name}, and then run this one again."
        return Finding(Verdict(name, False, advice, mistake="not_written"))
    answer = notebook[name] if answer is BY_NAME else answer
    if not callable(answer):
        advice = f'Pass the function itself, without calling it: check("{name}", {name}).'
        return Finding(Verdict(name, False, advice, mistake="not_a_function"))

    # The grader refuses an answer that borrows. A program that tries some function out may do so.
    named = isinstance(answer, FunctionType) and answer.__name__ == name
    named = named and is_own(answer.__globals__)
    guarded = _guarded(name, answer) if named or notebook.get(name) is answer else answer
    if isinstance(exercise, Exercise):
        return _compare(name, exercise, answer, guarded)
    earlier = _passed_trials.pop(name, None)
    known = earlier and earlier[0] is answer and earlier[1] == definitions(answer)
    finding = earlier[2] if earlier and known else _hold_trial(name, exercise, answer, guarded)
    if finding.verdict:
        _passed_trials[name] = answer, definitions(answer), finding
    return finding


def _guarded(name: str, answer: Answer) -> Answer:
    """It raises `Borrowed` on reaching the package's solution."""
    forbidden = off_limits(name)

    @functools.wraps(answer)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        with disabled(forbidden):
            return answer(*arguments, **keywords)

    return guarded


def _compare(name: str, exercise: Exercise, answer: Answer, guarded: Answer) -> Finding:
    with seeded(0):
        cases = list(exercise.cases())
    results = [
        Result(case, attempt(exercise, exercise.solution, case), attempt(exercise, guarded, case))
        for case in cases
    ]
    if any(isinstance(result.outcome.error, Borrowed) for result in results):
        return Finding(Verdict(name, False, ADVICE, mistake="borrowed"))
    try:
        failure = diagnose(name, exercise, answer, results)
    except Exception as error:  # an exotic result: a sparse tensor, an object whose repr raises
        advice = f"Its result could not be read ({type(error).__name__}). Return plain tensors."
        failure = Failure("wrong_form", advice, "")
    if failure:
        return Finding(Verdict(name, False, failure.advice, failure.details, failure.name))
    compared = "Values and gradients are" if exercise.gradients else "It is"
    praise = f"{compared} right on all {len(cases)} test inputs."
    if factor := slowness(exercise, answer, cases):
        praise += (
            f" It is slow, though: it takes {factor} times as many tensor operations as it needs, "
            "and more on a real batch. Can one operation on whole tensors replace a loop?"
        )
    prints = any(result.outcome.printed for result in results)
    return Finding(Verdict(name, True, praise), prints, bool(factor))


def _hold_trial(name: str, trial: Trial, answer: Answer, guarded: Answer) -> Finding:
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            failure = trial.judge(guarded)
    except KeyboardInterrupt:
        raise
    except Borrowed:
        failure = Failure("borrowed", ADVICE, "")
    except BaseException as error:  # exit() too
        failure = Failure(*explain_error(error, name, answer, trains=True), details="")
    if failure:
        return Finding(Verdict(name, False, failure.advice, failure.details, failure.name))
    return Finding(Verdict(name, True, trial.praise), prints=bool(printed.getvalue()))


def _find(name: str) -> Exercise | Trial:
    if not isinstance(name, str):
        raise TypeError('Give the name of the exercise first, as in check("gae", gae).')
    if name not in EXERCISES:
        close = difflib.get_close_matches(name, EXERCISES, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(EXERCISES)}."
        raise ValueError(f"There is no exercise {name!r}. {hint}")
    return EXERCISES[name]
