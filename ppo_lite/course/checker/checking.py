"""Check a student's answer, and say what is wrong with it without giving the solution away."""

import contextlib
import difflib
import html
import io
from dataclasses import dataclass

from ...plumbing.seeding import seeded
from ..exercises import EXERCISES
from .diagnosis import Result, diagnose
from .errors import explain_error
from .exercise import Answer, Exercise, Failure, Trial, attempt
from .own_code import Definitions, definitions


@dataclass(frozen=True, repr=False)
class Verdict:
    """The result of a check. It displays itself in a notebook, and is true if the answer passed."""

    exercise: str
    passed: bool
    summary: str
    details: str = ""
    mistake: str | None = None
    """A short name for what went wrong, such as "not_written" or "no_minimum"."""

    @property
    def message(self) -> str:
        return f"{self._heading()} {self.summary}\n\n{self.details}".strip()

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.message

    def _heading(self) -> str:
        if self.mistake == "not_written":
            return f"{self.exercise} is not written yet."
        return f"{self.exercise} {'passes' if self.passed else 'does not pass yet'}."

    def _repr_html_(self) -> str:
        colour = "#999999" if self.mistake == "not_written" else "#D55E00"
        details = f'<pre style="margin-top:.6em">{html.escape(self.details)}</pre>'
        return (
            f'<div style="border-left:4px solid {"#009E73" if self.passed else colour};'
            f'padding:.4em .8em"><b>{html.escape(self._heading())}</b> '
            f"{html.escape(self.summary)}{details if self.details else ''}</div>"
        )


# Trials are slow, so `use` repeats one only if the answer, or something that it relies on, is new.
_passed_trials: dict[str, tuple[Answer, Definitions] | None] = {}


def check(name: str, answer: Answer) -> Verdict:
    """Compare `answer` with the reference for exercise `name`. Its errors become the verdict."""
    exercise = _find(name)
    if not callable(answer):
        advice = f'Pass the function itself, without calling it: check("{name}", {name}).'
        return Verdict(name, False, advice, mistake="not_a_function")

    if isinstance(exercise, Trial):
        verdict = _hold_trial(name, exercise, answer)
        _passed_trials[name] = (answer, definitions(answer)) if verdict else None
        return verdict

    with seeded(0):
        cases = list(exercise.cases())
    results = [
        Result(case, attempt(exercise, exercise.solution, case), attempt(exercise, answer, case))
        for case in cases
    ]
    try:
        failure = diagnose(name, exercise, answer, results)
    except Exception as error:  # an exotic result: a sparse tensor, an object whose repr raises
        advice = f"Its result could not be read ({type(error).__name__}). Return plain tensors."
        return Verdict(name, False, advice, mistake="wrong_form")
    if failure:
        return Verdict(name, False, failure.advice, failure.details, failure.name)
    compared = "Values and gradients are" if exercise.gradients else "It is"
    return Verdict(name, True, f"{compared} right on all {len(cases)} test inputs.")


def use(name: str, answer: Answer) -> Answer:
    """`answer` if it passes its check, and otherwise the reference. Prints which."""
    if _still_passed(name, answer) or check(name, answer).passed:
        print(f"Using your {name}.")
        return answer
    print(f"Using the reference {name}, until yours passes and you run this cell again.")
    return EXERCISES[name].solution


def _still_passed(name: str, answer: Answer) -> bool:
    passed = _passed_trials.get(name)
    return passed is not None and passed[0] is answer and passed[1] == definitions(answer)


def _hold_trial(name: str, trial: Trial, answer: Answer) -> Verdict:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            failure = trial.judge(answer)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # exit() too
        failure = Failure(*explain_error(error, name, answer, trains=True), details="")
    if failure:
        return Verdict(name, False, failure.advice, failure.details, failure.name)
    return Verdict(name, True, trial.praise)


def _find(name: str) -> Exercise | Trial:
    if not isinstance(name, str):
        raise TypeError('Give the name of the exercise first, as in check("gae", gae).')
    if name not in EXERCISES:
        close = difflib.get_close_matches(name, EXERCISES, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(EXERCISES)}."
        raise ValueError(f"There is no exercise {name!r}. {hint}")
    return EXERCISES[name]
