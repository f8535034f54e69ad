"""Grade every exercise of every submission, several submissions at a time."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

import joblib
import psutil
from tqdm import tqdm

from .limits import Limits
from .records import Grade, Result, Script, Status, Submission
from .selection import Answers
from .supervisor import Supervisor, process_context

PROCESS_MEGABYTES = 400


def grade(
    submissions: list[Submission], limits: Limits, jobs: int | None = None, bar: bool = True
) -> list[Grade]:
    """A grade for each submission, in the same order."""
    if jobs is None:
        room = psutil.virtual_memory().available / 10**6 / (PROCESS_MEGABYTES + limits.megabytes)
        jobs = max(1, min(joblib.cpu_count(), int(room)))
    # Before the threads start, since parsing changes the warning filters for a moment.
    parsed = [Answers(one.lesson, one.cells) if one.lesson else None for one in submissions]
    cancel = threading.Event()

    def grade_one(submission: Submission, answers: Answers | None) -> Grade:
        if answers is None:
            return Grade(submission, {})
        supervisor = Supervisor(context, submission.path.parent, limits, cancel)
        results: dict[str, Result] = {}
        with contextlib.closing(supervisor):
            for name in answers.handout.exercises:
                results[name] = _grade_exercise(name, answers, results, supervisor)
        return Grade(submission, results)

    with process_context() as context, ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(grade_one, *pair) for pair in zip(submissions, parsed)]
            for future in tqdm(
                as_completed(futures), "Grading", len(futures), unit="file", disable=not bar
            ):
                future.result()
        finally:
            cancel.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def _grade_exercise(
    name: str, answers: Answers, earlier: dict[str, Result], supervisor: Supervisor
) -> Result:
    """A fault costs one exercise: where a later answer calls it, the reference stands in."""

    def run(script: Script | Result) -> Result:
        return supervisor.run(script) if isinstance(script, Script) else script

    notes = answers.notes(name)
    failed = [other for other, result in earlier.items() if result.status is not Status.PASSED]
    script = answers.script(name, failed)
    result = run(script)
    if isinstance(script, Script) and script.stand_ins:
        # An answer may make up for the slip in the earlier one, and pass in the notebook.
        if (
            result.status is not Status.PASSED
            and all(
                earlier[other].status in (Status.WRONG, Status.ERROR) for other in script.stand_ins
            )
            and (as_written := run(answers.script(name))).status is Status.PASSED
        ):
            result = as_written
        else:
            used = " and ".join(script.stand_ins)
            notes.append(f"It was graded with the reference {used}, since yours does not pass.")
    return replace(result, notes=tuple(notes))
