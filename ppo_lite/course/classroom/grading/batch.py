"""Grade every submission, several at a time."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import replace

import joblib
import psutil
from tqdm import tqdm

from .handout import script
from .limits import Limits
from .records import INTERRUPTED, Grade, Submission
from .results import Mark, Role, Script, Status
from .scheme import Scheme
from .supervisor import Supervisor, process_context

PROCESS_MEGABYTES = 400


class Interrupted(KeyboardInterrupt):
    """Carries a grade for every submission. The unfinished ones have a problem and no results."""

    def __init__(self, grades: list[Grade]) -> None:
        self.grades = grades


def grade(
    submissions: list[Submission],
    limits: Limits,
    jobs: int | None = None,
    bar: bool = True,
    scheme: Scheme | None = None,
) -> list[Grade]:
    """A grade for each submission, in the same order."""
    if jobs is None:
        room = psutil.virtual_memory().available / 10**6 / (PROCESS_MEGABYTES + limits.megabytes)
        jobs = max(1, min(joblib.cpu_count(), int(room)))
    # Before the threads start, since parsing changes the warning filters for a moment.
    counted = (scheme or Scheme()).points
    scripts = [script(one, [*counted(one.lesson)]) if one.lesson else None for one in submissions]
    cancel = threading.Event()

    def grade_one(submission: Submission, code: Script | None) -> Grade:
        if code is None:
            return Grade(submission, {})
        if not code.marked:
            problem = f"It is {submission.lesson}, which is not among the chosen lessons."
            return Grade(replace(submission, problem=problem), {})
        if not any(each.role in (Role.OWN, Role.BROKEN) for each in code.statements):
            return Grade(submission, dict.fromkeys(code.marked, Mark(Status.NOT_WRITTEN, "")))
        results = Supervisor(context, submission, limits, cancel).run(code)
        return Grade(submission, {name: _noted(name, results) for name in results})

    futures: list[Future[Grade]] = []
    try:
        with process_context() as context, ThreadPoolExecutor(jobs) as pool:
            try:
                futures += [pool.submit(grade_one, *pair) for pair in zip(submissions, scripts)]
                for future in tqdm(
                    as_completed(futures), "Grading", len(futures), unit="file", disable=not bar
                ):
                    future.result()
            finally:
                cancel.set()
                pool.shutdown(cancel_futures=True)
    except KeyboardInterrupt:
        raise Interrupted([*map(_so_far, submissions, futures)]) from None
    return [future.result() for future in futures]


def _so_far(submission: Submission, future: Future[Grade]) -> Grade:
    if future.done() and not future.cancelled() and not future.exception():
        return future.result()
    return Grade(replace(submission, problem=submission.problem or INTERRUPTED), {})


def _noted(name: str, results: dict[str, Mark]) -> Mark:
    result = results[name]
    failed = [other for other in result.stood_in if other in results and not results[other].passed]
    note = f"It was graded with the reference {' and '.join(failed)}, since yours does not pass."
    return replace(result, notes=(*result.notes, note)) if failed else result
