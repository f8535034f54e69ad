"""Generate the student and solutions notebooks from a lesson's one source.

    python -m ppo_lite.course.editions [LESSON ...]

Run it in the root of the repository. A LESSON is the start of a file name, such as 05.
"""

import argparse
import copy
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from ..utils.files import write_atomically
from .classroom.editions import find_sources, fingerprint, solutions_edition, student_edition
from .display.stills import without_widget


def execute(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """Run a copy in a fresh kernel, and keep only the outputs that make sense without one."""
    executed = copy.deepcopy(notebook)
    NotebookClient(
        executed,
        timeout=600,
        record_timing=False,
        store_widget_state=False,
        resources={"metadata": {"path": str(folder)}},
    ).execute()
    executed.metadata = notebook.metadata
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = _joined([output for output in cell.outputs if _keep_static(output)])
    return executed


def build(source: Path) -> None:
    """Write both editions of a lesson, unless that would overwrite what somebody typed."""
    notebooks, name = source.parent.parent, f"{source.stem}.ipynb"
    student, solutions = notebooks / name, notebooks / "solutions" / name
    for path in (student, solutions):
        _require_untouched(path)
    solutions.parent.mkdir(exist_ok=True)
    executed = execute(solutions_edition(source), solutions.parent)
    _write(student_edition(source), student)
    _write(executed, solutions)


def _keep_static(output: NotebookNode) -> bool:
    """Reduce a widget to its still picture. A progress line that has cleared itself goes."""
    without_widget(output.get("data", {}))
    return output.get("data") != {"text/plain": ""}


def _joined(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Join text that arrived in pieces. nbclient's own option would move it past a picture too."""
    joined: list[NotebookNode] = []
    for output in outputs:
        if joined and output.output_type == "stream" and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def _require_untouched(path: Path) -> None:
    if not path.exists():
        return
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        untouched = notebook.metadata.ppo_lite.fingerprint == fingerprint(notebook)
    except (ValueError, AttributeError, nbformat.ValidationError):
        untouched = False
    if not untouched:
        raise ValueError(f"{path} was edited, and may hold somebody's work. Move it away first.")


def _write(notebook: NotebookNode, path: Path) -> None:
    _require_untouched(path)  # again: executing takes long enough for somebody to have saved
    write_atomically(path, lambda file: file.write(f"{nbformat.writes(notebook)}\n".encode()))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Generate both editions of the lessons.")
    parser.add_argument(
        "lessons", nargs="*", help="starts of file names, such as 05 (default: all)"
    )
    try:
        for source in find_sources(Path("notebooks"), parser.parse_args(arguments).lessons):
            start = time.perf_counter()
            build(source)
            print(f"{source.stem}: built in {time.perf_counter() - start:.0f} s", flush=True)
    except (ValueError, CellExecutionError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
