"""Lesson 10's challenge."""

import pytest
import torch

from ppo_lite.course import challenge, make_cliff
from ppo_lite.course.lessons.lesson10.challenge import PROBLEMS

NAME = "step_for_every_square"


def gradient(measure, old):
    step = torch.zeros_like(old, requires_grad=True)
    return torch.autograd.grad(measure(step)[0], step)[0]


def natural(measure, old):
    """The natural gradient of a table: the advantages on whichever coast fits the gradient."""
    cliffs = [make_cliff(grass) for grass, _ in PROBLEMS]
    tables = [cliff.advantages(old) for cliff in cliffs]
    g = gradient(measure, old)
    weights = cliffs[0].visitation(old)[:, None] * old
    return min(tables, key=lambda table: (weights * table / weights.sum() - g).norm())


def shrunk(direction):
    def answer(measure, old, delta):
        step = 100 * direction(measure, old)
        while measure(step)[1].max() > delta:
            step = 0.95 * step
        return step

    return answer


def each_square_shrinks_its_own(measure, old, delta):
    step = 3 * torch.nn.functional.normalize(gradient(measure, old) / old, dim=1)
    while (over := measure(step)[1] > delta).any():
        step[over] *= 0.95
    return step


def climb_and_pull_back(measure, old, delta):
    step = torch.zeros_like(old, requires_grad=True)
    optimizer = torch.optim.Adam([step], 0.1 * delta**0.5, betas=(0.5, 0.9), maximize=True)
    for _ in range(100):
        gain, kls = measure(step)
        optimizer.zero_grad()
        (gain - 0.1 * (kls - delta).relu().sum()).backward()
        optimizer.step()
    step = step.detach()
    while (over := measure(step)[1] > delta).any():
        step[over] *= 0.98
    return step


@pytest.mark.parametrize("answer", [each_square_shrinks_its_own, climb_and_pull_back])
def test_different_ideas_pass(answer):
    assert challenge(NAME, answer)


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        (lambda measure, old, delta: 0 * old, "gains_little"),
        (lambda measure, old, delta: torch.tensor([-0.03, 0, 0.03]).expand(50, 3), "gains_little"),
        (shrunk(gradient), "gains_little"),
        (shrunk(natural), "gains_little"),
        (lambda measure, old, delta: natural(measure, old), "over_the_limit"),
        (lambda measure, old, delta: None, "wrong_form"),
        (lambda measure, old, delta: old.flatten(), "wrong_form"),
        (lambda measure, old, delta: old * torch.nan, "wrong_form"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge(NAME, answer)
    assert not verdict and verdict.mistake == mistake
