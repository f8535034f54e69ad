"""Lesson 05's challenge: several ideas keep the ratios fenced in, and the clip does not."""

import pytest
import torch

import ppo_lite as ppo
from ppo_lite.course import challenge

pytestmark = pytest.mark.slow


def of_ratio(term):
    return lambda new, old, advantages: term((new - old).exp(), advantages).mean()


def clip(epsilon, factor=1):
    return lambda *batch: factor * ppo.clipped_surrogate(*batch, epsilon)


def penalty(beta):
    return of_ratio(lambda r, a: r * a / a.std() - beta * (r - 1 - r.log()))


GOOD = {
    "a slope that turns round": of_ratio(lambda r, a: -(r - 1 - 0.2 * a.sign()).abs()),
    "a spring for each sample": of_ratio(lambda r, a: r * a - a.abs() * (r - 1) ** 2 / 0.4),
    "a target for each ratio": of_ratio(lambda r, a: -((r - 1 - 0.2 * a.sign()) ** 2)),
    "a wall": of_ratio(lambda r, a: r * a / a.std() - 300 * ((r - 1).abs() - 0.2).relu() ** 2),
}
BAD = {
    "the clip": (clip(0.2), "escaped"),
    "a narrow clip": (clip(0.02), "escaped"),
    "a faint clip": (clip(0.2, 1e-12), "timid"),
    "no clip": (ppo.unclipped_surrogate, "escaped"),
    "a weak penalty": (penalty(3), "escaped"),
    "a strong penalty": (penalty(30), "timid"),
    "standing still": (of_ratio(lambda r, a: 0 * r), "timid"),
    "one direction for all": (of_ratio(lambda r, a: -((r - 1.1) ** 2)), "timid"),
}
UNUSABLE = {
    "None": lambda *batch: None,
    "no gradient": lambda *batch: torch.tensor(0.0),
    "shape [64]": lambda new, old, advantages: new * advantages,
    "NaN": of_ratio(lambda r, a: (r - 1).abs().sqrt()),
}


@pytest.mark.parametrize("name", GOOD)
def test_different_ideas_pass(name):
    assert challenge("fenced_surrogate", GOOD[name])


@pytest.mark.parametrize("name", BAD)
def test_the_easy_ways_out_fail(name):
    answer, mistake = BAD[name]
    assert challenge("fenced_surrogate", answer).mistake == mistake


@pytest.mark.parametrize("words", UNUSABLE)
def test_a_result_of_the_wrong_kind_is_named(words):
    verdict = challenge("fenced_surrogate", UNUSABLE[words])
    assert not verdict and words in repr(verdict)
