"""`best_in_fog` takes any method that sees where the new goat will go, and no other."""

import pytest
import torch
from torch.nn.functional import one_hot

from ppo_lite.course import challenge

GRID = torch.tensor([(i, 20 - i - j, j) for i in range(21) for j in range(21 - i)]) / 20


def reweight_each_reward(walks, old):
    """Climbs an estimate in which a reward carries the ratios of the actions before it."""
    logits = old.log().requires_grad_()
    optimizer = torch.optim.Adam([logits], lr=0.15)
    before = (one_hot(walks.actions, 3).cumsum(0) - one_hot(walks.actions, 3)).float()
    for _ in range(60):
        weights = (before @ (logits.log_softmax(0) - old.log())).exp()
        optimizer.zero_grad()
        (-(weights * walks.rewards).sum(0).mean()).backward()
        optimizer.step()
    return logits.softmax(0)


def draw_a_map(walks, old):
    size, goes_on = int(walks.states.max()) + 1, walks.alive[1:]
    tried, moves, grass = torch.zeros(size, 3), torch.zeros(size, 3, size), torch.zeros(size)
    here = walks.states[walks.alive], walks.actions[walks.alive]
    move = walks.states[:-1][goes_on], walks.actions[:-1][goes_on], walks.states[1:][goes_on]
    tried.index_put_(here, torch.tensor(1.0), accumulate=True)
    moves.index_put_(move, torch.tensor(1.0), accumulate=True)
    grass[here[0]] = walks.rewards[walks.alive]
    flow = torch.einsum("pa,sat->pst", GRID, moves / tried.clamp(min=1)[..., None])
    return GRID[(torch.linalg.inv(torch.eye(size) - flow) @ grass)[:, 0].argmax()].tolist()


def surrogate_step(size):
    def answer(walks, old):
        to_go = walks.rewards.flip(0).cumsum(0).flip(0)
        advantages = (to_go - to_go.mean(1, keepdim=True))[walks.alive]
        means = torch.stack([advantages[walks.actions[walks.alive] == a].mean() for a in range(3)])
        return (old.log() + size * means).softmax(0)

    return answer


def copy_the_best_walk(walks, old):
    best = walks.rewards.sum(0).argmax()
    return one_hot(walks.actions[walks.alive[:, best], best], 3).float().mean(0)


@pytest.mark.slow
@pytest.mark.parametrize("answer", [reweight_each_reward, draw_a_map])
def test_different_ideas_pass(answer):
    verdict = challenge("best_in_fog", answer)
    assert verdict, verdict


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (lambda walks, old: old, "too_little_gain"),
        (lambda walks, old: [0, 0.72, 0.28], "worse_than_before"),  # the best on our own coast
        (lambda walks, old: [1, 0, 0], "worse_than_before"),
        (surrogate_step(0.1), "too_little_gain"),
        (surrogate_step(0.5), "too_little_gain"),
        (surrogate_step(100), "worse_than_before"),
        (copy_the_best_walk, "too_little_gain"),
        (lambda walks, old: None, "wrong_form"),
        (lambda walks, old: old[None], "wrong_form"),
        (lambda walks, old: old.log(), "wrong_form"),
        (lambda walks, old: old * torch.nan, "wrong_form"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge("best_in_fog", answer)
    assert verdict.mistake == mistake, verdict
