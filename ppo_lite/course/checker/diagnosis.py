"""Choose which failed case to show, and say what is wrong there as specifically as is certain."""

import inspect
import re
import textwrap
from collections.abc import Sequence

from torch import Tensor, nn

from .arguments import ignored_arguments
from .errors import explain_error
from .exercise import (
    RESULT,
    Answer,
    CaseResult,
    Exercise,
    Exercises,
    Failure,
    is_beyond_exp,
    is_extreme,
    is_gradient,
)
from .gradients import GUARD, explain_gradient
from .matching import agree, all_finite, as_double, describe, form_problem, is_close, ordinal
from .naming import Search

BY_HAND = 24
"""The most numbers that an input may hold, if the student is to work through it."""


def diagnose(
    name: str, exercise: Exercise, answer: Answer, results: Sequence[CaseResult], others: Exercises
) -> Failure | None:
    """What is wrong with `answer`, judged by its `results` on all cases. None if nothing is.

    `others` are the exercises whose functions it may call.
    """
    failed = sorted((r for r in results if r.failed), key=lambda r: is_extreme(r.case))
    if not failed:
        return None
    shown = failed[0]
    if is_gradient(shown.wrong) and not shown.outcome.changed:
        # A value can be right by coincidence, and "the value is right" would then mislead.
        shown = next((r for r in failed if r.wrong and not is_gradient(r.wrong)), shown)

    search = Search(exercise, answer, results)
    if shown.outcome.error is not None:
        mistake, advice = explain_error(shown.outcome.error, name, answer)
    else:
        mistake, advice = _explain_result(search, shown)
    if mistake.endswith("not_written"):
        return Failure(mistake, advice)
    if helper := search.wrong_helper(others):
        return Failure(*helper, _details(shown))
    formed = mistake not in ("returns_none", "wrong_form", "changed_input")
    ignored = ignored_arguments(exercise, answer, results) if formed and shown.wrong else []
    if ignored and mistake == "wrong_value":
        mistake = "ignores_argument"
    if not all(re.search(rf"\b{argument}\b", advice) for argument in ignored):
        advice = f"On the test inputs, it ignores {_listed(ignored)}. {advice}"
    errors = [r.outcome.error for r in failed if r.outcome.error is not None]
    if mistake == "wrong_value" and errors:  # an error often says more than a wrong number
        advice += f" It also fails on a later input. {explain_error(errors[0], name, answer)[1]}"
    return Failure(mistake, advice, _details(shown))


def _explain_result(search: Search, shown: CaseResult) -> tuple[str, str]:
    if shown.outcome.changed:
        return "changed_input", (
            f"It changes its argument {shown.outcome.changed[0]}, which the caller still needs. "
            "Operations such as += and x[i] = ... work in place: build a new one."
        )

    if slip := search.slip():
        return slip

    key = shown.wrong
    assert key is not None
    got, wanted = shown.outcome.facts.get(key), shown.reference.facts[key]
    if key == RESULT and got is None:
        return "returns_none", "It returns None. Is the return statement missing?"
    if problem := form_problem(got, wanted, key):
        if isinstance(got, Tensor) and got.numel() > 1 and agree(as_double(got).mean(), wanted):
            return "not_averaged", "This is one term per sample. Average them over the batch."
        return "wrong_form", f"{problem[0].upper()}{problem[1:]}."
    overflows = is_beyond_exp(shown.case) and not all_finite(shown.outcome.facts.values())
    if overflows and search.is_right_on_paper():
        return "underflow", (
            "Right on paper, but here a tiny probability rounds to 0, or an exp overflows. "
            "Stay in logarithms for as long as you can. If you have logits, log_softmax and "
            "logsigmoid give log-probabilities straight from them."
        )
    if not all_finite([got]):
        return "not_finite", (
            f"There is a NaN or an infinity in {key}. "
            "Look for a division by 0, the log of 0, or the exp of a large number. "
            "It may be inside a PyTorch function that you call, once a probability rounds to 0."
        )
    if is_gradient(key):
        return explain_gradient(search.exercise, search.answer, shown)
    ordinary = [shown, *(result for result in search.results if not is_extreme(result.case))]
    if key == RESULT and all(map(_is_nearly_right, ordinary)):
        return "inexact_value", f"It is a little off. {GUARD}"
    return "wrong_value", _wrong_items(got, wanted, key) + _how_to_search(shown)


def _is_nearly_right(result: CaseResult) -> bool:
    got, wanted = result.outcome.facts.get(RESULT), result.reference.facts.get(RESULT)
    if not (isinstance(got, Tensor) and isinstance(wanted, Tensor)) or form_problem(got, wanted):
        return False
    return agree(got, wanted) or is_close(got, wanted)


def _wrong_items(got: object, wanted: object, key: str) -> str:
    """A sentence that names the wrong items of a tuple. Empty for anything else."""
    if not (isinstance(wanted, tuple) and isinstance(got, tuple | list)):
        return ""
    wrong = [ordinal(i) for i, pair in enumerate(zip(got, wanted)) if not agree(*pair)]
    if len(wrong) > 1:
        return f"The {_listed(wrong)} items of {key} are wrong. "
    return f"Only the {wrong[0]} item of {key} is wrong. "


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _how_to_search(shown: CaseResult) -> str:
    """How to look for a fault that we cannot name."""
    if shown.reference.random:
        return (
            "The result is random, so the check looks at what must hold every time. Call your "
            "function a few times on this input, print the results, and look for the fault below."
        )
    for name, value in shown.case.items():
        if isinstance(value, nn.Module) or inspect.isfunction(value):
            return (
                f"The inside of {name} is not shown, so call your function with a small {name} of "
                "your own. Print each step, and compare with the task: what goes into each call, "
                "in which order, and what is kept from it?"
            )
    if sum(map(_size, shown.case.values())) > BY_HAND:
        return (
            "This input is large. See which entries are off, if only some are. Then call your "
            "function on two or three rows like these, and compare each step with the task."
        )
    return "Work through this input by hand, and compare step by step."


def _size(value: object) -> int:
    if isinstance(value, tuple | list):
        return sum(map(_size, value))
    return value.numel() if isinstance(value, Tensor) else 1


def _details(shown: CaseResult) -> str:
    def entry(label: str, value: object) -> str:
        first, _, rest = describe(value).partition("\n")
        return f"  {label}{first}\n{textwrap.indent(rest, ' ' * (len(label) + 2))}".rstrip()

    case, reference, outcome = shown
    lines = ["With", *(entry(f"{name} = ", value) for name, value in case.items())]
    if key := shown.wrong:
        got = outcome.facts.get(key)
        lines += [key, entry("should be: ", reference.facts[key]), entry("yours:     ", got)]
    if outcome.printed:
        lines += ["it printed", textwrap.indent(outcome.printed[:1000].rstrip(), "  ")]
    return "\n".join(lines)
