"""How `ppo-lite grade` runs the notebooks, and the options for that."""

import argparse
import contextlib
import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..grading.limits import TRIAL_FACTOR, Limits
from ..grading.records import Grade, Submission

NO_SANDBOX = (
    "Grading runs the notebooks' code with your permissions. It is no sandbox, and no defence "
    "against a determined cheat. Grade other people's work in a throwaway account or container."
)


def add_options(grade: argparse.ArgumentParser) -> None:
    grade.add_argument("--jobs", type=_count, metavar="N", help="notebooks at once (one a core)")
    grade.add_argument(
        "--timeout",
        type=_positive,
        default=Limits.seconds,
        metavar="SECONDS",
        help=f"CPU time for an exercise (%(default)s); {TRIAL_FACTOR} times that if it trains",
    )
    grade.add_argument(
        "--memory",
        type=_positive,
        default=Limits.megabytes,
        metavar="MB",
        help="memory that an exercise may add to its process (%(default)s)",
    )


@contextlib.contextmanager
def scratch_folder(options: argparse.Namespace) -> Iterator[Path]:
    """A folder for all that one run unpacks or copies."""
    with tempfile.TemporaryDirectory(prefix="ppo-lite-", ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


def grade_all(found: list[Submission], scheme: Any, options: argparse.Namespace) -> list[Grade]:
    from ..grading.batch import grade

    print(NO_SANDBOX, file=sys.stderr)
    return grade(found, Limits(options.timeout, options.memory), options.jobs, scheme=scheme)


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
