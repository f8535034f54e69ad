"""A run in a stack is the run that `train` gives, up to rounding, whatever the others do."""

import copy
import dataclasses
import random
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats
from toys import TINY, Counter, same_weights, start, tiny

import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, hill_env
from ppo_lite.optimizers import optimizer_settings
from ppo_lite.study.stack.generators import Generators
from ppo_lite.study.stack.networks import StackedPolicy
from ppo_lite.study.stack.optimizers import StackedOptimizer
from ppo_lite.study.stack.updating import RunUpdate, update_stack

CONFIG = tiny(learning_rate=0.01)


def stacked(env, arm, config=CONFIG, seeds=3, **options):
    options = {"episodes": 3, "n_jobs": 1, "stacked": True} | options
    return ppo.compare(env, {"arm": arm}, config, seeds, **options)


def assert_like_train(env, objective, config=CONFIG, **options):
    result = stacked(env, ppo.Arm(objective, **options), config)
    for run, score, seed in zip(result.runs["arm"], result.scores["arm"], result.seeds):
        alone = ppo.train(env, copy.deepcopy(objective), config, seed, **options)
        assert list(run.history) == list(alone.history)
        for key, values in alone.history.items():
            np.testing.assert_allclose(run.history[key], values, 2e-3, 2e-5, err_msg=key)
        weights = (each.agent.policy.state_dict() for each in (run, alone))
        torch.testing.assert_close(*weights, rtol=1e-3, atol=2e-4)
        assert run.agent.reward_scale == pytest.approx(alone.agent.reward_scale)
        returns = ppo.evaluate(run.agent, env, 3, seed, deterministic=False)
        # A swinging pendulum magnifies rounding. Other episodes would differ by far more.
        assert score == pytest.approx(returns.mean(), rel=0.03 if env == "Pendulum-v1" else 1e-4)
    return result


@pytest.mark.parametrize("objective", [ppo.Clip(), ppo.AdaptiveKL(), lambda mb: ppo.Clip()(mb)])
def test_one_update_equals_update_on_the_same_batches(objective):
    config = tiny(learning_rate=0.01, minibatch_size=20, hidden_sizes=(16, 16))
    envs, first = start("CartPole-v1", config)
    with ppo.seeded(1):
        policies = [
            ppo.Policy(first.observation_space, envs.action_space, config) for _ in range(3)
        ]
        batches = [
            ppo.make_batch(ppo.collect(envs, policy, 16), config)[:size]
            for policy, size in zip(policies, (57, 40, 7))  # three, two and one minibatch
        ]
    stack = StackedPolicy(copy.deepcopy(policies))
    optimizers = {
        p: StackedOptimizer(stack.weights[p], s, config.optimizer_epsilon)
        for p, s in optimizer_settings(config).items()
    }
    turns = [
        RunUpdate(Generators(i), batch, objective, config, 0.0) for i, batch in enumerate(batches)
    ]
    reports = update_stack(stack, optimizers, turns, config)
    for i, (policy, batch) in enumerate(zip(policies, batches)):
        with ppo.seeded(i):
            report = ppo.update(
                policy, ppo.make_optimizers(policy, config), batch, objective, config
            )
        assert reports[i] == pytest.approx(report, rel=1e-3, abs=1e-6, nan_ok=True)
        torch.testing.assert_close(stack.policies[i].state_dict(), policy.state_dict())
    assert [report["optimizer_steps"] for report in reports.values()] == [6, 4, 2]


SETTINGS = [
    {"num_envs": 1, "horizon": 1, "minibatch_size": 1, "epochs": 1, "total_steps": 40},
    {"gamma": 0.5, "gae_lambda": 0.5, "hidden_sizes": (16, 16), "init": "normc"},
    {"hidden_sizes": (), "observation_clip": 0.5, "entropy_coef": 0.1},
    {"normalize_observations": False, "reward_scale": 0.3, "normalize_advantages": False},
    {"optimizer": "rmsprop", "critic_optimizer": "sgd", "learning_rate": 0.002},
    {"critic_learning_rate": 0.03, "max_grad_norm": None, "critic_max_grad_norm": 0.1},
    {"optimizer_epsilon": 0.01, "value_clip": 0.01},
    {"anneal_learning_rate": True, "anneal_clip": True, "epochs": 5},
    {"max_kl": 0.002, "epochs": 5},
]


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("settings", SETTINGS, ids=",".join)
def test_every_setting_acts_as_in_train(env, settings):
    assert_like_train(env, ppo.Clip(), dataclasses.replace(CONFIG, **settings))


def test_those_are_all_the_settings_of_feed_forward_ppo():
    others = {field.name for field in dataclasses.fields(ppo.Config)}.difference(*SETTINGS)
    assert others == {"lstm_size", "sequence_length", "central_critic"}


class Restless:
    """All that `torch.vmap` would refuse, and state of its own."""

    beta = 1.0

    def __call__(self, mb):
        mb.advantages -= mb.advantages.mean()
        good = (mb.advantages > 0) & (torch.rand(len(mb.obs)) < 0.9)
        surrogate = (mb.ratio[good] * mb.advantages[good]).sum() / len(good)
        if mb.kl.mean().item() > 0.001:
            surrogate = surrogate - self.beta * mb.kl.mean() * (1 - mb.progress)
        extra = mb.distribution.log_prob(mb.actions) + mb.entropy + mb.params[:, 0] - mb.values**2
        return surrogate + 0.01 * extra.mean()

    def adapted(self, kl):
        self.beta *= 1 + kl
        return self


OBJECTIVES = [ppo.PolicyGradient(), ppo.Unclipped(), ppo.FixedKL(3), ppo.AdaptiveKL(), Restless()]


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("objective", OBJECTIVES, ids=lambda each: type(each).__name__)
def test_every_objective_acts_as_in_train(env, objective):
    assert_like_train(env, objective)


def test_an_advantage_function_and_a_callback_see_one_run_each():
    def above_average(rewards, values, *_):
        assert rewards.shape == (16, 4)
        return (rewards + values)[values > -99].view(16, 4) - rewards.mean().item()

    def enough(agent, row):
        return row["steps"] > 60 + 60 * agent.act(np.ones(4))

    options = {"advantage_fn": above_average, "callback": enough}
    runs = assert_like_train("CartPole-v1", ppo.Clip(), **options).runs["arm"]
    assert all(run.history["steps"][-1] < 200 for run in runs)


class Pays(Counter):
    def pay(self, action):
        return float(np.sum(action)) + random.random() + np.random.rand()


SPACES = gym.spaces.MultiDiscrete([2, 3]), gym.spaces.MultiBinary(2), gym.spaces.Box(-2, 5, (2, 2))


@pytest.mark.parametrize(
    "env",
    ["FrozenLake-v1", hill_env, *(partial(Counter, 3, action_space=space) for space in SPACES)],
)
def test_any_environment_acts_as_in_train(env):
    assert_like_train(env, ppo.FixedKL())


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", Pays])
@pytest.mark.parametrize("hidden", [(7,), (32, 32)])
def test_a_run_is_the_same_to_the_bit_in_any_company(env, hidden):
    config = tiny(learning_rate=0.01, hidden_sizes=hidden, max_kl=0.01, minibatch_size=27)
    one, two, five = (stacked(env, ppo.AdaptiveKL(), config, seeds) for seeds in (1, 2, 5))
    assert not same_weights(*two.runs["arm"])
    for few in (one, two):
        assert all(map(same_weights, few.runs["arm"], five.runs["arm"]))
        assert few.scores["arm"].tolist() == five.scores["arm"][: len(few.seeds)].tolist()


def test_state_in_a_closure_belongs_to_one_run():
    def make():
        calls = []

        def fading(mb):
            calls.append(1)
            return ppo.Clip(0.1 / len(calls))(mb)

        return fading

    one, three = (stacked("CartPole-v1", make(), seeds=seeds) for seeds in (1, 3))
    assert same_weights(one.runs["arm"][0], three.runs["arm"][0])


def test_a_notebooks_class_is_left_as_it_was():
    notebook = {"__name__": "__main__", "ppo": ppo, "epsilon": 0.2}
    exec("class Mine:\n    def __call__(self, mb): return ppo.Clip(epsilon)(mb)", notebook)
    method = notebook["Mine"].__call__
    wide = stacked("CartPole-v1", notebook["Mine"]())
    notebook["epsilon"] = 0.001
    narrow = stacked("CartPole-v1", notebook["Mine"]())
    assert notebook["Mine"].__call__ is method
    assert not same_weights(wide.runs["arm"][0], narrow.runs["arm"][0])


def test_workers_give_the_same_and_agents_are_ordinary(tmp_path):
    here, there = (stacked("Pendulum-v1", ppo.Clip(), seeds=4, n_jobs=n) for n in (1, 2))
    assert all(map(same_weights, here.runs["arm"], there.runs["arm"]))
    assert here.table() == there.table()

    agent, obs = there.runs["arm"][2].agent, np.array([1, 0, 0.5])
    agent.save(tmp_path / "agent.npz")
    loaded = ppo.load(tmp_path / "agent.npz")
    assert loaded.act(obs) == agent.act(obs) and loaded.value(obs) == agent.value(obs)
    assert all(w.untyped_storage().nbytes() == 4 * w.numel() for w in agent.policy.parameters())


@pytest.mark.parametrize(
    ("arm", "cause"),
    [
        (ppo.Arm(ppo.Clip(), tiny(lstm_size=4)), "Config.lstm_size"),
        (ppo.Arm(ppo.Clip(), tiny(central_critic=True)), "Config.central_critic"),
        (ppo.Arm(ppo.Clip(), actor=torch.nn.Linear), "actor="),
    ],
)
def test_what_cannot_be_stacked_is_named(arm, cause):
    with pytest.raises(ValueError, match=f"(?s){cause} cannot be stacked.*the arm 'arm'"):
        stacked("CartPole-v1", arm)


class Doomed(Counter):
    """Only the third of the seeds that derive from 0 meets a NaN."""

    def reset(self, *, seed=None, options=None):
        if seed == ppo.derive_seeds(ppo.derive_seeds(0, 3)[2], 1)[0]:
            self.reward = np.nan
        return super().reset(seed=seed)


@pytest.mark.parametrize("together", [False, True])
def test_an_error_names_its_arm_and_seed(together):
    seed = ppo.derive_seeds(0, 3)[2]
    with pytest.raises(ValueError) as caught:
        stacked(Doomed, ppo.Clip(), stacked=together, n_jobs=2)
    assert "NaN" in str(caught.value) and f"arm 'arm', with seed {seed}." in str(caught.value)
    with pytest.raises(FloatingPointError, match=r"(?s)gradient is NaN.*arm 'arm', with seed"):
        stacked(Counter, lambda mb: (0 * mb.ratio).sqrt().mean(), TINY, stacked=together)
    with pytest.raises(KeyError, match="arm 'arm', with seed"):
        stacked(Counter, lambda mb: {}["missing"], TINY, stacked=together)


@pytest.mark.slow
def test_results_spread_as_those_of_separate_runs_do():
    config = dataclasses.replace(SHORT_RUN, total_steps=6000)
    together, apart = (
        stacked("CartPole-v1", ppo.Clip(), config, 48, seed=seed, n_jobs=-1, stacked=bool(seed))
        for seed in (1, 0)
    )
    first, second = together.scores["arm"], apart.scores["arm"]
    assert stats.ks_2samp(first, second).pvalue > 0.01 and 0.6 < first.std() / second.std() < 1.6
