import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical, kl_divergence
from toys import floats

import ppo_lite as ppo
from ppo_lite.actions import actions_for
from ppo_lite.course import make_hill

samples = st.lists(st.tuples(*[st.floats(-3, 3, width=32)] * 3), min_size=1, max_size=8)


@pytest.mark.parametrize(
    ("ratio", "advantage", "value", "slope"),
    [
        (0.5, 1, 0.5, 1),
        (1.0, 5, 5, 5),
        (1.5, 1, 1.2, 0),
        (0.5, -1, -0.8, 0),
        (1.1, -1, -1.1, -1),
        (1.5, -1, -1.5, -1),
    ],
)
def test_the_six_cases(ratio, advantage, value, slope):
    ratio = floats([ratio]).requires_grad_()
    result = ppo.clipped_surrogate(ratio.log(), floats([0]), floats([advantage]), 0.2)
    assert result.item() == pytest.approx(value)
    assert torch.autograd.grad(result, ratio)[0].item() == pytest.approx(slope)


@given(samples, st.sampled_from([0.05, 0.2, 0.6]))
def test_formulas_match_slow_loops(rows, epsilon):
    def mean(term):
        return pytest.approx(np.mean([term(*row) for row in rows]), rel=1e-4, abs=1e-3)

    def clipped(new, old, a):
        ratio = math.exp(new - old)
        return a * (min(ratio, 1 + epsilon) if a > 0 else max(ratio, 1 - epsilon))

    def value_loss(value, old, target):
        held = min(max(value, old - epsilon), old + epsilon)
        return max(abs(value - target), abs(held - target)) ** 2 / 2

    x, y, z = floats(rows).T
    assert ppo.clipped_surrogate(x, y, z, epsilon).item() == mean(clipped)
    assert ppo.clipped_value_loss(x, y, z, epsilon).item() == mean(value_loss)
    assert ppo.kl_penalty_surrogate(x, y, z, x**2, 3).item() == mean(
        lambda new, old, a: math.exp(new - old) * a - 3 * new**2
    )
    assert ppo.clipped_surrogate(x, y, z, epsilon) <= ppo.unclipped_surrogate(x, y, z) + 1e-4


@pytest.mark.parametrize(
    "surrogate",
    [
        lambda new, old, a, kl: ppo.policy_gradient_surrogate(new, a),
        lambda new, old, a, kl: ppo.unclipped_surrogate(new, old, a),
        lambda new, old, a, kl: ppo.kl_penalty_surrogate(new, old, a, kl, 5.0),
        lambda new, old, a, kl: ppo.clipped_surrogate(new, old, a, 0.2),
    ],
)
def test_every_surrogate_starts_with_the_exact_policy_gradient(surrogate):
    hill, old = make_hill(), floats([[0.3, 0.7], [0.4, 0.6], [0.8, 0.2]])
    logits = old.log().requires_grad_()
    # One sample per state and action, weighted by how often the old policy meets it.
    weighted = 6 * hill.visitation(old)[:, None] * old * hill.advantages(old)
    kl = actions_for(gym.spaces.Discrete(2)).kl(old.log(), logits).repeat_interleave(2)
    value = surrogate(logits.log_softmax(1).flatten(), old.log().flatten(), weighted.flatten(), kl)
    assert torch.allclose(torch.autograd.grad(value, logits)[0], hill.gradient(logits), atol=1e-4)


@pytest.mark.parametrize(
    ("kl", "expected"), [(0.0066, 1), (0.0067, 2), (0.01, 2), (0.0149, 2), (0.0151, 4)]
)
def test_adapt_beta(kl, expected):
    assert ppo.adapt_beta(2, kl, 0.01) == expected


def test_beta_comes_back_from_a_target_that_was_long_out_of_reach():
    objective = ppo.AdaptiveKL()
    for kl in [0.0] * 2000 + [1.0] * 30:
        objective = objective.adapted(kl)
    assert 1 < objective.beta < 2


@pytest.mark.parametrize("formula", [ppo.clipped_surrogate, ppo.clipped_value_loss])
def test_a_column_is_not_broadcast_against_a_row(formula):
    with pytest.raises(ValueError, match="same shape"):
        formula(floats([[0], [2]]), floats([0, 2]), floats([0, 2]), 0.2)


@pytest.mark.parametrize("make", [ppo.Clip, ppo.FixedKL, ppo.AdaptiveKL])
@pytest.mark.parametrize("value", [-1, math.nan, "0.2", None])
def test_bad_settings(make, value):
    with pytest.raises(ValueError, match="must be a finite number"):
        make(value)


def test_categorical_kl_goes_from_old_to_new_and_stays_finite():
    actions = actions_for(gym.spaces.Discrete(3))
    old, new = floats([[2, 0, -1]]), floats([[0, 1, 0]])
    expected = kl_divergence(Categorical(logits=old), Categorical(logits=new))
    assert torch.allclose(actions.kl(old, new), expected)
    assert actions.kl(floats([0, 0, 0]), floats([300, 0, 0])).item() == pytest.approx(198.9, 1e-3)
    assert actions.kl(floats([0, 0, -math.inf]), floats([0, 0, -math.inf])) == 0


def test_gaussian_log_probabilities_and_kl_add_up_over_components():
    actions = actions_for(gym.spaces.Box(-1, 1, (2,)))
    old, new = floats([[0, 0, 0, 0]]), floats([[1, 2, 0, 0]])
    log_prob = actions.distribution(old).log_prob(floats([[0, 1]]))
    assert log_prob.tolist() == pytest.approx([-math.log(2 * math.pi) - 0.5])
    assert actions.kl(old, new).tolist() == [2.5]
