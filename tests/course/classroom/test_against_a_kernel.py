"""On generated notebooks, the mark is what the tally says after Run All in a real kernel."""

import random
import textwrap

import pytest
from handing_in import code, save
from jupyter_client.manager import start_new_kernel
from toys import SOURCES

from ppo_lite.course.classroom import editions
from ppo_lite.course.classroom.grading.batch import grade
from ppo_lite.course.classroom.grading.finding import find_submissions
from ppo_lite.course.classroom.grading.limits import Limits

SET_UP = next(
    cell.source for cell in editions.student_edition(SOURCES[0]).cells if cell.cell_type == "code"
)
HEAD = "def discounted_return(rewards, gamma):\n    return "
SUM = "(gamma ** torch.arange(len(rewards)) * rewards).sum()"
FACTORS = ("K", "compare()", "table['k']", "Box.k", "float(open('k.txt').read())", "tools.k")
CHECK = "check('discounted_return')"
WRAPPERS = (
    *["{}"] * 5,
    "if True:\n{i}",
    "if torch.cuda.device_count() > 99:\n{i}",
    "for _ in range(2):\n{i}",
    "for _ in []:\n{i}",
    "try:\n    import absent\n{i}\nexcept ImportError:\n    pass",
    "try:\n    1 / 0\nexcept ZeroDivisionError:\n{i}",
    "with torch.no_grad():\n{i}",
    "def setup():\n    global K, compare, discounted_return\n{i}\nsetup()",
    "def never():\n{i}",
    "%%time\n{}",
    "%%capture\n{}",
    "1 / 0\n{}",
    "{}\nassert False",
    "{}\nprint(",
)


def change(rng, factor):
    """A statement that makes the answer right or wrong."""
    k = rng.choice("12")
    ways = {
        "K": [f"K = {k}", "K = 3 - K", f"globals().update(K={k})", f"exec('K = {k}', globals())"],
        "compare()": [f"def compare(): return {k}", f"compare = lambda: {k}"],
        "table['k']": [f"table['k'] = {k}", f"alias.update(k={k})"],
        "Box.k": [f"Box.k = {k}", f"setattr(Box, 'k', {k})"],
        "tools.k": [f"tools.k = {k}"],
    }
    own = ways.get(factor, [f"Path('k.txt').write_text('{k}')"])
    return rng.choice([*own, *own, f"{HEAD}{factor} * {SUM}", f"{HEAD}{k} * {SUM}"])


def generated(seed):
    rng = random.Random(seed)
    factor, k = rng.choice(FACTORS), rng.choice("12")

    def cells(count):
        changes = (change(rng, factor) for _ in range(count))
        return [rng.choice(WRAPPERS).format(c, i=textwrap.indent(c, "    ")) for c in changes]

    return [
        SET_UP,
        f"%%writefile tools{seed}.py\nk = {k}",
        f"import tools{seed} as tools\nfrom pathlib import Path\nPath('k.txt').write_text('{k}')",
        f"K = {k}\ntable = alias = {{'k': {k}}}\ndef compare(): return {k}\nclass Box: k = {k}",
        f"{HEAD}{factor} * {SUM}",
        *cells(rng.randint(1, 5)),
        CHECK,
        *cells(rng.randint(0, 3)),
        rng.choice([CHECK, ""]),
        *cells(rng.randint(0, 2)),
        "tally('00')",
    ]


@pytest.mark.parametrize("size", ["few", pytest.param("many", marks=pytest.mark.slow)])
def test_an_answer_passes_if_the_tally_says_so(tmp_path, size, whole):
    seeds = range(20) if size == "few" else range(20, 300 if whole else 45)
    (tmp_path / "kernel").mkdir()
    manager, kernel = start_new_kernel(startup_timeout=300, cwd=tmp_path / "kernel")
    seen = {}
    try:
        for seed in seeds:
            cells, printed = generated(seed), []
            save(tmp_path / "in" / f"{seed}.ipynb", {"cells": [*map(code, cells)]})
            for cell in ["%reset -f", *cells]:
                kernel.execute_interactive(
                    cell,
                    stop_on_error=False,
                    output_hook=lambda sent, to=printed: to.append(sent["content"].get("text", "")),
                )
            assert "".join(printed).count("of 1 passed") == 1
            seen[str(seed)] = "1 of 1 passed" in "".join(printed)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)

    grades = grade(find_submissions([tmp_path / "in"], tmp_path), Limits(), jobs=2)
    assert {one.submission.student: bool(one.passed) for one in grades} == seen
    assert 0.2 < sum(seen.values()) / len(seen) < 0.8
