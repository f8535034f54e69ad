"""`unmask_sampler` needs both settings, and the temperature must allow for the cut."""

import pytest
import torch

from ppo_lite.course import challenge
from ppo_lite.course.lessons.lesson16.exercises import sampler_probs


def worst_rank(logits, tokens):
    return int(logits.argsort(1, descending=True).argsort(1).gather(1, tokens[:, None]).max()) + 1


def matching_the_mean_logit(cut_in_the_fit, cut_in_the_answer):
    def answer(logits, tokens):
        seen, (low, high) = logits.gather(1, tokens[:, None]).mean(), (0.3, 3)
        for _ in range(12):
            middle = (low + high) / 2
            probs = sampler_probs(logits, middle, cut_in_the_fit(logits, tokens))
            low, high = (middle, high) if (probs * logits).sum(1).mean() > seen else (low, middle)
        return torch.tensor(middle), cut_in_the_answer(logits, tokens)

    return answer


def test_another_idea_passes():
    verdict = challenge("unmask_sampler", matching_the_mean_logit(worst_rank, worst_rank))
    assert verdict, verdict


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (lambda logits, tokens: (1, 20), "settings_missed"),
        (lambda logits, tokens: (1, worst_rank(logits, tokens)), "settings_missed"),
        (matching_the_mean_logit(lambda *_: 20, worst_rank), "settings_missed"),
        (matching_the_mean_logit(lambda *_: 20, lambda *_: 20), "settings_missed"),
        (lambda logits, tokens: 1.0, "wrong_form"),
        (lambda logits, tokens: (0, 5), "wrong_form"),
        (lambda logits, tokens: (5, 0.7), "wrong_form"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge("unmask_sampler", answer)
    assert verdict.mistake == mistake, verdict
