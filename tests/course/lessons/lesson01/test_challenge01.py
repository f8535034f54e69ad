"""The judge of `take_step` passes several ideas, and none of the ways around the task."""

import pytest
import torch

from ppo_lite.course import challenge, make_cliff
from ppo_lite.course.lessons.lesson01 import challenge as lesson01


def direction(gradient):
    return gradient / (gradient.norm() + 1e-20)


def signs_within_bounds(logits, gradient):
    return (logits + 0.3 * gradient.sign()).clamp(-3, 3)


def forgetting(logits, gradient):
    return 0.95 * logits + direction(gradient)


def a_floor_under_the_probabilities(logits, gradient):
    return (0.99 * (logits + direction(gradient)).softmax(-1) + 0.01 / 3).log()


def the_way_by_heart(logits, gradient):
    return torch.tensor([[0.0, 0, 20]] * 30 + [[0, 20, 0]] * 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    "answer", [signs_within_bounds, forgetting, a_floor_under_the_probabilities]
)
def test_different_ideas_pass(answer):
    verdict = challenge("take_step", answer)
    assert verdict, verdict


WAYS_OUT = {
    "nothing": (lambda z, g: z, "fails_tonnes"),
    "a constant": (lambda z, g: torch.zeros_like(z), "fails_tonnes"),
    "by heart": (the_way_by_heart, "fails_tonnes"),
    "the lesson's step": (lambda z, g: z + 4 * g, "fails_tonnes"),
    "a rate for tonnes": (lambda z, g: z + 4000 * g, "fails_grams"),
    "bounds alone": (lambda z, g: (z + 4000 * g).clamp(-3, 3), "fails_grams"),
    "a fixed length alone": (lambda z, g: z + direction(g), "fails_stuck"),
}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS_OUT)
def test_the_ways_out_fail_and_hear_what_was_needed(way):
    answer, mistake = WAYS_OUT[way]
    verdict = challenge("take_step", answer)
    assert verdict.mistake == mistake and "(needs 19)" in verdict.details


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda z, g: None, "is None"),
        (lambda z, g: z.tolist(), "a list"),
        (lambda z, g: z[0], "of shape [3]"),
        (lambda z, g: z + g / g.norm(dim=-1, keepdim=True), "NaN"),
    ],
)
def test_a_bad_result_is_named(answer, words):
    verdict = challenge("take_step", answer)
    assert verdict.mistake == "wrong_form" and words in verdict.summary


def test_the_judge_hands_over_an_estimate_of_the_gradient():
    torch.manual_seed(0)
    cliff, logits = make_cliff(), torch.randn(50, 3) / 2
    probs = logits.softmax(-1)
    herd = probs.expand(lesson01.GOATS, -1, -1)
    mean = torch.cat([lesson01._estimate(cliff, herd) for _ in range(60)]).mean(0)
    exact = cliff.gradient(logits) / cliff.visitation(probs).sum()
    assert (mean - exact).norm() < 0.15 * exact.norm()
