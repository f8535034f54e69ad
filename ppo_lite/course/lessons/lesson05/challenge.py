"""Lesson 05's challenge: an objective that keeps every ratio near 1, as the clip does not."""

import torch
from torch import Tensor

from ....objectives import clipped_surrogate
from ....policy import mlp
from ... import plots
from ...checker.exercise import Answer, Failure, Judge, Unusable
from ...display.figures import show

SAMPLES, STEPS, LEARNING_RATE = 64, 200, 0.01
SIZES = (1.0, 0.03, 30.0)
"""The typical size of the advantages in each batch."""
EPSILON, FENCE, NEEDED = 0.2, 0.3, 0.8


def judge(answer: Answer) -> Failure | str:
    shares, widest = [], 0.0
    for size in SIZES:
        # Mostly small, with a few large ones.
        advantages = size * torch.randn(SAMPLES) * torch.randn(SAMPLES).abs()
        log_ratios = _climb(answer, advantages)
        ratios = log_ratios.exp()
        earned = clipped_surrogate(log_ratios, 0 * ratios, advantages, EPSILON) - advantages.mean()
        shares.append(float(earned / (EPSILON * advantages.abs().mean())))
        widest = max(widest, float((ratios - 1).abs().max()))
        if widest > FENCE or shares[-1] < NEEDED or size == SIZES[-1]:
            _draw(ratios, advantages, size)
        measured = (
            f"With advantages of size {size:g}, the ratios ended between {ratios.min():.2f} and "
            f"{ratios.max():.2f}, and earned {shares[-1]:.0%} of the possible gain. They must end "
            f"between {1 - FENCE:g} and {1 + FENCE:g}, and earn {NEEDED:.0%}."
        )
        if widest > FENCE:
            return Failure("escaped", "Some ratios ended outside the fence.", measured)
        if shares[-1] < NEEDED:
            return Failure("timid", "The ratios stayed inside, but earned too little.", measured)
    return (
        f"Every ratio ended within {widest:.2f} of 1, and each batch earned at least "
        f"{min(shares):.0%} of the possible gain."
    )


def _climb(answer: Answer, advantages: Tensor) -> Tensor:
    """`advantages` `[B]` -> the logs of the ratios `[B]`, after a new actor climbed `answer`."""
    actor, obs = mlp([16, 32, 3], output_gain=0.3), torch.randn(SAMPLES, 16)
    actions = torch.multinomial(actor(obs).softmax(-1), 1)

    def log_prob() -> Tensor:
        return actor(obs).log_softmax(-1).gather(1, actions)[:, 0]

    old_log_prob, optimizer = log_prob().detach(), torch.optim.Adam(actor.parameters())
    for step in range(STEPS):
        objective = answer(log_prob().clone(), old_log_prob.clone(), advantages.clone())
        if not isinstance(objective, Tensor):
            raise Unusable(f"It must return a tensor, but it returned {objective!r}.")
        if objective.numel() != 1:
            raise Unusable(f"It must return one number, not the shape {list(objective.shape)}.")
        if not objective.requires_grad:
            raise Unusable("Its result has no gradient. Compute it from log_prob.")
        optimizer.zero_grad()
        (-objective).backward()
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        optimizer.step()
        if not (objective.isfinite() and all(w.isfinite().all() for w in actor.parameters())):
            raise Unusable(f"Its result or its gradient was NaN or infinite at step {step + 1}.")
    return log_prob().detach() - old_log_prob


def _draw(ratios: Tensor, advantages: Tensor, size: float) -> None:
    signs = {"positive advantage": advantages > 0, "negative advantage": advantages < 0}
    show(
        plots.histogram(
            {name: ratios[rows] for name, rows in signs.items()},
            vlines={"_low": 1 - FENCE, "_high": 1 + FENCE},
            xlabel="ratio (the lines are the fence)",
            ylabel="samples",
        ),
        description=f"Where the ratios ended, in the batch with advantages of size {size:g}.",
        height=2.6,
    )


JUDGES: dict[str, Judge] = {"fenced_surrogate": judge}
