"""How long does `ppo-lite grade` take for a class?

    python benchmarks/grading.py [LESSON] [--students 100] [--jobs 2] [--spawn]

Every student hands in the executed solutions, so that every check runs to its end. The time is that
of the whole command, from starting Python to writing the feedback.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ppo_lite.course.classroom.catalogue import NOTEBOOKS
from ppo_lite.course.classroom.editions import find_sources

SPAWN = "from ppo_lite.course.classroom.grading import supervisor as s; s.START_METHOD = 'spawn'; "
MAIN = "from ppo_lite.course.cli import main; main()"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the grading of one lesson for a class.")
    parser.add_argument("lesson", nargs="?", default="02", help="the start of its file name")
    parser.add_argument("--students", type=int, default=100)
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--spawn", action="store_true", help="start processes as on Windows")
    options = parser.parse_args()
    try:
        lesson = find_sources(NOTEBOOKS, [options.lesson])[0].stem
    except ValueError as error:
        parser.error(str(error))

    notebook = json.loads((NOTEBOOKS / "solutions" / f"{lesson}.ipynb").read_bytes())
    # Without the cell by which the grader knows the solutions, and gives them no score.
    notebook["cells"] = [cell for cell in notebook["cells"] if "drive_widgets()" not in str(cell)]

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "grades.csv")
        for student in range(options.students):
            Path(folder, f"{student}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
        python = [sys.executable, "-c", SPAWN + MAIN if options.spawn else MAIN]
        start = time.perf_counter()
        subprocess.run(
            [*python, "grade", folder, "--csv", str(table), "--jobs", options.jobs],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        seconds = time.perf_counter() - start
        with table.open(encoding="utf-8-sig", newline="") as file:
            full = sum(row["passed"] == row["total"] != "" for row in csv.DictReader(file))
    print(f"{lesson}: {options.students} graded in {seconds:.0f} s, {full} with full marks")


if __name__ == "__main__":
    main()
