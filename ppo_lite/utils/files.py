"""Write files so that nothing is lost, and nothing in them is mistaken for a formula."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from operator import methodcaller
from pathlib import Path
from typing import IO

PathLike = str | os.PathLike


def write_atomically(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """Whatever goes wrong, `path` holds either its old contents or the whole of the new."""
    with _staged(path, write) as ready:
        os.replace(ready, path)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace no file until all the new ones are whole on the disk."""
    with contextlib.ExitStack() as stack:
        staged = {
            path: stack.enter_context(_staged(path, methodcaller("write", content)))
            for path, content in contents.items()
        }
        for path, ready in staged.items():
            os.replace(ready, path)


@contextlib.contextmanager
def _staged(path: Path, write: Callable[[IO[bytes]], object]) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with open(Path(folder, "partial"), "wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        yield Path(file.name)


def as_text(text: str) -> str:
    """For a cell of a CSV file: put an apostrophe before whatever could start a formula.

    That includes after a semicolon, where Excel starts a new cell in much of the world.
    """
    return re.sub(r"""(^|;)(?=[\s"]*[-+=@－＋＝＠])""", r"\1'", text)
