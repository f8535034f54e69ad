"""What a project of one's own runs into: each gives the right result, or says what is wrong."""

import struct
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from toys import TINY, Counter, Sampler, same_weights, start, tiny

import ppo_lite as ppo

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def box(*shape, high=1, dtype=np.float32):
    return spaces.Box(0, high, shape, dtype)


def agent_for(space):
    return ppo.Agent(start(lambda: Sampler(space))[1])


def nested(order):
    inner = [("x", box(2)), ("y", spaces.Discrete(3))][::order]
    return spaces.Dict([("a", box(1)), ("b", spaces.Dict(inner))][::order])


class Fixed(Sampler):
    def reset(self, *, seed=None, options=None):
        return {"a": [0.5], "b": {"x": [0.25, 0.75], "y": 2}}, super().reset(seed=seed)[1]


def test_keys_in_another_order_reach_the_agent_in_the_order_that_it_learnt():
    agent, seen = agent_for(nested(1)), []
    agent.policy.actor.register_forward_pre_hook(lambda _, x: seen.append(x[0][0].tolist()))
    ppo.evaluate(agent, lambda: Fixed(nested(-1), length=1), 2)
    ppo.train(lambda: Fixed(nested(-1)), config=tiny(total_steps=1), start=agent)
    assert seen[0] == seen[1] == seen[2] == [0.5, 0.25, 0.75, 0, 0, 1]


@pytest.mark.parametrize(
    "learnt, given",
    [
        (box(2, 3), box(3, 2)),
        (box(3), spaces.Discrete(3)),
        (box(3), box(3, high=255, dtype=np.uint8)),
        (spaces.Discrete(3), spaces.Discrete(3, start=1)),
        (spaces.MultiDiscrete([2, 3]), spaces.MultiDiscrete([3, 2])),
        (spaces.Dict(a=box(1)), spaces.Dict(b=box(1))),
        (spaces.Tuple([box(1), box(2)]), spaces.Tuple([box(2), box(1)])),
    ],
)
def test_as_many_numbers_with_another_meaning_are_refused(learnt, given):
    with pytest.raises(ValueError, match="this environment's are"):
        ppo.evaluate(agent_for(learnt), lambda: Sampler(given))
    with pytest.raises(ValueError, match="this environment's are"):
        ppo.train(lambda: Sampler(given), config=TINY, start=agent_for(learnt))


def test_other_bounds_are_refused_and_a_spare_axis_is_not():
    with pytest.raises(ValueError, match="units"):
        ppo.evaluate(agent_for(box(3)), lambda: Sampler(box(3, high=255)), 1)
    assert ppo.evaluate(agent_for(box(3)), lambda: Sampler(box(3, 1)), 1).tolist() == [2]


@pytest.mark.parametrize(
    "obs, message",
    [
        (np.zeros((3, 2)), r"shape \(3, 2\)"),
        (np.full((2, 3), np.nan), "NaN"),
        ([np.inf] * 6, "NaN"),
    ],
)
def test_an_agent_refuses_a_transposed_or_broken_observation(obs, message):
    for call in (agent_for(box(2, 3)).act, agent_for(box(2, 3)).value):
        with pytest.raises(ValueError, match=message):
            call(obs)


@pytest.mark.parametrize(
    "wrapper", [gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward]
)
def test_a_wrapper_with_running_statistics_is_refused_unless_it_is_frozen(wrapper):
    def make(running=True):
        env = wrapper(Counter())
        env.update_running_mean = running
        return gym.wrappers.TimeLimit(env, 9)

    with pytest.raises(ValueError, match=f"{wrapper.__name__} .* Remove the wrapper"):
        ppo.train(make, config=TINY)
    agent = ppo.train(lambda: make(running=False), config=TINY).agent
    ppo.evaluate(agent, lambda: make(running=False), 1)


@pytest.mark.parametrize("stacked", [False, True])
def test_an_environment_that_samples_its_spaces_is_repeatable(stacked):
    class Slippery(Sampler):
        def pay(self, action):
            return self.action_space.sample() + self.observation_space.sample()[0]

    def scores():
        arms, env = {"a": ppo.Clip()}, lambda: gym.wrappers.FlattenObservation(Slippery(box(2)))
        return ppo.compare(env, arms, TINY, 2, n_jobs=1, stacked=stacked).scores["a"].tolist()

    assert scores() == scores()


def test_a_space_does_not_repeat_its_environments_draws():
    env = Sampler(box(1, dtype=np.float64))
    with ppo.Envs(lambda: env, 1) as envs:
        assert abs(envs.obs.item() - env.np_random.random()) > 1e-6


def test_every_seed_that_we_hand_out_fits_a_signed_32_bit_integer():
    class Simulator(Counter):
        def reset(self, *, seed=None, options=None):
            struct.pack("i", seed or 0)
            return super().reset(seed=seed)

    for seed in (*range(8), 2**40):
        ppo.evaluate(
            ppo.train(Simulator, config=tiny(total_steps=1), seed=seed).agent, Simulator, 2
        )
    assert max(ppo.map_seeds(int, 200, n_jobs=1)) < 2**31 - 2**20


def test_a_changed_copy_of_a_registration_is_made_as_gymnasium_makes_it(monkeypatch):
    plain = gym.spec("CartPole-v1")
    wrapped = gym.wrappers.ClipReward(gym.make("CartPole-v1"), 0, 0.5).spec
    for name, spec in (("A-v0", wrapped), ("B-v0", replace(plain, entry_point=Counter))):
        monkeypatch.setitem(gym.registry, name, replace(spec, id=name))
    with ppo.Envs("A-v0", 2) as first, ppo.Envs("B-v0", 2) as second:
        assert first.step(torch.zeros(2)).rewards.tolist() == [0.5, 0.5]
        assert second.obs.shape == (2, 1)


def test_a_vector_environment_and_a_space_of_words_are_explained():
    class Mission(gym.Space):
        pass

    with pytest.raises(TypeError, match="single environment"):
        ppo.train(lambda: gym.make_vec("CartPole-v1", 1))
    with pytest.raises(ValueError, match=r"space\['mission'\].*FilterObservation"):
        ppo.train(lambda: Sampler(spaces.Dict(image=box(2), mission=Mission())))


class Days(Counter):
    """Pays the number of the day. A seed starts again at day 0."""

    def reset(self, *, seed=None, options=None):
        self.reward = 0 if seed is not None else self.reward + 1
        return super().reset(seed=seed)


@pytest.mark.parametrize("config", [TINY, tiny(lstm_size=2)])
def test_an_environment_that_cycles_is_evaluated_on_one_day_after_another(config):
    agent = ppo.Agent(start(Days, config)[1])
    assert ppo.evaluate(agent, lambda: Days(1), 70).tolist() == list(range(70))
    assert ppo.evaluate(agent, lambda: Days(ending=()), 3, max_steps=2).tolist() == [0, 2, 4]


def test_a_wrapper_may_cycle_around_an_environment_that_does_not():
    class Calendar(gym.Wrapper):
        day = -1

        def step(self, action):
            self.day += 1
            return self.env.step(action)[0], self.day, True, False, {}

    only = Calendar(type("Plain", (Counter,), {"metadata": {"independent_episodes": True}})())
    assert ppo.evaluate(ppo.Agent(start(Counter)[1]), lambda: only, 3).tolist() == [0, 1, 2]


def test_a_component_that_stops_being_a_flag_gets_its_own_scale():
    normalizer = start(Counter, actor=nn.Linear)[1].normalizer
    normalizer.observe(torch.zeros(100, 1))
    normalizer.observe(torch.tensor([[0.001], [-0.001]]))
    assert normalizer(torch.tensor([[0.001]])).item() == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("stacked", [False, True])
def test_a_comparison_scores_it_so_too(stacked):
    arms, options = {"a": ppo.Clip()}, {"episodes": 5, "n_jobs": 1, "stacked": stacked}
    assert ppo.compare(lambda: Days(1), arms, TINY, 2, **options).scores["a"].tolist() == [2, 2]


@pytest.mark.parametrize("lstm_size", [0, 2])
def test_a_network_of_ones_own_sees_flags_as_they_are_also_after_loading(tmp_path, lstm_size):
    class Flagged(Counter):
        observation_space = spaces.Box(0, 200, (3,))

        def reset(self, **options):
            return [100, 1, 0], super().reset(**options)[1]

        def step(self, action):
            return [102, 1, 1], *super().step(action)[1:]

    run = ppo.train(Flagged, config=tiny(lstm_size=lstm_size), actor=nn.Linear)
    run.agent.save(tmp_path / "a")
    loaded = ppo.load(tmp_path / "a", actor=nn.Linear)
    for agent in (loaded, ppo.train(Flagged, config=TINY, start=loaded).agent):
        x = agent.policy.normalizer(torch.tensor([[100.0, 1, 0], [102, 1, 1]]))
        assert x[:, 1:].tolist() == [[1, 0], [1, 1]] and x[:, 0].tolist() == pytest.approx(
            [-1, 1], 0.1
        )


def test_its_pixels_are_never_standardised_unasked(tmp_path):
    def pixels():
        return Sampler(box(2, 2, high=255, dtype=np.uint8))

    with pytest.raises(ValueError, match="normalize_observations=False"):
        start(pixels, actor=nn.Linear)
    start(pixels), start(pixels, tiny(normalize_observations=False), actor=nn.Linear)
    # A file may hold such an agent, which has learnt on standardised pixels and keeps them.
    saved = ppo.Agent(start(pixels, actor=nn.Linear, check=False)[1])
    saved.policy.normalizer.observe(torch.arange(8.0).view(2, 4))
    saved.save(tmp_path / "a")
    assert ppo.load(tmp_path / "a", actor=saved.policy.actor).value([3] * 4) == saved.value([3] * 4)


@pytest.mark.parametrize("as_modules", [False, True])
def test_a_shared_trunk_stays_shared_and_the_original_is_left_alone(as_modules, tmp_path):
    trunk = nn.Linear(4, 8)
    before = trunk.weight.clone()

    def head(_, outputs):
        return nn.Sequential(trunk, nn.Tanh(), nn.Linear(8, outputs))

    nets = (
        {"actor": head(4, 2), "critic": head(4, 1)}
        if as_modules
        else {"actor": head, "critic": head}
    )
    first, second = (ppo.train("CartPole-v1", config=TINY, **nets) for _ in range(2))
    first.agent.save(tmp_path / "a")
    for policy in (first.agent.policy, ppo.load(tmp_path / "a", **nets).policy):
        assert policy.actor[0] is policy.critic[0] and not torch.equal(
            policy.actor[0].weight, before
        )
    assert same_weights(first, second) and torch.equal(trunk.weight, before)

    only_values = ppo.train("CartPole-v1", lambda mb: 0 * mb.log_prob.mean(), TINY, **nets)
    assert not torch.equal(only_values.agent.policy.actor[0].weight, before)


def test_a_network_that_a_function_builds_is_the_one_that_trains():
    built = []
    run = ppo.train(
        Counter,
        config=TINY,
        critic=nn.Linear(1, 1),
        actor=lambda *n: built.append(nn.Linear(*n)) or built[0],
    )
    assert run.agent.policy.actor is built[0]


@pytest.mark.parametrize(
    "env, config", [("CartPole-v1", TINY), ("Pendulum-v1", tiny(normalize_observations=False))]
)
def test_a_network_taken_from_an_agent_points_to_start(env, config):
    old = ppo.train(env, config=config).agent.policy
    for actor in (old.actor, nn.Sequential(old.actor[0], nn.LazyLinear(old.actions.size))):
        with pytest.raises(ValueError, match="start=agent"):
            start(env, config, actor=actor)


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1"])
def test_the_documented_own_loop_is_train_to_the_bit(env):
    config = tiny(anneal_learning_rate=True)
    with ppo.seeded(3), ppo.Envs(env, config.num_envs, 3) as envs:
        policy = ppo.Policy(envs.observation_space, envs.action_space, config)
        optimizers, rows = ppo.make_optimizers(policy, config), []
        while (progress := envs.steps / config.total_steps) < 1:
            rollout = ppo.collect(envs, policy, config.horizon)
            ppo.make_batch(rollout, config)  # a second look at a rollout changes nothing
            batch = ppo.make_batch(rollout, config)
            rows.append(ppo.update(policy, optimizers, batch, ppo.Clip(), config, progress))
    mine, run = ppo.Run.from_rows(ppo.Agent(policy), rows), ppo.train(env, config=config, seed=3)
    assert same_weights(mine, run) and mine.agent.reward_scale == run.agent.reward_scale != 1


def test_a_path_may_start_in_the_home_folder(tmp_path, monkeypatch):
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    run = ppo.train(Counter, config=TINY)
    run.agent.save("~/a.npz"), run.to_csv("~/a.csv"), ppo.load("~/a.npz")
    assert sorted(p.name for p in tmp_path.glob("*/*")) == ["a.csv", "a.npz"]
    assert not (tmp_path / "~").exists()


def test_an_activation_may_serve_one_network_after_another():
    shared = nn.Tanh()

    def actor(inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, 4), shared, nn.Linear(4, outputs))

    assert same_weights(*(ppo.train("CartPole-v1", config=TINY, actor=actor) for _ in range(2)))
