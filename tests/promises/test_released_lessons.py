"""The code of the first edition's notebooks still runs, since students keep their copies.

Comparisons are cut to two seeds and runs are shortened, so the claims are left out. `--whole` runs
everything.
"""

import re

import nbformat
import pytest
from toys import ROOT

from ppo_lite.course.editions import execute

RELEASED = sorted((ROOT / "tests" / "fixtures" / "lessons_v1").glob("*.txt"))
TWO_SEEDS = """
import inspect, ppo_lite

def with_two_seeds(function):
    def call(*arguments, **keywords):
        bound = inspect.signature(function).bind(*arguments, **keywords)
        bound.arguments["seeds"] = min(bound.arguments.get("seeds", 2), 2)
        return function(*bound.args, **bound.kwargs)
    return call

ppo_lite.compare = with_two_seeds(ppo_lite.compare)
ppo_lite.compare_trainers = with_two_seeds(ppo_lite.compare_trainers)
"""
SHORTER = {
    r"total_steps=[\d_]+": r"\g<0> // 4",
    r"derive_seeds\(SEED, 6\)": "derive_seeds(SEED, 2)",
    r"SHORT_RUN,  # lesson 03": r"replace(SHORT_RUN, total_steps=5000),  #",
    r'ppo.PRESETS\["Pendulum-v1"\]': r"replace(\g<0>, total_steps=5000)",
}
FULL_LENGTH = ("04", "06")  # their figures show a fixed number of updates


def test_all_fourteen_are_kept():
    assert [path.name[:2] for path in RELEASED] == [f"{number:02}" for number in range(14)]


@pytest.mark.parametrize("pattern", SHORTER)
def test_each_cut_shortens_some_lesson(pattern):
    cut = [path for path in RELEASED if not path.name.startswith(FULL_LENGTH)]
    assert any(re.search(pattern, path.read_text(encoding="utf-8")) for path in cut)


@pytest.mark.slow
@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_lesson_runs(path, tmp_path, whole):
    cells = path.read_text(encoding="utf-8").split("# %%")[1:]
    if not whole and not path.name.startswith(FULL_LENGTH):
        for pattern, shorter in SHORTER.items():
            cells = [re.sub(pattern, shorter, cell) for cell in cells]
    if not whole:
        cells = [TWO_SEEDS, *(cell for cell in cells if not cell.startswith(" claim"))]
    code = [nbformat.v4.new_code_cell(cell.partition("\n")[2]) for cell in cells]
    executed = execute(nbformat.v4.new_notebook(cells=code), tmp_path)
    shown = str([cell.outputs for cell in executed.cells])
    assert (
        " passes." in shown and "does not pass" not in shown and "Using the reference" not in shown
    )
