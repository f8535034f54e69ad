"""Judge the open task that ends a lesson, by what the answer does."""

import sys

import torch

from ...utils.seeding import seeded
from ..lessons import JUDGES
from .checking import BY_NAME
from .errors import explain_error
from .exercise import Answer, Failure
from .verdict import Verdict


def challenge(name: str, answer: Answer = BY_NAME) -> Verdict:
    """Try `answer` on the challenge `name`. Without one, it takes the notebook's function.

    There is no reference to match: any answer that behaves as the task asks will pass.
    """
    if not isinstance(name, str) or name not in JUDGES:
        raise ValueError(f"There is no challenge {name!r}. There are: {', '.join(JUDGES)}.")
    notebook = sys._getframe(1).f_globals
    if answer is BY_NAME and name not in notebook:
        advice = f"Run the cell that defines {name}, and then run this one again."
        return Verdict(name, False, advice, mistake="not_written")
    answer = notebook[name] if answer is BY_NAME else answer
    if not callable(answer):
        advice = f"It must be a function, but it is of type {type(answer).__name__}."
        return Verdict(name, False, advice, mistake="not_a_function")
    try:
        with seeded(0), torch.enable_grad():
            found = JUDGES[name](answer)
    except (Exception, SystemExit) as error:
        found = Failure(*explain_error(error, name, answer, trains=True), details="")
    if isinstance(found, Failure):
        return Verdict(name, False, found.advice, found.details, found.name)
    return Verdict(name, True, found)
