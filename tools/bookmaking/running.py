"""Run a lesson once, and keep its outputs and its widgets' frames until the code changes."""

import hashlib
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

import ppo_lite
from ppo_lite.course.classroom.editions import solutions_edition, tags

from .grid import MOST_FRAMES, PLAYGROUND

PACKAGE = Path(ppo_lite.__file__).parent
RECORD = """\
__import__("sys").path.append({tools!r})
__import__("importlib").import_module("bookmaking.frames").record({folder!r})"""


def master_cells(source: Path) -> list[NotebookNode]:
    return jupytext.reads(source.read_text(encoding="utf-8"), fmt="py:percent").cells


def without_claims(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if "claim" not in tags(cell)]


def place_in(cache: Path, source: Path) -> Path:
    """Where this lesson's results belong. That depends on its code and on the package's."""
    code = [
        (cell.source, "widget" in tags(cell))
        for cell in master_cells(source)
        if cell.cell_type == "code" and "claim" not in tags(cell)
    ]
    package = [path.read_text(encoding="utf-8") for path in sorted(PACKAGE.rglob("*.py"))]
    digest = hashlib.sha256(json.dumps([code, package, MOST_FRAMES, PLAYGROUND]).encode())
    return cache / f"{source.stem}-{digest.hexdigest()[:16]}"


def run(source: Path, results: Path) -> None:
    """Make the folder `results`, whole or not at all.

    It holds `outputs.json`, with a list for each code cell, and a folder of frames for each widget,
    named after the number of its code cell.
    """
    code = [cell for cell in without_claims(solutions_edition(source)) if cell.cell_type == "code"]
    results.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=results.parent) as scratch:
        made = Path(scratch, "results").resolve()
        made.mkdir()
        notebook = nbformat.v4.new_notebook()
        for number, cell in enumerate(code):
            notebook.cells.append(cell)
            if "widget" in tags(cell):  # at once: a later cell may rebind a name that it reads
                tools, folder = Path(__file__).parents[1], made / str(number)
                text = RECORD.format(tools=str(tools), folder=str(folder))
                notebook.cells.append(nbformat.v4.new_code_cell(text))
        where = {"metadata": {"path": scratch}}
        NotebookClient(notebook, store_widget_state=False, resources=where).execute()
        outputs = json.dumps([cell.outputs for cell in code])
        (made / "outputs.json").write_text(outputs, encoding="utf-8")
        made.rename(results)
