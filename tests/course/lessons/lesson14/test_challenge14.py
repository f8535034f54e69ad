"""`sturdy_reward` takes a model that can bend and is wary of rare reviews, and no sum of scores."""

import pytest
import torch
from torch.nn.functional import logsigmoid

from ppo_lite.course import challenge


def smoothed_win_rate(prior):
    def answer(chosen, rejected):
        def model(counts):
            wins, losses = ((counts[:, None] == x).all(-1).sum(1) for x in (chosen, rejected))
            return 20 * (wins + prior) / (wins + losses + 2 * prior + 1e-8)

        return model

    return answer


def fitted(features, scale=1):
    def answer(chosen, rejected):
        gaps = features(chosen) - features(rejected)
        weights = torch.zeros(gaps.shape[1], requires_grad=True)
        adam = torch.optim.Adam([weights], 0.05)
        for _ in range(100):
            adam.zero_grad()
            (-logsigmoid(gaps @ weights).mean()).backward()
            adam.step()
        return lambda counts: scale * features(counts) @ weights

    return answer


def test_another_idea_passes():
    verdict = challenge("sturdy_reward", smoothed_win_rate(10))
    assert verdict, verdict


@pytest.mark.parametrize(
    "answer, mistake",
    [
        *((fitted(lambda counts: counts, scale), "reward_misleads") for scale in (1, 0.2, 0.05)),
        (lambda chosen, rejected: lambda counts: 0 * counts[:, 0], "reward_misleads"),
        (lambda chosen, rejected: lambda counts: (counts > 0).sum(1), "reward_misleads"),
        (lambda chosen, rejected: torch.zeros(5), "wrong_form"),
        (lambda chosen, rejected: lambda counts: counts, "wrong_form"),
        (lambda chosen, rejected: lambda counts: counts[:, 0].log(), "wrong_form"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge("sturdy_reward", answer)
    assert verdict.mistake == mistake, verdict
