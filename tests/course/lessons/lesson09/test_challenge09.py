"""Lesson 09's challenge: thorough tests of a pasture pass, and partial ones and guesses do not."""

import itertools
from functools import partial

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from ppo_lite.course import challenge
from ppo_lite.course.clinic import Pasture

NAME = "is_sound"


def towards(env, obs):
    return int(obs[1] > obs[0])


def away(env, obs):
    return int(obs[1] < obs[0])


def at_random(env, obs):
    return env.action_space.sample()


def against_a_twin(env, players=(towards, away), episodes=8, tolerance=1e-3, keep=True):
    """Plays the same actions in a sound pasture that has the same clover."""
    twin, sides, kept = Pasture(env.stride, env.time_limit), set(), []
    close = partial(np.allclose, rtol=0, atol=tolerance * env.stride)
    for player in players * episodes:
        obs, _ = env.reset()
        twin.reset()
        twin.clover, over = float(obs[1]), False
        sides.add(obs[1] > 0)
        while not over:
            action = player(env, obs)
            (obs, *got, _), (wanted_obs, *wanted, _) = env.step(action), twin.step(action)
            if not (close(obs, wanted_obs) and close(got[0], wanted[0]) and got[1:] == wanted[1:]):
                return False
            kept.append((obs, wanted_obs))
            over = any(wanted[1:])
    return len(sides) == 2 and (not keep or close(*zip(*kept)))


def by_whole_episodes(env):
    """Knows what each kind of episode must add up to."""
    sides = set()
    for sign in (1, -1) * 8:
        first, _ = env.reset()
        side = np.sign(first[1])
        length = int(abs(first[1]) / env.stride) if sign == 1 else env.time_limit
        steps = [env.step(int(sign * side > 0)) for _ in range(length)]
        obs, rewards, terminated, truncated, _ = map(np.array, zip(*steps))
        path = sign * side * env.stride * np.arange(1, length + 1)
        ends, other = (terminated, truncated)[::sign]
        if not (np.allclose(obs[:, 0], path) and np.allclose(rewards, sign * env.stride)):
            return False
        if other.any() or np.flatnonzero(ends).tolist() != [length - 1]:
            return False
        sides.add(side)
    return len(sides) == 2


def gymnasiums_checker(env):
    try:
        check_env(env, skip_render_check=True)
    except AssertionError:
        return False
    return True


def waits_for_the_clover(env):
    env.reset()
    while not env.step(0)[2]:
        pass


@pytest.mark.parametrize(
    "answer", [pytest.param(against_a_twin, marks=pytest.mark.slow), by_whole_episodes]
)
def test_good_answers_pass(answer):
    verdict = challenge(NAME, answer)
    assert verdict, verdict


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        (lambda env: True, "misses_a_fault"),
        (lambda env: False, "false_alarm"),
        (lambda env: None, "wrong_form"),
        (lambda env: type(env) is Pasture, "false_alarm"),
        (lambda env, turn=itertools.count(): next(turn) < 3, "false_alarm"),  # noqa: B008
        (waits_for_the_clover, "wrong_form"),
        (gymnasiums_checker, "misses_a_fault"),
        (partial(against_a_twin, tolerance=0), "false_alarm"),
        *(
            pytest.param(partial(against_a_twin, **less), "misses_a_fault", marks=pytest.mark.slow)
            for less in (
                {"players": (at_random,), "episodes": 12},
                {"players": (towards,), "episodes": 12},
                {"keep": False},
            )
        ),
    ],
)
def test_the_ways_out_fail(answer, mistake):
    assert challenge(NAME, answer).mistake == mistake


def test_a_miss_names_the_promise_and_not_the_fault():
    message = repr(challenge(NAME, lambda env: True))
    assert "0 of the 10" in message and "promise 1" in message and "stopped" not in message
