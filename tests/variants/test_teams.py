"""PettingZoo environments: every agent's data reaches its own column, or the error says why not."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
import torch
from pettingzoo.utils import parallel_to_aec
from toys import Counter, start, tiny

import ppo_lite as ppo
from ppo_lite.course.display import video

CONFIG = tiny(normalize_observations=False, normalize_advantages=False, reward_scale=1.0, gamma=0.5)


class Shifts(pettingzoo.ParallelEnv):
    """Agent i observes [i, t], and earns 10^i a step during its shift. Keys run backwards."""

    possible_agents, metadata, render_mode = ["a", "b", "c"], {}, "rgb_array"

    def __init__(self, shifts=((0, 3),) * 3, ending="truncated"):
        self.shifts, self.ending = dict(zip(self.possible_agents, shifts)), ending
        self.closed = False

    def observation_space(self, agent):
        return gym.spaces.Box(0, 9, (2,))

    def action_space(self, agent):
        return gym.spaces.Discrete(3, start=-1)

    def state(self):
        return np.array([self.t, len(self.agents), 1])

    def reset(self, seed=None, options=None):
        self.t = 0
        return self.observe([]), {}

    def observe(self, acted):
        self.agents = [n for n, (first, end) in self.shifts.items() if first <= self.t < end][::-1]
        return {n: [self.possible_agents.index(n), self.t] for n in (*self.agents, *acted)}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        assert all(self.action_space(n).contains(a) for n, a in actions.items())
        self.t += 1
        obs = self.observe(actions)
        rewards = {n: self.pay(n, actions[n]) if n in actions else 0 for n in obs}
        flags = [
            {n: n not in self.agents and self.ending == kind for n in obs}
            for kind in ("terminated", "truncated")
        ]
        return obs, rewards, *flags, {}

    def pay(self, name, action):
        return 10 ** self.possible_agents.index(name)

    def render(self):
        return np.full((8, 8, 3), 50 * self.t, np.uint8)

    def close(self):
        self.closed = True


def uneven(ending="truncated"):
    return Shifts([(0, 3), (0, 1), (1, 2)], ending)


class Own(Shifts):
    """Pays an agent for taking the action that belongs to its number."""

    def pay(self, name, action):
        return float(action + 1 == self.possible_agents.index(name))


def test_agents_that_come_and_go_are_trained_on_their_own_steps_only():
    envs, policy = start(lambda: uneven("terminated"), tiny(num_envs=1, minibatch_size=4))
    rollout = ppo.collect(envs, policy, 8)
    assert rollout.valid.T.tolist() == [[1, 1, 1, 0] * 2, [1, 0, 0, 0] * 2, [0, 1, 0, 0] * 2]
    assert (envs.steps, rollout.episode_returns) == (6, pytest.approx([113 / 3] * 2))
    batch = ppo.make_batch(rollout, tiny(gamma=0.5, gae_lambda=1, reward_scale=1))[:5]
    assert batch.obs.tolist() == [[0, 0], [1, 0], [0, 1], [2, 1], [0, 2]]
    assert batch.returns.tolist() == pytest.approx([1.75, 10, 1.5, 100, 1], abs=1e-5)
    assert ppo.evaluate(ppo.Agent(policy), uneven, 2) == pytest.approx([113 / 3] * 2)


def test_an_agent_that_is_cut_off_bootstraps_from_its_final_observation_and_state():
    with ppo.Envs(uneven, 2, with_state=True) as envs:
        spaces = envs.observation_space, envs.action_space
        policy = ppo.RecurrentCentralCriticPolicy(
            *spaces, tiny(lstm_size=4), state_size=envs.state_size
        )
        rollout = ppo.collect(envs, policy, 5)
    agent = ppo.Agent(policy, reward_scale=1)
    agent.act([1, 0], state=[0, 2, 1])
    final = agent.value([1, 1], state=[1, 2, 1])
    assert rollout.next_values[0, [1, 4]].tolist() == pytest.approx([final] * 2, abs=1e-5)
    assert not rollout.memory[1, 2].any() and not rollout.memory[4].any()


def test_everything_at_once_learns_and_is_saved(tmp_path):
    config = tiny(
        total_steps=700,
        learning_rate=0.02,
        lstm_size=4,
        central_critic=True,
        value_clip=0.2,
        entropy_coef=0.01,
        critic_optimizer="rmsprop",
        critic_learning_rate=0.003,
        critic_max_grad_norm=2.0,
        gamma=0.5,
        epochs=4,
    )
    run = ppo.train(Own, config=config)
    assert run.history["first_ratio_error"].max() < 1e-5
    assert run.history["steps"][0] == 48 and run.history["optimizer_steps"][0] == 8
    run.agent.save(tmp_path / "team.npz")
    agent = ppo.load(tmp_path / "team.npz")
    assert ppo.evaluate(agent, Own, episodes=1).tolist() == [3]
    assert [agent.act([i, 0], name=i) for i in range(3)] == [-1, 0, 1]
    assert agent.value([0, 0], [0, 3, 1], name=9) == run.agent.value([0, 0], [0, 3, 1], name=9)


def test_only_the_critic_sees_the_state():
    agent = ppo.train(Shifts, config=tiny(central_critic=True, total_steps=1)).agent
    rows = torch.tensor([[1.0, 1, 0, 3, 1], [1, 1, 2, 3, 1]])
    assert torch.equal(*agent.policy(rows)) and not torch.equal(*agent.policy.value(rows))
    with pytest.raises(ValueError, match="state="):
        agent.value([1, 1])
    with pytest.raises(ValueError, match="3 numbers"):
        agent.value([1, 1], state=[0])


def test_each_name_has_its_own_memory():
    agent = ppo.train(Shifts, config=tiny(central_critic=True, lstm_size=4, total_steps=1)).agent
    blank = agent.value([0, 1], [1, 3, 1], name="b")
    agent.act([0, 0], state=[0, 3, 1], name="a")
    assert agent.value([0, 1], [1, 3, 1], name="b") == blank
    assert agent.value([0, 1], [1, 3, 1], name="a") != blank
    agent.act([0, 0], state=[0, 3, 1], name="b")
    agent.reset("b")
    assert (
        agent.value([0, 1], [1, 3, 1], name="b")
        == blank
        != agent.value([0, 1], [1, 3, 1], name="a")
    )
    agent.act([0, 1], name="a")
    with pytest.raises(ValueError, match="every call of act"):
        agent.value([0, 2], [2, 3, 1], name="a")
    with pytest.raises(ValueError, match="name="):
        agent.act([0, 0])


def test_watching_plays_what_evaluate_scores(monkeypatch):
    shown = []
    monkeypatch.setattr(video, "publish", lambda png, width, text: shown.append(text))
    agent = ppo.train(Own, config=tiny(lstm_size=4)).agent
    blank = agent.value([0, 0], name="a")
    video.watch(Own, agent)
    assert agent.value([0, 0], name="a") == blank
    video.watch(uneven)
    score = ppo.evaluate(agent, Own, 1)[0]
    assert shown == [
        f"The agent: return {score:g}, truncated after 3 steps.",
        "Random actions: return 37.6667, truncated after 3 steps.",
    ]


def changed(**methods):
    return type("Changed", (Shifts,), methods)


def masked(env, seed=None):
    return Shifts.reset(env)[0], {"a": {"action_mask": [1, 0, 1]}}


def stepping(edit):
    """Agent "b" leaves after one step, and `edit(env, *dictionaries)` tampers with each step."""

    def step(self, actions):
        result = Shifts.step(self, actions)
        edit(self, *result[:4])
        return result

    return lambda: changed(step=step)([(0, 3), (0, 1), (0, 3)])


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (changed(action_space=lambda _, n: gym.spaces.Discrete(ord(n))), "same action space"),
        (changed(observation_space=lambda _, n: gym.spaces.Box(0, ord(n), (2,))), "'b' has"),
        (changed(state=pettingzoo.ParallelEnv.state), "central_critic=False"),
        (changed(state=lambda _: {"t": 1}), "as an array"),
        (changed(state=lambda env: np.zeros(1 + env.t)), "keep its size"),
        (changed(state=lambda env: [np.nan]), "NaN"),
        (changed(possible_agents=[]), "possible_agents"),
        (changed(reset=lambda env, seed=None: {}), "observations by agent"),
        (changed(step=lambda env, actions: ({},) * 4), "five dictionaries"),
        (lambda: parallel_to_aec(Shifts()), "takes turns"),
        (Counter, "PettingZoo"),
        (changed(action_space=gym.spaces.Discrete(2)), "are methods"),
        (changed(reset=masked), "action_mask"),
        (stepping(lambda env, o, r, term, trunc: trunc.update(b=False)), "'b' left"),
        (stepping(lambda env, o, r, term, trunc: env.agents.append("b")), "must leave"),
        (stepping(lambda env, o, r, term, trunc: env.agents.append("z")), "'z' is not among"),
        (stepping(lambda env, o, r, term, trunc: o.pop("b")), "no observation for 'b'"),
        (stepping(lambda env, o, r, term, trunc: r.pop("a")), "'a' acted"),
        (stepping(lambda env, o, r, term, trunc: r.update(b=1)), "'b' was rewarded"),
        (stepping(lambda env, o, r, term, trunc: r.update(a=np.inf)), "a reward that is NaN"),
        (stepping(lambda env, o, r, term, trunc: r.update(a=[1, 2])), "single number"),
    ],
)
def test_what_cannot_be_read_is_refused(env, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ppo.train(env, config=tiny(central_critic=True))


def test_loose_but_clear_environments_train_and_are_closed():
    def loose(env, obs, rewards, terminated, truncated):
        rewards["a"] = np.ones(1)
        env.agents = env.agents or ["a", "c"]  # all are done, but the list was not emptied

    made = []

    def make():
        made.append(stepping(loose)())
        made[-1].state = None
        return made[-1]

    assert ppo.train(make, config=CONFIG).history["episode_return"] == pytest.approx(313 / 3)
    assert len(made) == 4 and all(env.closed for env in made)


def test_no_state_is_needed_once_all_have_terminated():
    env = changed(state=lambda env: torch.tensor([1 / len(env.agents)]))
    run = ppo.train(lambda: env(ending="terminated"), config=tiny(central_critic=True))
    assert run.history["episode_return"] == pytest.approx(111)
    with pytest.raises(ValueError, match="CentralCriticPolicy"):
        start(env, tiny(central_critic=True))


def test_a_team_is_not_stacked():
    with pytest.raises(ValueError, match="team of agents cannot be stacked"):
        ppo.compare(Shifts, {"team": ppo.Clip()}, CONFIG, 2, n_jobs=1, stacked=True)
