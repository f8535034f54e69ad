"""Lesson 02's challenge, and the herd of goats that it trains."""

import pytest
import torch

from ppo_lite.course import challenge, make_cliff
from ppo_lite.course.lessons.lesson02.herd import Herd

NAME = "weights_in_any_weather"


def to_go(rewards):
    return rewards.flip(0).cumsum(0).flip(0)


def centred(numbers, alive):
    return numbers - (numbers * alive).sum(1, keepdim=True) / alive.sum(1, keepdim=True)


def next_mouthful(states, rewards, alive):
    weights = torch.zeros_like(rewards)
    weights[:-1] = rewards.diff(dim=0) * alive[1:]
    return weights


def two_baselines(states, rewards, alive):
    return centred(to_go(rewards) - rewards * to_go(alive.float()), alive)


def minus_the_squares_mean(states, rewards, alive):
    returns = to_go(rewards)
    means = torch.zeros(50).scatter_reduce(
        0, states[alive], returns[alive], "mean", include_self=False
    )
    return returns - means[states]


def along_the_edge(states, rewards, alive):
    return -(states.roll(-1, 0) // 10 - 3).abs() - 5 * (states.roll(-1, 0) >= 40)


@pytest.mark.slow
@pytest.mark.parametrize("answer", [next_mouthful, two_baselines])
def test_different_ideas_pass(answer):
    assert challenge(NAME, answer)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        (lambda states, rewards, alive: 0 * rewards, "learns_little"),
        (lambda states, rewards, alive: torch.ones_like(rewards), "learns_little"),
        (lambda states, rewards, alive: 1000 * to_go(rewards), "learns_little"),
        (minus_the_squares_mean, "learns_little"),
        (along_the_edge, "learns_little"),
        (lambda states, rewards, alive: to_go((rewards - rewards[0]) * alive), "learns_slowly"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge(NAME, answer)
    assert not verdict and verdict.mistake == mistake


@pytest.mark.parametrize("result", [None, 1.0, torch.ones(10), torch.full((10, 8), torch.nan)])
def test_a_result_of_the_wrong_kind_is_named(result):
    assert challenge(NAME, lambda states, rewards, alive: result).mistake == "wrong_form"


def test_each_goat_of_a_herd_has_its_own_exact_values_and_gradient():
    torch.manual_seed(0)
    cliff, logits = make_cliff(gust=0.2), torch.randn(2, 50, 3)
    herd, probs = Herd(cliff, 2), logits.softmax(-1).flatten(0, 1)
    values = torch.cat([cliff.values(table.softmax(-1)) for table in logits])
    assert torch.allclose(herd.values(probs), values, atol=1e-4)
    played = herd.sample(probs, 20_000)
    returns = to_go(played.rewards)
    means = herd.averages(played, returns, otherwise=values + 99)
    assert torch.allclose(means[::50], herd.expected_returns(probs), atol=0.2)
    assert means[10] == values[10] + 99  # no walk starts in the second row
    exact = torch.cat([cliff.gradient(table) for table in logits])
    estimate = herd.gradient(probs, played, returns - values[played.states])
    assert (estimate - exact).norm() < 0.15 * exact.norm()
