"""Submissions for the grading tests, made from a notebook that was answered with release 0.1."""

import io
import json
import zipfile

from toys import ROOT

ANSWERED = ROOT / "tests" / "fixtures" / "answered_v1.ipynb"
"""Never regenerate it: it shows that notebooks from that release still grade."""
LESSON = "02_baselines_and_gae"
CLEAN = {
    "advantages_from_q": "passed",
    "td_errors": "passed",
    "gae": "passed",
    "critic_loss": "wrong",
    "normalize_advantages": "not_written",
}
TD_HEAD = "def td_errors(rewards, values, next_values, terminated, gamma):\n"
TD_RIGHT = "rewards + gamma * next_values * ~terminated - values"


def code(source):
    return {"cell_type": "code", "metadata": {}, "outputs": [], "source": source}


def answered(*appended, **replaced):
    """The fixture, with the cells of the named exercises replaced, and more cells at its end."""
    notebook = json.loads(ANSWERED.read_bytes())
    cells = []
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
        name = cell["source"].removeprefix("def ").partition("(")[0]
        new = replaced.get(name)
        cells += [cell] if new is None else map(code, [new] if isinstance(new, str) else new)
    return notebook | {"cells": [*cells, *map(code, appended)]}


def td(*body, before=(), after=()):
    """The fixture with another `td_errors`, which its `gae` calls."""
    cell = TD_HEAD + "\n".join(f"    {line}" for line in body)
    return answered(td_errors=[*before, cell, *after])


def save(path, notebook):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_bytes(notebook))
    return path


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in files.items():
            file.writestr(name, as_bytes(content))
    return archive.getvalue()


def statuses(grade):
    """Those of the fixture's exercises. The lesson may have gained others since."""
    return {name: grade.results[name].status for name in CLEAN}
