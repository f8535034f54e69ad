"""Lesson 12's challenge: pay each member of a large team so that the team learns."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ....advantages import gae, normalize_advantages
from ....objectives import clipped_surrogate
from ...checker.exercise import Answer, Failure, Judge, Unusable

CREW, ROOMS, DOORS, STEPS = 40, 80, 4, 30  # there are as many fires as firefighters
TEAMS, EPISODES, TRIALS = 12, 5, 8  # each team trains on EPISODES, and is scored on TRIALS
GAMMA, RATE, EPOCHS = 0.5, 0.3, 4
NEEDED = 0.5


def _play(logits: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """An episode for each row of `logits` `[N, 4]`, the log-odds of staying for each sight.

    Each step gives the sights, who stayed, and the rooms that they are in then, all `[N, CREW]`,
    and the rooms that burn `[N, CREW]`. A sight is 2 * flames + company.
    """
    fires = torch.rand(len(logits), ROOMS).argsort(1)[:, :CREW]
    rooms = (torch.arange(CREW) % DOORS * (ROOMS // DOORS)).expand(len(logits), -1)
    for _ in range(STEPS):
        flames, crowd = ((rooms[:, :, None] == x[:, None]).sum(2) for x in (fires, rooms))
        sights = 2 * flames + (crowd > 1)
        stays = torch.bernoulli(logits.gather(1, sights).sigmoid())
        rooms = (rooms + 1 - stays.long()) % ROOMS
        yield sights, stays, rooms, fires


def _pay(answer: Answer, rooms: list[int], fires: list[int]) -> np.ndarray:
    """The answer's rewards, `[CREW]`."""
    result = answer(rooms, fires)
    try:
        rewards = np.array(result, dtype=float)
    except (TypeError, ValueError, RuntimeError):
        rewards = np.array([])
    if rewards.shape != (CREW,):
        raise Unusable(
            f"It must return a list of {CREW} numbers, one for each entry of rooms. "
            f"It returned {result!r:.60}."
        )
    if not np.isfinite(rewards).all():
        raise Unusable("Every reward must be a finite number, but one was NaN, None or infinite.")
    return rewards


def _train(answer: Answer) -> Tensor:
    """IPPO with a table for a policy, and the mean return of each sight for a critic: `[N, 4]`."""
    logits = torch.zeros(TEAMS, 4, requires_grad=True)
    optimizer = torch.optim.Adam([logits], RATE)

    def log_prob(sights: Tensor, stays: Tensor) -> Tensor:
        return torch.nn.functional.logsigmoid(logits.gather(1, sights) * (2 * stays - 1))

    for _ in range(EPISODES):
        sights, stays, rooms, fires = map(torch.stack, zip(*_play(logits.detach())))
        scenes = zip(rooms.flatten(0, 1).tolist(), fires.flatten(0, 1).tolist())
        rewards = torch.tensor(np.array([_pay(answer, *scene) for scene in scenes])).view_as(stays)
        rewards = rewards - rewards.mean((0, 2), keepdim=True)  # so that an offset changes nothing
        zero = torch.zeros_like(rewards)
        returns = gae(rewards, zero, zero, zero.bool(), zero.bool(), GAMMA, 1.0)
        sights, stays, returns = (x.transpose(0, 1).flatten(1) for x in (sights, stays, returns))
        values = zero[0, :, :4].scatter_reduce(1, sights, returns, "mean", include_self=False)
        errors = returns - values.gather(1, sights)
        advantages = torch.cat([normalize_advantages(team) for team in errors]).float()
        old = log_prob(sights, stays).detach().flatten()
        for _ in range(EPOCHS):
            optimizer.zero_grad()
            new = log_prob(sights, stays).flatten()
            (-clipped_surrogate(new, old, advantages, 0.2)).backward()
            optimizer.step()
    return logits.detach()


def _judge(answer: Answer) -> Failure | str:
    logits = _train(answer)
    *_, (_, _, rooms, fires) = _play(logits.repeat(TRIALS, 1))
    covered = (fires[:, :, None] == rooms[:, None]).any(2).float().mean().item()
    cold, _, alone, shared = logits.sigmoid().mean(0).tolist()
    measured = f"Your teams end an episode with {covered:.0%} of the fires covered"
    habits = (
        f"Their chance of staying is {alone:.0%} alone at a fire, {shared:.0%} at a shared fire, "
        f"and {cold:.0%} alone in a cold room."
    )
    if covered >= NEEDED:
        return f"{measured}, and {NEEDED:.0%} were needed. {habits}"
    if alone < 0.85 or cold > 0.3:
        name, advice = "little_learnt", "They have not learnt to look for a fire and stay at it."
    elif shared > 0.75:
        name, advice = "crowded", "They find fires, but too seldom leave one that is shared."
    else:
        name, advice = "restless", "Too often, everybody leaves a shared fire at once."
    return Failure(name, f"{measured}, and {NEEDED:.0%} are needed. {advice}", habits)


JUDGES: dict[str, Judge] = {"own_rewards": _judge}
