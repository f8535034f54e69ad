"""The small language model is causal, and its sampler agrees with one pass over the text."""

import pytest
import torch

import ppo_lite as ppo
from ppo_lite.course.worlds.language import Transformer, sample

WORDS, END, START, STEPS = 4, 1, 2, 5


@pytest.fixture
def model():
    with ppo.seeded(0):
        yield Transformer(WORDS, START + STEPS)


def test_later_tokens_change_no_earlier_output(model):
    first, second = model(torch.tensor([[0, 2, 3, 0, 0], [0, 2, 3, 2, 1]]))
    torch.testing.assert_close(first[:3], second[:3])
    assert not torch.allclose(first[3], second[3])


def test_the_first_ratio_is_1_and_padding_follows_the_end(model):
    prompts = torch.randint(WORDS, (200, START))  # an end token in a prompt ends nothing
    tokens, stored = sample(model, prompts, STEPS, END)
    responses = tokens[:, START:]
    ends = (responses == END).long()
    real = ends.cumsum(1) - ends == 0
    read = model(tokens)[:, START - 1 : -1].log_softmax(-1).gather(2, responses[..., None])[..., 0]
    assert torch.equal(tokens[:, :START], prompts) and not stored.requires_grad
    torch.testing.assert_close(stored, read * real)
    assert (responses[~real] == END).all() and not real.all() and real[:, -1].any()


def test_tokens_are_drawn_with_the_models_probabilities(model):
    prompt = torch.tensor([[0, 2]])
    tokens, _ = sample(model, prompt.expand(4000, -1), 1, END)
    shares = tokens[:, -1].bincount(minlength=WORDS) / 4000
    torch.testing.assert_close(shares, model(prompt)[0, -1].softmax(-1), atol=0.03, rtol=0)
