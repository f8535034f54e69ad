"""`perfect_potential` needs the best policy's values. Distances and short looks ahead mislead."""

import pytest
import torch

from ppo_lite.course import challenge


def policy_iteration(leads_to, rewards, terminated, gamma):
    states, values = torch.arange(len(rewards)), torch.zeros(len(rewards))
    for _ in range(40):
        chosen = states, (rewards + gamma * values[leads_to] * ~terminated).argmax(1)
        moves = torch.eye(len(states))[leads_to[chosen]] * ~terminated[chosen][:, None]
        values = torch.linalg.solve(torch.eye(len(states)) - gamma * moves, rewards[chosen])
    return values.numpy()


def looking_ahead(steps, combine=torch.amax, ends=True, discount=None):
    def answer(leads_to, rewards, terminated, gamma):
        values = torch.zeros(len(rewards))
        for _ in range(steps):
            later = (discount or gamma) * values[leads_to] * ~(terminated & ends)
            values = combine(rewards + later, 1)
        return values

    return answer


def test_another_idea_passes():
    verdict = challenge("perfect_potential", policy_iteration)
    assert verdict, verdict


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (looking_ahead(0), "goat_misled"),
        (looking_ahead(3), "goat_misled"),
        (looking_ahead(300, combine=torch.mean), "goat_misled"),
        (looking_ahead(300, ends=False), "goat_misled"),
        (looking_ahead(300, discount=1), "goat_misled"),
        (lambda leads_to, rewards, *_: rewards, "wrong_form"),
        (lambda leads_to, rewards, *_: rewards[:, 0] / 0, "wrong_form"),
        (lambda *_: "high", "wrong_form"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge("perfect_potential", answer)
    assert verdict.mistake == mistake, verdict
