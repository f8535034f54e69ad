"""`ppo-lite update`."""

import argparse
from typing import Any

from . import FOLDER, path


def add_to(commands: Any) -> None:
    update = commands.add_parser(
        "update",
        allow_abbrev=False,
        help="move your work into the newest lessons",
        description="Replace the lessons in DIR by today's, with your answers, notes and other "
        "cells in their places. The old files are kept in a subfolder. Close the lessons first.",
    )
    update.add_argument(
        "folder", nargs="?", type=path, default=FOLDER, metavar="DIR", help=f"({FOLDER})"
    )
    update.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from ..update import update

    print(*update(options.folder), sep="\n")
