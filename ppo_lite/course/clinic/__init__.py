"""Lesson 09's bug clinic: a healthy PPO, and six patients that each have one fault."""

import inspect
import textwrap

from IPython.display import Code

from .patients import PatientA, PatientB, PatientC, PatientD, PatientE, PatientF
from .program import Program

__all__ = [
    "PatientA",
    "PatientB",
    "PatientC",
    "PatientD",
    "PatientE",
    "PatientF",
    "Program",
    "source",
]


def source(program: type[Program]) -> Code:
    """The code of a program, to display in a notebook.

    It is indented like the classes in the lesson's repairs, so that a method can be pasted there.
    """
    return Code(textwrap.indent(inspect.getsource(program), "    "), language="python")
