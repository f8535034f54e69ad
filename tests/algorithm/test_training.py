import math
import random
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from toys import TINY, Counter, Recorded, same_weights, tiny

import ppo_lite as ppo

OBJECTIVES = [ppo.PolicyGradient(), ppo.Unclipped(), ppo.FixedKL(1), ppo.AdaptiveKL(), ppo.Clip()]


class Aim(Counter):
    """One step, which pays more the closer the action is to 1."""

    def pay(self, action):
        return -float(np.abs(action - 1).sum())


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
@pytest.mark.parametrize("space", [gym.spaces.Discrete(4, start=-1), gym.spaces.Box(-3, 3, (2,))])
def test_every_objective_learns_both_kinds_of_action(objective, space):
    config = tiny(horizon=32, minibatch_size=64, total_steps=2500, learning_rate=0.02)
    run = ppo.train(lambda: Aim(1, action_space=space), objective, config)
    action = run.agent.act(np.zeros(1, np.float32))
    assert space.contains(action) and np.abs(action - 1).max() < 0.4
    assert run.history["first_ratio_error"].max() < 1e-5


@pytest.mark.slow
def test_the_cartpole_preset_solves_nine_seeds_in_ten():
    env = "CartPole-v1"
    result = ppo.compare(env, {"preset": ppo.Clip()}, ppo.PRESETS[env], 10, seed=7, episodes=1)
    returns = [ppo.evaluate(run.agent, env).mean() for run in result.runs["preset"]]
    assert sum(value >= 475 for value in returns) >= 9, returns


@pytest.mark.parametrize(("ending", "value"), [("terminated", 3), ("truncated", 6)])
def test_the_value_is_in_the_environments_units_and_looks_past_a_time_limit(ending, value):
    class Still(Counter):
        def step(self, action):
            return np.zeros(1, np.float32), *super().step(action)[1:]

    config = tiny(
        gamma=0.5, reward_scale=0.1, total_steps=2500, learning_rate=0.01, anneal_learning_rate=True
    )
    run = ppo.train(lambda: Still(1, [ending], reward=3.0), config=config)
    assert run.agent.value(np.zeros(1)) == pytest.approx(value, abs=0.1)
    assert set(run.history["episode_return"]) == {3}


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_a_seed_fixes_the_run_and_nothing_leaks_from_a_reused_objective(env):
    objective = ppo.AdaptiveKL(target=0.5)
    first, other, again = (ppo.train(env, objective, TINY, seed) for seed in (3, 4, 3))
    np.testing.assert_equal(first.history, again.history)
    assert same_weights(first, again) and not same_weights(first, other)
    assert again.history["beta"][:3].tolist() == [1, 0.5, 0.25]
    with gym.make(env) as world:
        assert world.action_space.contains(first.agent.act(world.reset(seed=0)[0]))


def test_global_generators_are_seeded_inside_a_run_and_restored_after_it():
    class Careless(Counter):
        def pay(self, action):
            return np.random.rand() + random.random()

    def draws(between):
        torch.manual_seed(1), np.random.seed(1), random.seed(1)
        between()
        return torch.rand(1).item(), np.random.rand(), random.random()

    assert draws(lambda: ppo.train(Careless, config=TINY)) == draws(lambda: None)
    first = ppo.train(Careless, config=TINY)
    np.random.seed(2), random.seed(2)
    assert same_weights(first, ppo.train(Careless, config=TINY))


@pytest.mark.parametrize(("n", "t", "m"), [(1, 1, 1), (1, 4, 3), (3, 1, 2), (2, 7, 14)])
def test_steps_count_real_transitions_at_any_shape(n, t, m):
    factory = Recorded(length=2)
    config = tiny(num_envs=n, horizon=t, minibatch_size=m, total_steps=20)
    history = ppo.train(factory, config=config).history
    assert 20 <= history["steps"][-1] == sum(len(env.actions) for env in factory.made) < 20 + n * t
    assert np.isfinite(history["kl"]).all() and len({len(row) for row in history.values()}) == 1
    assert all(env.closed for env in factory.made)


def test_own_networks_and_advantages_are_the_ones_that_run():
    mine = nn.Sequential(nn.Linear(4, 5), nn.Dropout(0.5), nn.BatchNorm1d(5), nn.Linear(5, 2))
    before = mine[0].weight.clone()
    run = ppo.train("CartPole-v1", config=TINY, actor=mine, critic=nn.Linear)
    assert torch.equal(mine[0].weight, before) and run.history["first_ratio_error"].max() < 1e-5
    assert not torch.equal(run.agent.policy.actor[0].weight, before)
    assert isinstance(run.agent.policy.critic, nn.Linear)
    idle = ppo.train("CartPole-v1", config=TINY, advantage_fn=lambda rewards, *_: 0 * rewards)
    assert idle.history["kl"].max() < 1e-7


def test_an_interrupt_returns_the_run_so_far():
    factory = Recorded()

    def impatient(mb):
        if mb.progress > 0.3:
            raise KeyboardInterrupt
        return ppo.Clip()(mb)

    with pytest.warns(UserWarning, match="Interrupted"):
        run = ppo.train(factory, impatient, TINY)
    assert run.interrupted and 0 < run.history["steps"][-1] < 200
    assert all(env.closed for env in factory.made)


def test_a_callback_sees_each_row_and_can_end_the_run():
    seen = []

    def third(agent, row):
        seen.append((agent, row))
        return len(seen) == 3

    run = ppo.train("Pendulum-v1", config=tiny(total_steps=10**6), callback=third)
    assert not run.interrupted and all(agent is run.agent for agent, _ in seen)
    np.testing.assert_equal(ppo.Run.from_rows(None, [row for _, row in seen]).history, run.history)
    assert same_weights(run, ppo.train("Pendulum-v1", config=tiny(total_steps=3 * 64)))


ONE_ENV = Counter()


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"env": "CartPoll-v1"}, ValueError, "Did you mean: `CartPole`"),
        ({"env": ONE_ENV}, TypeError, "a function that makes a new environment"),
        ({"env": lambda: ONE_ENV}, ValueError, "same environment twice"),
        ({"env": lambda: Counter(reward=math.nan)}, ValueError, "a reward that is NaN"),
        (
            {"env": lambda: Counter(action_space=gym.spaces.Text(3))},
            ValueError,
            "action space must be",
        ),
        ({"objective": ppo.Clip}, TypeError, r"like ppo.Clip\(\)"),
        ({"objective": lambda mb: mb.ratio}, TypeError, "scalar tensor"),
        ({"objective": lambda mb: None}, TypeError, "scalar tensor"),
        ({"objective": lambda mb: mb.advantages.mean()}, ValueError, "no gradient"),
        (
            {"objective": lambda mb: mb.ratio.mean() * math.inf},
            FloatingPointError,
            "actor's loss is NaN or infinite",
        ),
        (
            {"objective": lambda mb: (0 * mb.ratio).sqrt().mean()},
            FloatingPointError,
            "gradient is NaN",
        ),
        ({"config": {"epochs": 3}}, TypeError, "must be a ppo.Config"),
        ({"callback": 3}, TypeError, "callback must be a function"),
        ({"callback": lambda row: None}, TypeError, r"callback .* \(agent, row\), but .* \(row\)"),
        ({"objective": ppo.clipped_surrogate}, TypeError, "objective must .* needs wrapping"),
        ({"advantage_fn": ppo.td_errors}, TypeError, "advantage_fn must be a function of"),
        ({"actor": "MlpPolicy"}, TypeError, "actor= takes a module"),
        ({"critic": lambda: nn.Linear(4, 1)}, TypeError, "critic= takes a module"),
        ({"actor": nn.Linear(3, 2)}, RuntimeError, r"the actor, .* shape \[4, 4\]"),
        ({"critic": nn.LSTM(4, 1)}, ValueError, "one value per observation, not tuple"),
        ({"actor": lambda *_: torch.sin}, TypeError, "actor= and critic= build must be"),
        (
            {"actor": nn.Sequential(nn.Linear(4, 2), nn.Threshold(9, -math.inf))},
            FloatingPointError,
            "rule out every action",
        ),
        ({"seed": -1}, ValueError, "seed must be an integer"),
        ({"actor": nn.Linear(4, 3)}, ValueError, r"shape \[4, 2\], not \[4, 3\]"),
        ({"critic": nn.Linear(4, 2)}, ValueError, "one value"),
        ({"advantage_fn": lambda rewards, *_: rewards[0]}, ValueError, "same shape"),
        ({"advantage_fn": lambda *_: None}, TypeError, "must return a tensor"),
    ],
)
def test_bad_input_names_its_cause(arguments, kind, message):
    with pytest.raises(kind, match=message):
        ppo.train(**{"env": "CartPole-v1", "config": TINY} | arguments)


@pytest.mark.parametrize(
    "setting",
    [
        {"num_envs": 0},
        {"epochs": 2.5},
        {"horizon": True},
        {"minibatch_size": 10**6},
        {"gamma": 1.1},
        {"gae_lambda": math.nan},
        {"learning_rate": -1},
        {"reward_scale": 0},
        {"max_kl": 0},
        {"hidden_sizes": 64},
        {"hidden_sizes": (64, 0)},
        {"anneal_clip": "no"},
        {"init": "xavier"},
        {"critic_optimizer": "Adam"},
        {"critic_learning_rate": -1},
        {"value_clip": 0},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ppo.Config(**setting)


@pytest.mark.parametrize(("thing", "name"), [(TINY, "epochs"), (ppo.Clip(), "epsilon")])
def test_assigning_to_a_setting_points_to_replace(thing, name):
    with pytest.raises(AttributeError, match=rf"replace\(..., {name}=1\)"):
        setattr(thing, name, 1)


def test_the_algorithm_imports_no_classroom_code():
    code = "import sys, ppo_lite; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"ppo_lite.training" in loaded
    assert not {b"matplotlib", b"IPython", b"ipywidgets", b"ppo_lite.course"} & set(loaded.split())
