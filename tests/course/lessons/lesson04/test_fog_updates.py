"""Lesson 04's shortcuts give what the long way gives."""

import pytest
import torch

import ppo_lite as ppo
from ppo_lite.course import CAUTIOUS
from ppo_lite.course.lessons.lesson04.fog_updates import (
    CLIFF,
    advantages_of_actions,
    peak_of_penalty,
)

OLD = torch.tensor(CAUTIOUS)


@pytest.mark.parametrize("luck", [0, 5])
def test_counted_batches_have_the_mean_and_the_spread_of_played_ones(luck):
    table, played = CLIFF.in_fog(OLD), []
    with ppo.seeded(0):
        counted = advantages_of_actions(OLD.expand(1000, 3), luck, 100).float()
        for _ in range(100):
            walks = CLIFF.sample(table, 100)
            actions = walks.actions[walks.alive]
            exact = CLIFF.advantages(table)[walks.states[walks.alive], actions]
            advantages = ppo.normalize_advantages(exact + luck * torch.randn(len(exact)))
            played.append(torch.zeros(3).index_add(0, actions, advantages) / len(actions) / OLD)
    assert torch.allclose(counted.mean(0), torch.stack(played).mean(0), atol=0.03)
    assert torch.allclose(counted.std(0), torch.stack(played).std(0), rtol=0.3)


def test_the_penalised_surrogate_is_flat_at_its_peak():
    betas, advantages = torch.logspace(-4, 4, 9), torch.tensor([-0.5, -0.1, 1.4]).expand(9, 3)
    logits = peak_of_penalty(OLD.expand(9, 3), advantages, betas).log().requires_grad_()
    objective = (
        logits.softmax(1) * advantages + betas[:, None] * OLD * logits.log_softmax(1)
    ).sum()
    assert (torch.autograd.grad(objective, logits)[0].abs().amax(1) < 1e-5 * betas).all()
