"""The exact solver is the lessons' oracle, so it is held to iteration and to sampling."""

import numpy as np
import pytest
import torch
from toys import floats

import ppo_lite as ppo
from ppo_lite.course import hill_env, make_hill

HILL = make_hill()
PROBS = floats([[0.3, 0.7], [0.4, 0.6], [0.8, 0.2]])


def test_grazing_at_the_foot_is_a_geometric_series():
    assert HILL.expected_return(floats([[1, 0]] * 3)).item() == pytest.approx(1 / 0.19, rel=1e-5)


def test_values_are_the_fixed_point_of_the_bellman_equation():
    values = torch.zeros(3)
    for _ in range(200):
        values = (PROBS * (HILL.rewards + 0.81 * HILL.transitions @ values)).sum(1)
    assert torch.allclose(values, HILL.values(PROBS), atol=1e-4)


def test_gradient_matches_finite_differences():
    for index in np.ndindex(3, 2):
        nudge = torch.zeros(3, 2)
        nudge[index] = 0.01
        up, down = (HILL.expected_return((PROBS.log() + d).softmax(1)) for d in (nudge, -nudge))
        slope = ((up - down) / 0.02).item()
        assert HILL.gradient(PROBS.log())[index].item() == pytest.approx(slope, abs=2e-3)


def test_performance_difference_lemma():
    new = floats([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]])
    gain = HILL.visitation(new) @ (new * HILL.advantages(PROBS)).sum(1)
    assert torch.isclose(gain, HILL.expected_return(new) - HILL.expected_return(PROBS), atol=1e-4)


def test_samples_have_the_exact_mean_and_visitation():
    with ppo.seeded(0):
        ep = HILL.sample(PROBS, 30_000)
    discounts = HILL.gamma ** torch.arange(len(ep.rewards))[:, None]
    returns = (discounts * ep.rewards).sum(0)
    assert (ep.done.sum(0) == 1).all()
    for action in range(2):
        those = returns[ep.actions[0] == action]
        assert torch.isclose(those.mean(), HILL.q_values(PROBS)[0, action], rtol=0.03)
    visits = [(discounts * ep.alive * (ep.states == s)).sum(0).mean() for s in range(3)]
    assert torch.allclose(torch.stack(visits), HILL.visitation(PROBS), rtol=0.03)


def test_gradient_estimates_match_autograd_on_each_episode():
    with ppo.seeded(0):
        ep = HILL.sample(PROBS, 5)
        weights = torch.randn(ep.rewards.shape)  # not 0 in the padding
    scores = torch.eye(2)[ep.actions] - PROBS[ep.states]
    estimates = HILL.gradient_estimates(ep, scores, weights)
    assert estimates.shape == (5, 3, 2) and not ep.alive.all()
    for n, estimate in enumerate(estimates):
        logits = PROBS.log().requires_grad_()
        terms = weights * logits.log_softmax(1)[ep.states, ep.actions]
        terms[ep.alive[:, n], n].sum().backward()
        assert torch.allclose(estimate, logits.grad, atol=1e-5)


def test_the_environment_plays_the_hill_that_is_solved_exactly():
    env, probs = hill_env(), torch.tensor([[0.3, 0.7], [0.2, 0.8], [0.9, 0.1]])
    rng, returns = np.random.default_rng(0), []
    env.reset(seed=0)
    for _ in range(3000):
        state, done, total, weight = env.reset()[0], False, 0.0, 1.0
        while not done:
            state, reward, done, _, _ = env.step(int(rng.random() < probs[state, 1]))
            total, weight = total + weight * reward, weight * env.mdp.gamma
        returns.append(total)
    error = np.mean(returns) - env.mdp.expected_return(probs).item()
    assert abs(error) < 3 * np.std(returns) / 3000**0.5
