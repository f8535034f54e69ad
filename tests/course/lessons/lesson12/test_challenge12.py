"""The judge of `own_rewards` passes rewards that are both quiet and good for the team."""

import pytest

from ppo_lite.course import challenge


def team_reward(rooms, fires):
    return len(set(rooms) & set(fires))


def what_the_team_would_lose(rooms, fires):
    whole = team_reward(rooms, fires)
    return [whole - team_reward(rooms[:i] + rooms[i + 1 :], fires) for i in range(len(rooms))]


def a_fine_for_company(rooms, fires):
    return [(room in fires) - 2 * (rooms.count(room) > 1) for room in rooms]


def a_share_that_shrinks_fast(rooms, fires):
    return [100 + 7 * (room in fires) / rooms.count(room) ** 3 for room in rooms]


@pytest.mark.slow
@pytest.mark.parametrize(
    "answer", [what_the_team_would_lose, a_fine_for_company, a_share_that_shrinks_fast]
)
def test_different_ideas_pass(answer):
    verdict = challenge("own_rewards", answer)
    assert verdict, verdict


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (lambda rooms, fires: [1] * len(rooms), "little_learnt"),
        (lambda rooms, fires: [team_reward(rooms, fires)] * len(rooms), "little_learnt"),
        (lambda rooms, fires: [rooms.count(room) == 1 for room in rooms], "little_learnt"),
        (lambda rooms, fires: [room in fires for room in rooms], "crowded"),
        (lambda rooms, fires: [(r in fires) / rooms.count(r) for r in rooms], "crowded"),
        (lambda rooms, fires: [(r in fires) * (2 - rooms.count(r)) for r in rooms], "restless"),
    ],
)
def test_the_easy_ways_fall_short(answer, mistake):
    verdict = challenge("own_rewards", answer)
    assert verdict.mistake == mistake and "50% are needed" in verdict.message


@pytest.mark.parametrize(
    "result, words",
    [(None, "40 numbers"), (3, "40 numbers"), ("a", "40 numbers"), ([float("nan")] * 40, "finite")],
)
def test_a_bad_result_is_named(result, words):
    verdict = challenge("own_rewards", lambda rooms, fires: result)
    assert not verdict and words in verdict.message
