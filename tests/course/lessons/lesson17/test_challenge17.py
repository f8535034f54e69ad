"""`lean_log_probs` must save memory in `backward` too, and lose neither gradient."""

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from ppo_lite.course import challenge


def plain(hidden, weight, tokens):
    return (hidden @ weight.T).log_softmax(1).gather(1, tokens[:, None])[:, 0]


def chunked(function):
    def answer(hidden, weight, tokens):
        return torch.cat(
            [function(h, weight, t) for h, t in zip(hidden.split(40), tokens.split(40))]
        )

    return answer


def recomputed(*inputs):
    return checkpoint(plain, *inputs, use_reentrant=False)


class ByHand(torch.autograd.Function):
    @staticmethod
    def forward(context, *inputs):
        context.save_for_backward(*inputs)
        return plain(*inputs)

    @staticmethod
    def backward(context, upstream):
        hidden, weight, tokens = context.saved_tensors
        scores = -(hidden @ weight.T).softmax(1)
        scores[range(len(tokens)), tokens] += 1
        scores *= upstream[:, None]
        return scores @ weight, scores.T @ hidden, None


class AllAtOnceInBackward(ByHand):
    @staticmethod
    def forward(context, *inputs):
        context.save_for_backward(*inputs)
        return chunked(plain)(*inputs)


def over_the_vocabulary(hidden, weight, tokens):
    def total(words):
        return (hidden @ words.T).logsumexp(1)

    totals = [checkpoint(total, words, use_reentrant=False) for words in weight.split(100)]
    return (hidden * weight[tokens]).sum(1) - torch.stack(totals).logsumexp(0)


@pytest.mark.parametrize("answer", [chunked(ByHand.apply), over_the_vocabulary])
def test_other_ideas_pass(answer):
    verdict = challenge("lean_log_probs", answer)
    assert verdict, verdict


@pytest.mark.parametrize(
    "answer, mistake",
    [
        (plain, "too_much_memory"),
        (chunked(plain), "too_much_memory"),
        (recomputed, "too_much_memory"),
        (chunked(lambda h, w, t: -cross_entropy(h @ w.T, t, reduction="none")), "too_much_memory"),
        (AllAtOnceInBackward.apply, "too_much_memory"),
        (torch.no_grad()(chunked(plain)), "wrong_gradient"),
        (lambda h, w, t: chunked(recomputed)(h, w.detach(), t), "wrong_gradient"),
        (lambda h, w, t: (h * w[t]).sum(1), "wrong_value"),
        (lambda h, w, t: (h * w[t]).sum(1) - (h @ w[:200].T).logsumexp(1), "wrong_value"),
        (lambda h, w, t: plain(h, w, t).sum(), "wrong_form"),
        (lambda h, w, t: "text", "wrong_form"),
    ],
)
def test_the_easy_ways_out_fail(answer, mistake):
    verdict = challenge("lean_log_probs", answer)
    assert verdict.mistake == mistake, verdict
