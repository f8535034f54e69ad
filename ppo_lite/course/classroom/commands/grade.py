"""`ppo-lite grade`."""

import argparse
import contextlib
import math
from typing import Any

from . import path, running


def add_to(commands: Any) -> None:
    grade = commands.add_parser(
        "grade",
        allow_abbrev=False,
        usage="%(prog)s PATH [PATH ...] [options]",
        help="check the answers in notebooks",
        description="Run the answers in notebooks against the course's checks.",
        epilog=running.ABOUT_CONFINEMENT,
    )
    grade.add_argument(
        "paths", nargs="*", type=path, metavar="PATH", help="notebooks, folders or zip archives"
    )
    grade.add_argument(
        "--csv",
        type=path,
        metavar="FILE",
        help="write a row per student and lesson, with feedback files and a summary beside it",
    )
    grade.add_argument(
        "--roster", type=path, metavar="FILE", help="the class list: id and name, or an export"
    )
    grade.add_argument(
        "--gradebook", type=path, metavar="FILE", help="write a row per student, with the score"
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    grade.add_argument("--lessons", metavar="NN", help="grade only these, such as 04 05", **several)
    grade.add_argument("--exercises", metavar="NAME", help="grade only these", **several)
    grade.add_argument(
        "--weights",
        type=_weight,
        metavar="NAME=POINTS",
        help="for an exercise, or for each exercise of a lesson (1)",
        **several,
    )
    grade.add_argument("--challenges", action="store_true", help="count each lesson's challenge")
    running.add_options(grade)
    grade.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from ..grading import command

    command.run(options)


def _weight(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    with contextlib.suppress(ValueError):
        if 0 <= float(number) < math.inf:
            return name, float(number)
    raise argparse.ArgumentTypeError(f"{text!r} is not like 05=2 or gae=0.5")
