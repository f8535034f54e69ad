"""Where the student stands, in a lesson or in the course."""

import io
import os
import subprocess
import sys

from ..checker.checking import BY_NAME, LATEST_CHECKS
from ..checker.exercise import Trial
from ..lessons import BY_LESSON
from ..lessons.checks import examine

STATES = {None: "passes", "not_written": "is not written yet", "borrowed": "is borrowed"}
CHANGED = "passed its check, and would not now. If you changed your answer, run its check again."


def tally(lesson: str | None = None) -> None:
    """Say which of a `lesson`'s exercises are done in this notebook, as in `tally("05")`.

    An exercise is done if its latest check passed, or if it passes now. The grader agrees.
    Without a lesson, show the whole course, from the notebooks that are saved in this folder.
    """
    if lesson is None:
        _show_progress()
        return
    if lesson not in BY_LESSON:
        raise ValueError(f'Give a lesson\'s number as text, as in tally("05"). Got {lesson!r}.')
    notebook, exercises, total = sys._getframe(1).f_globals, BY_LESSON[lesson], 0
    if any(isinstance(exercise, Trial) for exercise in exercises.values()):
        print("Some of these checks train an agent, so each line can take a while.", flush=True)
    for name in exercises:
        verdict = examine(name, BY_NAME, notebook).verdict
        done = bool(verdict or notebook.get(LATEST_CHECKS, {}).get(name))
        state = STATES.get(verdict.mistake, "does not pass yet")
        if done and not verdict:
            state = CHANGED
        print(f"  {'✓' if done else '✗'} {name} {state}", flush=True)
        total += done
    print(f"Lesson {lesson}: {total} of {len(exercises)} passed.")
    print("To see the whole course and what comes next, save this notebook and run tally().")


def _show_progress() -> None:
    """Run `ppo-lite progress`, and pass on its progress bar and its lines as they come."""
    print("Checking the notebooks that are saved in this folder.", flush=True)
    command = [sys.executable, "-m", "ppo_lite.course", "progress", "."]
    in_utf8 = os.environ | {"PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=in_utf8
    ) as process:
        assert process.stdout
        for line in io.TextIOWrapper(process.stdout, "utf-8", newline=""):  # \r ends a line too
            print(line.replace("\r\n", "\n"), end="", flush=True)
