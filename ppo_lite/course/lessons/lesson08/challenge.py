"""Lesson 08's challenge: a Gaussian policy for golf, whose shots differ 200-fold in size."""

import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from ....advantages import normalize_advantages
from ....objectives import clipped_surrogate
from ... import plots
from ...checker.exercise import Answer, Failure, Judge, Unusable
from ...display.figures import show

LONGEST = 200  # metres; the shortest shot is 1
TOLERANCE, NEEDED = 0.1, 0.7  # a good shot's largest relative miss; the share that must be good
UPDATES, SHOTS, EPOCHS, LEARNING_RATE, EPSILON = 80, 256, 4, 0.03, 0.2


class Club(NamedTuple):
    """A swing of 10 carries `carry` metres, and the flight grows with the swing to this `power`."""

    carry: float
    power: float

    def flight(self, swings: Tensor) -> Tensor:
        return self.carry * (swings.clamp(min=0) / 10) ** self.power

    def swing(self, flights: Tensor) -> Tensor:
        return 10 * (flights / self.carry) ** (1 / self.power)


CLUBS = {"first club": Club(6, 1.2), "second club": Club(15, 0.8)}


def _bells(golfer: nn.Module, distances: Tensor) -> Normal:
    """The golfer's distribution of swings at `distances` `[B, 1]`."""
    found = golfer(distances.clone())
    pair = isinstance(found, tuple | list) and len(found) == 2
    if not pair or not all(isinstance(part, Tensor) for part in found):
        raise Unusable(
            f"The golfer must return two tensors, (mean, log_std), not a {type(found).__name__}"
            + (" of other things." if pair else ".")
        )
    for name, part in zip(("mean", "log_std"), found):
        if part.shape != distances.shape and part.numel() != 1:
            raise Unusable(
                f"{name} has shape {list(part.shape)}, and should have {list(distances.shape)}."
            )
    mean, std = found[0].expand_as(distances), found[1].exp().expand_as(distances)
    if not (mean.isfinite() & std.isfinite() & (std > 0)).all():
        raise Unusable(
            "The golfer's mean or log_std is NaN, infinite or extreme. Look for the logarithm of "
            "a number that can be 0 or negative, or an exp of one that can be large."
        )
    return Normal(mean, std)


def _practise(golfer: nn.Module, club: Club) -> None:
    """PPO on episodes of one shot, which need no critic."""
    optimizer = torch.optim.Adam([{"params": golfer.parameters()}])
    for update in range(UPDATES):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / UPDATES)
        distances = LONGEST ** torch.rand(SHOTS, 1)
        with torch.no_grad():
            old = _bells(golfer, distances)
            swings = old.sample()
            old_log_prob = old.log_prob(swings)[:, 0]
            misses = (club.flight(swings) / distances - 1).abs().clamp(max=1)
            advantages = normalize_advantages(-misses[:, 0])
        for _ in range(EPOCHS):
            log_prob = _bells(golfer, distances).log_prob(swings)[:, 0]
            if not log_prob.requires_grad:
                raise Unusable(
                    "The golfer has nothing to learn with: neither mean nor log_std depends on "
                    "a layer or an nn.Parameter of its own."
                )
            optimizer.zero_grad()
            (-clipped_surrogate(log_prob, old_log_prob, advantages, EPSILON)).backward()
            nn.utils.clip_grad_norm_(golfer.parameters(), 0.5)
            optimizer.step()


@torch.no_grad()
def _good_shots(golfer: nn.Module, club: Club, distances: Tensor) -> Tensor:
    """The exact chance `[B]` of a good shot from each of the `distances` `[B, 1]`."""
    bells = _bells(golfer, distances)
    short, long = (club.swing(distances * (1 + side * TOLERANCE)) for side in (-1, 1))
    return (bells.cdf(long) - bells.cdf(short))[:, 0]


def judge_golfer(answer: Answer) -> Failure | str:
    distances, chances = LONGEST ** torch.linspace(0, 1, SHOTS)[:, None], {}
    for name, club in CLUBS.items():
        golfer = answer()
        if not isinstance(golfer, nn.Module):
            raise Unusable(f"It must return an nn.Module, and returned {golfer!r}.")
        golfer = copy.deepcopy(golfer).eval()
        _practise(golfer, club)
        chances[name] = _good_shots(golfer, club, distances)

    axes: dict[str, Any] = {"xlabel": "metres to the hole", "ylabel": "chance of a good shot"}
    show(
        plots.lines(distances[:, 0], chances, xscale="log", ylim=(-0.02, 1.02), **axes),
        description="The trained golfer's chance of a good shot at each distance, with each club.",
        height=3.0,
    )
    shares = {name: chance.mean().item() for name, chance in chances.items()}
    measured = " and ".join(f"{share:.1%} with the {name}" for name, share in shares.items())
    if min(shares.values()) < NEEDED:
        advice = f"Good shots: {measured}. Each club needs {NEEDED:.0%}."
        return Failure("too_few_good_shots", advice, "The picture shows which distances go wrong.")
    return f"Good shots: {measured}, where {NEEDED:.0%} were needed."


JUDGES: dict[str, Judge] = {"make_golfer": judge_golfer}
