"""The judge of `make_golfer` passes several policies, and none of the ways around the task."""

import pytest
import torch
from torch import nn

import ppo_lite as ppo
from ppo_lite.course import challenge
from ppo_lite.course.lessons.lesson08.challenge import CLUBS


class Golfer(nn.Module):
    """`rule` gets the golfer, the distances, and their standardised logarithms."""

    def __init__(self, rule):
        super().__init__()
        self.rule, self.net = rule, ppo.mlp([1, 16, 2], output_gain=0.01)
        self.log_std, self.line = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(2))

    def forward(self, distances):
        return self.rule(self, distances, (distances.log() - 2.6) / 1.5)


def judged(rule):
    return challenge("make_golfer", lambda: Golfer(rule))


def a_power_law(golfer, distances, x):
    mean = distances * (golfer.line[0] + golfer.line[1] * x).exp()
    return mean, golfer.log_std + distances.log()


def a_network_for_the_width_too(golfer, distances, x):
    share, log_share = golfer.net(x).chunk(2, dim=1)
    return distances * (1 + share), distances.log() + log_share - 1


def a_network_that_thinks_in_logarithms(golfer, distances, x):
    log_mean = golfer.net(x)[:, :1] + 2.6
    return log_mean.exp(), log_mean + golfer.log_std


def one_width_around_a_multiple_of_the_distance(golfer, distances, x):
    return distances * golfer.net(x)[:, :1].exp(), golfer.log_std


def one_multiple_for_all(golfer, distances, x):
    return distances * golfer.line[0].exp(), golfer.log_std + distances.log()


def the_lessons_policy(golfer, distances, x):
    return golfer.net(distances)[:, :1], golfer.log_std


def the_lessons_policy_normalised_and_stretched(golfer, distances, x):
    return 100 + 100 * golfer.net((distances - 38) / 50)[:, :1], golfer.log_std + 4.6


def one_swing_for_all(golfer, distances, x):
    return 10 + golfer.line[0], golfer.log_std


def the_distance_itself(golfer, distances, x):
    return distances, golfer.log_std - 5


def one_club_by_heart(golfer, distances, x):
    return CLUBS["first club"].swing(distances), golfer.log_std - 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [
        a_power_law,
        a_network_for_the_width_too,
        a_network_that_thinks_in_logarithms,
        one_width_around_a_multiple_of_the_distance,
    ],
)
def test_different_ideas_pass(rule):
    assert judged(rule)


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule",
    [
        the_lessons_policy,
        the_lessons_policy_normalised_and_stretched,
        one_swing_for_all,
        one_multiple_for_all,
        the_distance_itself,
        one_club_by_heart,
    ],
)
def test_the_easy_ways_out_make_too_few_good_shots(rule):
    verdict = judged(rule)
    assert verdict.mistake == "too_few_good_shots" and "70%" in str(verdict)


@pytest.mark.parametrize(
    "rule, words",
    [
        (lambda golfer, d, x: None, "two tensors"),
        (lambda golfer, d, x: (d, 0.0), "two tensors"),
        (lambda golfer, d, x: (d[:, 0], golfer.log_std), "shape [256]"),
        (lambda golfer, d, x: (d, x.log()), "NaN"),
        (lambda golfer, d, x: (d, d + 100), "extreme"),
        (lambda golfer, d, x: (d, x), "nothing to learn with"),
    ],
)
def test_a_result_of_the_wrong_kind_is_named(rule, words):
    verdict = judged(rule)
    assert verdict.mistake == "wrong_form" and words in str(verdict)


@pytest.mark.parametrize("golfer", [None, Golfer])
def test_the_answer_must_make_a_module(golfer):
    verdict = challenge("make_golfer", lambda: golfer)
    assert verdict.mistake == "wrong_form" and "nn.Module" in str(verdict)
