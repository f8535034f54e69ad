"""Where the student stands, in a lesson or in the course."""

import os
import subprocess
import sys

from ..checker.checking import BY_NAME
from ..lessons import BY_LESSON
from ..lessons.checks import examine

STATES = {None: "passes", "not_written": "is not written yet", "borrowed": "is borrowed"}


def tally(lesson: str | None = None) -> None:
    """Say which of a `lesson`'s exercises pass in this notebook, as in `tally("05")`.

    Without a lesson, show the whole course, from the notebooks that are saved in this folder.
    """
    if lesson is None:
        command = [sys.executable, "-m", "ppo_lite.course", "progress", "."]
        in_utf8 = os.environ | {"PYTHONIOENCODING": "utf-8"}
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=in_utf8)
        print(done.stdout or done.stderr, end="")
        return
    if lesson not in BY_LESSON:
        raise ValueError(f'Give a lesson\'s number as text, as in tally("05"). Got {lesson!r}.')
    notebook = sys._getframe(1).f_globals
    verdicts = [examine(name, BY_NAME, notebook).verdict for name in BY_LESSON[lesson]]
    print(f"Lesson {lesson}: {sum(map(bool, verdicts))} of {len(verdicts)} passed.")
    for verdict in verdicts:
        state = STATES.get(verdict.mistake, "does not pass yet")
        print(f"  {'✓' if verdict else '✗'} {verdict.exercise} {state}")
    print("To see the whole course and what comes next, save this notebook and run tally().")
