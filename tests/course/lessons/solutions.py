"""The solutions as the lessons print them."""

import re
from functools import cache

from toys import SOURCES, run_cells

from ppo_lite.course.classroom.editions import solutions_edition, tags


@cache
def solved():
    """For each name, the notebook's solution as text, and the namespace that it lives in."""
    found = {}
    for source in SOURCES:
        notebook = solutions_edition(source)
        namespace = run_cells(notebook, ["setup", "exercise"])
        for cell in notebook.cells:
            if "exercise" in tags(cell):
                found[re.match(r"def (\w+)", cell.source)[1]] = cell.source, namespace
    return found


def define(name, text):
    namespace = dict(solved()[name][1])
    exec(text, namespace)
    return namespace[name]
