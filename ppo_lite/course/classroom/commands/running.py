"""How `ppo-lite grade` runs the notebooks, and the options for that."""

import argparse
import contextlib
import math
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..grading import confinement
from ..grading.limits import TRIAL_FACTOR, Limits
from ..grading.records import Grade, Submission
from ..grading.scratch import temporary_folder

ABOUT_CONFINEMENT = (
    "Each notebook is confined to a scratch copy of its student's files, with no network. That "
    "protects your files and the other students' marks. A cheat can still forge their own mark."
)
WAYS_ON = """Grading runs the students' code, which could then read or change any of your files.
To go on, do one of these:
  - On Windows, install the course in WSL 2 (Windows Subsystem for Linux), and grade there.
  - Grade in a container that holds only the hand-ins. docs/confinement.md has a recipe.
  - If you trust every one of these notebooks, add --unconfined."""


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
    grade.add_argument(
        "--unconfined",
        action="store_true",
        help="run the notebooks with all your permissions; only for those that you trust",
    )


@contextlib.contextmanager
def scratch_folder(options: argparse.Namespace) -> Iterator[Path]:
    """A folder for all that one run unpacks or copies. It refuses a run that would be unsafe."""
    if not options.unconfined and (obstacle := confinement.obstacle()):
        raise OSError(f"The notebooks cannot be confined here: {obstacle}.\n{WAYS_ON}")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # end as after Ctrl+C
    try:
        with temporary_folder() as scratch:
            yield scratch
    finally:
        signal.signal(signal.SIGTERM, before)


def grade_all(found: list[Submission], scheme: Any, options: argparse.Namespace) -> list[Grade]:
    from ..grading.batch import grade

    limits = Limits(options.timeout, options.memory)
    return grade(found, limits, options.jobs, scheme=scheme, confined=not options.unconfined)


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
