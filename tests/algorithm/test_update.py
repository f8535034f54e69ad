import math
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.nn.utils import parameters_to_vector as flat
from toys import Counter, start, tiny

import ppo_lite as ppo
from ppo_lite.updating import minibatches


def update_once(objective, config, env="CartPole-v1", progress=0.0):
    envs, policy = start(env, config)
    with ppo.seeded(0):
        batch = ppo.make_batch(ppo.collect(envs, policy, config.horizon), config)
        stats = ppo.update(
            policy, ppo.make_optimizers(policy, config), batch, objective, config, progress
        )
    return policy, batch, stats


@pytest.mark.parametrize(("size", "most", "sizes"), [(8, 4, [4, 4]), (4, 3, [2, 2]), (2, 5, [2])])
def test_each_epoch_holds_every_row_once_with_its_fields_aligned(size, most, sizes):
    batch = ppo.Batch(*[torch.arange(size)] * 8)
    parts = list(minibatches(batch, tiny(minibatch_size=most, epochs=3)))
    assert [len(part) for part in parts] == sizes * 3
    assert sorted(torch.cat([p.obs for p in parts[: len(sizes)]]).tolist()) == list(range(size))
    for part in parts:
        assert all(torch.equal(f, part.obs) for name, f in vars(part).items() if name != "position")


def test_splitting_keeps_each_field_under_its_name():
    batch = ppo.Batch(*[torch.zeros(3)] * 7, position=torch.arange(3))
    assert [(p.memory, p.position.tolist()) for p in batch.split(2)] == [
        (None, [0, 1]),
        (None, [2]),
    ]


def test_the_old_policy_stays_fixed_while_the_new_one_moves():
    seen = []

    def spy(mb):
        seen.append((mb.ratio - 1).abs().max().item())
        assert not (mb.advantages.requires_grad or mb.returns.requires_grad)
        return ppo.Clip()(mb)

    update_once(spy, tiny())
    assert seen[0] < 1e-5 < min(seen[1:])


def test_diagnostics_describe_the_policy_after_the_update():
    config = tiny(learning_rate=0.03, normalize_observations=False)
    policy, batch, stats = update_once(ppo.Clip(0.05), config)
    old, new = batch.old_params.softmax(1), policy(batch.obs).softmax(1).detach()
    ratio = (new / old)[torch.arange(len(batch)), batch.actions]
    assert stats["kl"] == pytest.approx((old * (old / new).log()).sum(1).mean().item(), abs=1e-6)
    assert stats["entropy"] == pytest.approx(-(new * new.log()).sum(1).mean().item())
    assert 0 < stats["clip_fraction"] == ((ratio < 0.95) | (ratio > 1.05)).float().mean()
    assert stats["max_ratio"] == pytest.approx(ratio.max().item())


WIDE = tiny(num_envs=16, horizon=32, minibatch_size=256, epochs=8, learning_rate=0.05)


def mine(mb, epsilon=0.05):
    return ppo.clipped_surrogate(mb.log_prob, mb.old_log_prob, mb.advantages, epsilon)


@pytest.mark.parametrize(
    ("objective", "epsilon"),
    [
        (mine, 0.05),
        (partial(mine, epsilon=0.02), 0.02),
        (type("Own", (), {"epsilon": 0.03, "__call__": staticmethod(mine)})(), 0.03),
        (lambda mb: ppo.FixedKL(1)(mb), 0.2),
        (ppo.FixedKL(1), 0.2),
    ],
)
def test_the_clip_fraction_is_at_the_objectives_epsilon_or_the_usual_one(objective, epsilon):
    policy, batch, stats = update_once(objective, replace(WIDE, normalize_observations=False))
    outside = (ppo.Minibatch(policy, batch).ratio - 1).abs() > epsilon
    assert (stats["clip_range"], stats["clip_fraction"]) == (epsilon, outside.float().mean())
    assert outside.any() and not outside.all()


def test_a_scheduler_can_drive_the_optimisers():
    envs, policy = start("CartPole-v1")
    optimizers = ppo.make_optimizers(policy, tiny())
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizers["actor"], 0.5)
    batch, rates = ppo.make_batch(ppo.collect(envs, policy, 16), tiny()), []
    for _ in range(2):
        rates.append(ppo.update(policy, optimizers, batch, ppo.Clip(), tiny())["learning_rate"])
        schedule.step()
    assert rates == [0.001, 0.0005]


def test_an_agent_knows_the_scale_that_its_critic_learnt_whichever_config_gave_it():
    envs, policy = start("CartPole-v1")
    rollout, raw = ppo.collect(envs, policy, 16), tiny(reward_scale=1)
    running = policy.reward_scale.value
    batch = ppo.make_batch(rollout, raw)
    assert policy.reward_scale.value == running != 1  # making a batch changes nothing
    ppo.update(policy, ppo.make_optimizers(policy, raw), batch, ppo.Clip(), raw)
    assert ppo.Agent(policy).reward_scale == 1


def test_the_entropy_bonus_raises_entropy():
    def entropy(coef):
        config = tiny(entropy_coef=coef)
        return update_once(lambda mb: 0 * mb.log_prob.mean(), config, "Pendulum-v1")[2]["entropy"]

    assert entropy(0.1) > entropy(0) == pytest.approx(0.5 * math.log(2 * math.pi * math.e))


def test_early_stopping_ends_an_update_that_runs_away():
    free, stopped = (
        update_once(ppo.Unclipped(), tiny(epochs=20, learning_rate=0.02, max_kl=limit))[2]
        for limit in (None, 0.01)
    )
    assert free["optimizer_steps"] == 40 > stopped["optimizer_steps"] > 0
    assert stopped["kl"] < free["kl"] / 3


def test_annealing_scales_the_learning_rate_and_the_clip_range():
    annealed = tiny(learning_rate=0.08, anneal_learning_rate=True, anneal_clip=True)
    first, _, stats = update_once(ppo.Clip(0.04), annealed, progress=0.75)
    second, _, expected = update_once(ppo.Clip(0.01), tiny(learning_rate=0.02))
    assert stats == pytest.approx(expected) and all(
        map(torch.equal, first.parameters(), second.parameters())
    )


def distance_moved(config):
    """How far one update takes the weights of the actor, and of the critic."""
    before, after = start("CartPole-v1", config)[1], update_once(ppo.Clip(), config)[0]
    return [
        (flat(getattr(after, name).parameters()) - flat(getattr(before, name).parameters()))
        .norm()
        .item()
        for name in ("actor", "critic")
    ]


ONE_STEP = {"epochs": 1, "minibatch_size": 64, "learning_rate": 1}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0.01, 0.01]),
        ({"critic_max_grad_norm": 0.03}, [0.01, 0.03]),
        ({"critic_learning_rate": 0.5}, [0.01, 0.005]),
        ({"critic_learning_rate": 0}, [0.01, 0]),
    ],
)
def test_each_network_has_its_own_rate_and_gradient_limit(settings, expected):
    config = tiny(optimizer="sgd", max_grad_norm=0.01, **ONE_STEP, **settings)
    assert distance_moved(config) == pytest.approx(expected, rel=1e-3)


def test_the_history_holds_the_gradient_norms_before_clipping():
    free = tiny(optimizer="sgd", max_grad_norm=None, **ONE_STEP)
    stats = update_once(ppo.Clip(), tiny(max_grad_norm=1e-3, **ONE_STEP))[2]
    norms = [stats["actor_grad_norm"], stats["critic_grad_norm"]]
    assert norms == pytest.approx(distance_moved(free), rel=1e-3)


def test_each_network_has_its_own_kind_of_optimiser():
    # Adam's first step moves every weight by the learning rate, and RMSprop's by ten times that.
    adam = distance_moved(tiny(optimizer_epsilon=1e-12, **ONE_STEP))
    mixed = distance_moved(tiny(optimizer_epsilon=1e-12, critic_optimizer="rmsprop", **ONE_STEP))
    assert adam[1] == pytest.approx(49**0.5) and mixed == pytest.approx([adam[0], 10 * adam[1]])
    assert distance_moved(tiny(optimizer_epsilon=1, **ONE_STEP))[1] < 0.5


def test_value_clipping_holds_the_critic_back():
    free, held = (distance_moved(tiny(epochs=30, value_clip=clip)) for clip in (None, 0.01))
    assert held[1] < 0.8 * free[1] and held[0] == free[0]


def test_a_critic_that_is_right_has_no_loss():
    envs, policy = start(lambda: Counter(9))
    batch = ppo.make_batch(ppo.collect(envs, policy, 4), tiny(), lambda rewards, *_: 0 * rewards)
    frozen = tiny(learning_rate=0)
    stats = ppo.update(policy, ppo.make_optimizers(policy, frozen), batch, ppo.Clip(), frozen)
    assert batch.returns.std() > 0.01 and stats["value_loss"] < 1e-10
