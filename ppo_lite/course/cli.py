"""The `ppo-lite` command.

Each grading process imports this file again, so the commands import what they need themselves.
"""

import argparse
import contextlib
import io
import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .classroom.grading.limits import TRIAL_FACTOR, Limits

FOLDER = "ppo-course"
NO_SANDBOX = (
    "Grading runs the notebooks' code with your permissions. It is no sandbox, and no defence "
    "against a determined cheat. Grade other people's work in a throwaway account or container."
)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every console can show every name
        sys.stdout.reconfigure(errors="backslashreplace")
    ours, for_jupyter = list(sys.argv[1:] if arguments is None else arguments), []
    if ours[:1] == ["start"] and "--" in ours:
        ours, for_jupyter = ours[: ours.index("--")], ours[ours.index("--") + 1 :]
    options = _parser().parse_args(ours)
    try:
        if options.command == "start":
            _start(options, for_jupyter)
        elif options.command == "progress":
            _progress(options)
        else:
            _grade(options)
    except (ValueError, OSError) as error:
        sys.exit(f"ppo-lite {options.command}: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _start(options: argparse.Namespace, for_jupyter: list[str]) -> None:
    from .classroom.start import copy_lessons, launch, next_lesson

    added, kept = copy_lessons(options.folder, options.solutions)
    counts = f"{len(added)} added, {len(kept)} already there and left alone"
    print(f"Notebooks in {options.folder.absolute()}: {counts}.", flush=True)
    upcoming = next_lesson(options.folder)
    print(f"Next: {upcoming}" if upcoming else "Every exercise has an answer.", flush=True)
    if not options.no_launch:
        launch(options.folder, upcoming, ["--allow-root"] * options.allow_root + for_jupyter)


def _progress(options: argparse.Namespace) -> None:
    from .classroom.catalogue import lesson_exercises
    from .classroom.grading import reports
    from .classroom.grading.batch import grade
    from .classroom.grading.workspace import files_around
    from .classroom.start import own_notebooks

    folder = options.folder or next(filter(Path.is_dir, map(Path, (FOLDER, "notebooks", "."))))
    found = own_notebooks(folder)
    if not found:
        raise ValueError(f"{folder.absolute()} holds no lessons. Name the folder that does.")
    files = files_around(folder)
    found = [replace(one, files=files) for one in found]
    print(reports.progress(grade(found, Limits(), bar=False), lesson_exercises()))


def _grade(options: argparse.Namespace) -> None:
    from .classroom.grading import command

    command.run(options, NO_SANDBOX)


def _weight(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    with contextlib.suppress(ValueError):
        if 0 <= float(number) < math.inf:
            return name, float(number)
    raise argparse.ArgumentTypeError(f"{text!r} is not like 05=2 or gae=0.5")


def _path(text: str) -> Path:
    return Path(text).expanduser()  # Windows shells leave ~ as it is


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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ppo-lite", description="A Jupyter course on PPO.")
    commands = parser.add_subparsers(dest="command", required=True)

    start = commands.add_parser(
        "start",
        allow_abbrev=False,
        help="copy the lessons to a folder and open them",
        description="Copy the lessons that DIR lacks, and open the first unfinished one in "
        "JupyterLab. Overwrites nothing.",
        epilog="Options after -- go to JupyterLab, as in: ppo-lite start -- --no-browser",
    )
    start.add_argument(
        "folder", nargs="?", type=_path, default=FOLDER, metavar="DIR", help=f"({FOLDER})"
    )
    start.add_argument("--no-launch", action="store_true", help="only copy")
    start.add_argument("--solutions", action="store_true", help="add them, in DIR/solutions")
    start.add_argument("--allow-root", action="store_true", help="let JupyterLab run as root")

    progress = commands.add_parser(
        "progress",
        allow_abbrev=False,
        help="show how far you are in the course",
        description="Check your own saved answers, and say what comes next.",
    )
    progress.add_argument(
        "folder", nargs="?", type=_path, metavar="DIR", help=f"({FOLDER}, notebooks, or this one)"
    )

    grade = commands.add_parser(
        "grade",
        allow_abbrev=False,
        help="check the answers in notebooks",
        description="Run the answers in notebooks against the course's checks.",
        epilog=NO_SANDBOX,
    )
    grade.add_argument(
        "paths", nargs="+", type=_path, metavar="PATH", help="notebooks, folders or zip archives"
    )
    grade.add_argument(
        "--csv",
        type=_path,
        metavar="FILE",
        help="write a row per student and lesson, with feedback files and a summary beside it",
    )
    grade.add_argument(
        "--roster", type=_path, metavar="FILE", help="the class list: id and name, or an export"
    )
    grade.add_argument(
        "--gradebook", type=_path, metavar="FILE", help="write a row per student, with the score"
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
    return parser
