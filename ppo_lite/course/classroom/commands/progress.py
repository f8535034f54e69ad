"""`ppo-lite progress`."""

import argparse
from pathlib import Path
from typing import Any

from . import FOLDER, path


def add_to(commands: Any) -> None:
    progress = commands.add_parser(
        "progress",
        allow_abbrev=False,
        help="show how far you are in the course",
        description="Check your own saved answers, and say what comes next.",
    )
    progress.add_argument(
        "folder", nargs="?", type=path, metavar="DIR", help=f"({FOLDER}, notebooks, or this one)"
    )
    progress.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from ..grading import reports
    from ..progress import grade_own, own_notebooks

    folder = options.folder or next(filter(Path.is_dir, map(Path, (FOLDER, "notebooks", "."))))
    found = own_notebooks(folder)
    if not found:
        raise ValueError(f"{folder.absolute()} holds no lessons. Name the folder that does.")
    print(reports.progress(grade_own(found)))
