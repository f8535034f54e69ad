"""Write files so that nothing is lost, and nothing in them is mistaken for a formula."""

import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

PathLike = str | os.PathLike


def write_atomically(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Whatever goes wrong, `path` holds either its old contents or the whole of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with open(Path(folder, "partial"), "wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)


def as_text(text: str) -> str:
    """For a cell of a CSV file: put an apostrophe before whatever could start a formula.

    That includes after a semicolon, where Excel starts a new cell in much of the world.
    """
    return re.sub(r"""(^|;)(?=[\s"]*[-+=@－＋＝＠])""", r"\1'", text)
