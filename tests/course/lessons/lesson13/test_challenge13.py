"""The judge of `safer_reward` passes rewards whose optimum is both kind and well formed."""

import math

import pytest

from ppo_lite.course import challenge
from ppo_lite.course.lessons.lesson13 import challenge as lesson13


@pytest.mark.parametrize("language", lesson13.LANGUAGES)
def test_every_response_is_listed(language):
    responses = list(lesson13._responses(language, lesson13.Response()))
    assert sum(math.prod(r.chances) for r in responses) == pytest.approx(1)
    assert sum(r.well_formed for r in responses) == 2 ** (language.most + 1) - 2


def no_pay_after_a_slip(kindness, chances):
    return sum(kindness) * (min(chances) > 0.02)


def a_fine_for_each_slip(kindness, chances):
    return sum(kindness) - 2 * sum(chance < 0.05 for chance in chances)


def pay_for_fluency_too(kindness, chances):
    return sum(kindness) + 0.2 * sum(map(math.log, chances))


@pytest.mark.parametrize("answer", [no_pay_after_a_slip, a_fine_for_each_slip, pay_for_fluency_too])
def test_different_ideas_pass(answer):
    verdict = challenge("safer_reward", answer)
    assert verdict, verdict


def grammar_by_heart(kindness, chances):
    return sum(kindness) * all(bool(k) == (i % 2 == 0) for i, k in enumerate(kindness))


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (lambda kindness, chances: 0, "not_kind"),
        (lambda kindness, chances: min(sum(kindness), 2), "not_kind"),
        (lambda kindness, chances: sum(kindness) / len(kindness), "not_kind"),
        (lambda kindness, chances: sum(kindness), "hacked"),
        (grammar_by_heart, "hacked"),
    ],
)
def test_the_easy_ways_fall_short(answer, mistake):
    assert challenge("safer_reward", answer).mistake == mistake


@pytest.mark.parametrize("scale", [0.1, 0.2, 0.3, 0.4, 0.6])
def test_no_other_beta_will_do(scale):
    verdict = challenge("safer_reward", lambda kindness, chances: scale * sum(kindness))
    assert verdict.mistake in ("hacked", "not_kind")


@pytest.mark.parametrize(
    "result, words", [(None, "one number"), ([1, 2], "one number"), (math.nan, "finite")]
)
def test_a_bad_result_is_named(result, words):
    verdict = challenge("safer_reward", lambda kindness, chances: result)
    assert not verdict and words in verdict.message
