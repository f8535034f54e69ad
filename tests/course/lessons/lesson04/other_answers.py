import torch
from torch.nn import functional

from ..lesson03.other_answers import unclipped_surrogate

HARMLESS = {
    "categorical_kl": {  # the old policy is a constant anyway
        "old.exp() -> old.exp().detach()",
        "torch.log_softmax(old_logits, dim=-1) -> torch.log_softmax(old_logits, dim=-1).detach()",
    },
}


def categorical_kl(old_logits, logits):
    new, old = logits.log_softmax(1), old_logits.log_softmax(1)
    return functional.kl_div(new, old, reduction="none", log_target=True).sum(1)


def kl_estimates(log_prob, old_log_prob):
    ratio = log_prob.exp() / old_log_prob.exp()
    return [torch.log(1 / ratio), ratio.log().square() / 2, ratio - ratio.log() - 1]


def kl_penalty_surrogate(log_prob, old_log_prob, advantages, kl, beta):
    return unclipped_surrogate(log_prob, old_log_prob, advantages) - beta * kl.sum() / len(kl)


def adapt_beta(beta, kl, target):
    return beta * 2.0 ** ((kl / target >= 1.5) - (kl / target <= 2 / 3))


NEVER_NEGATIVE = ["categorical_kl", "adapt_beta"]
