"""`find_best` must move its runs to the promising settings, and stay within its budget."""

import numpy as np
import pytest

from ppo_lite.course import challenge


def optimistic(run, settings, budget):
    totals, counts = np.array([run(i) for i in range(settings)]), np.ones(settings)
    for _ in range(budget - settings):
        i = (totals / counts + 4 / counts**0.5).argmax()
        totals[i], counts[i] = totals[i] + run(i), counts[i] + 1
    return (totals / counts).argmax()


def evenly(each):
    return lambda run, settings, _: np.argmax(
        [sum(run(i) for _ in range(each)) for i in range(settings)]
    )


def test_another_idea_passes():
    verdict = challenge("find_best", optimistic)
    assert verdict, verdict


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (lambda *_: 0, "runs_wasted"),
        (evenly(1), "runs_wasted"),
        (evenly(6), "runs_wasted"),
        (evenly(7), "wrong_form"),
        (lambda run, *_: run(0), "wrong_form"),
        (lambda run, *_: run(-1), "wrong_form"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge("find_best", answer)
    assert verdict.mistake == mistake, verdict
