"""Lesson 02: baselines, critics and GAE."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ....advantages import gae, normalize_advantages, td_errors
from ...checker.exercise import Case, Caution, Exercise, Extreme, Mistake
from ...checker.inputs import EQUAL_NUMBERS, equal_rows, flags, floats, numbers
from ..lesson01.exercises import reward_to_go


def advantages_from_q(q: Tensor, probs: Tensor) -> Tensor:
    """`[S, A]` twice -> `[S, A]`."""
    return q - (probs * q).sum(-1, keepdim=True)


def critic_loss(predictions: Tensor, old_values: Tensor, advantages: Tensor) -> Tensor:
    """`[B, 1]`, `[B]`, `[B]` -> scalar."""
    return _half_mse(predictions.squeeze(-1), (advantages + old_values).detach())


def _half_mse(values: Tensor, targets: Tensor) -> Tensor:
    return 0.5 * ((values - targets) ** 2).mean()


def _q_cases() -> Iterator[Case]:
    yield {"q": floats([[4, 0]]), "probs": floats([[0.75, 0.25]])}
    for shape in ((2, 3), (5, 2), (3, 3), (4, 7)):
        yield {"q": numbers(*shape), "probs": numbers(*shape, scale=1).softmax(-1)}


def _gae_cases() -> Iterator[Case]:
    def column(rewards: list, next_values: list, ends: str, lam: float = 1.0) -> Case:
        """One environment, with values of 0. In `ends`: x terminated, | truncated, b both."""
        return {
            "rewards": floats(rewards)[:, None],
            "values": torch.zeros(len(rewards), 1),
            "next_values": floats(next_values)[:, None],
            "terminated": torch.tensor([[end in "xb"] for end in ends]),
            "truncated": torch.tensor([[end in "|b"] for end in ends]),
            "gamma": 0.5,
            "lam": lam,
        }

    yield column([1], [10], ".")
    yield column([1], [10], "x")
    yield column([1], [10], "|")
    yield column([1], [10], "b")
    yield column([0, 1], [0, 0], "..")
    yield column([0, 1], [0, 0], "..", lam=0.5)
    yield column([1, 100], [0, 0], "|.")
    yield column([1, 0], [10, 0], "|.")
    yield column([1, 1, 1], [0, 0, 0], ".x.")
    yield column([1, 100], [0, 0], "b.")
    yield column([0, 0, 1], [0, 0, 0], "...")
    sizes = ((1, 2, 0.9, 0.5), (3, 2, 0.9, 0.0), (4, 3, 1.0, 1.0), (5, 7, 0.8, 0.6))
    for steps, envs, gamma, lam in (*sizes, (40, 3, 0.99, 0.95)):
        terminated, truncated = flags(steps, envs), flags(steps, envs)
        values, next_values = numbers(steps, envs), numbers(steps, envs)
        # As in a real rollout: within an episode, the next value is the next step's value.
        ended = (terminated | truncated)[:-1]
        next_values[:-1] = torch.where(ended, next_values[:-1], values[1:])
        yield {
            "rewards": numbers(steps, envs),
            "values": values,
            "next_values": next_values,
            "terminated": terminated,
            "truncated": truncated,
            "gamma": gamma,
            "lam": lam,
        }


def _td_cases() -> Iterator[Case]:
    for case in _gae_cases():
        yield {name: value for name, value in case.items() if name not in ("truncated", "lam")}


def _critic_cases() -> Iterator[Case]:
    yield {"predictions": floats([[1]]), "old_values": floats([2]), "advantages": floats([3])}
    yield {
        "predictions": floats([[0], [2]]),
        "old_values": floats([0, 1]),
        "advantages": floats([0, 1]),
    }
    for size in (3, 17):
        yield {
            "predictions": numbers(size, 1),
            "old_values": numbers(size),
            "advantages": numbers(size),
        }


def _normalize_cases() -> Iterator[Case]:
    for values in ([1, 5], [1, 2, 6], [0.1, -0.3, 0.4]):
        yield {"advantages": floats(values)}
    for values in ([3], [2, 2, 2, 2], [0.001, 0.003]):
        yield Extreme(advantages=floats(values))
    yield {"advantages": numbers(30, scale=20) + 7}


def _without_last(next_values: Tensor) -> Tensor:
    return torch.cat([next_values[:-1], torch.zeros_like(next_values[-1:])])


def _sum_with_mask(deltas: Tensor, goes_on: Tensor, decay: float, start: Tensor) -> Tensor:
    """GAE's sum, for any mask `[T, N]` and any advantage `[N]` after the last row."""
    rows = [start]
    for delta, mask in zip(deltas.flip(0), goes_on.flip(0)):
        rows.append(delta + decay * mask * rows[-1])
    return torch.stack(rows[:0:-1])


def _two_terms(deltas: Tensor, done: Tensor, decay: float) -> Tensor:
    return deltas + decay * ~done * _without_last(deltas.roll(-1, 0))


# In the lambdas: rewards, values, next values, terminated (x), truncated (cut), gamma, lambda.
EXERCISES = {
    "advantages_from_q": Exercise(
        advantages_from_q,
        _q_cases,
        [
            Mistake(
                "unweighted_mean",
                "You subtract the plain mean of Q. V weights each action by its probability.",
                lambda q, probs: q - q.mean(-1, keepdim=True),
            ),
            Mistake(
                "best_action",
                "You subtract the best Q. V is what this policy gets on average, not at best.",
                lambda q, probs: q - q.amax(-1, keepdim=True),
            ),
            Mistake(
                "wrong_axis",
                "The sum runs over states. Each state has its own V, a sum over its actions.",
                lambda q, probs: q - (probs * q).sum(0),
            ),
            Mistake(
                "mean_of_weighted",
                "The probabilities already add up to 1, so a mean divides once too often.",
                lambda q, probs: q - (probs * q).mean(-1, keepdim=True),
            ),
        ],
    ),
    "td_errors": Exercise(
        td_errors,
        _td_cases,
        [
            Mistake(
                "bootstraps_after_termination",
                "The next value is used even after a termination, when nothing more can be earned.",
                lambda r, v, nv, x, g: td_errors(r, v, nv, x & False, g),
            ),
            Mistake(
                "target_not_error",
                "This is the new estimate of the value. The error is how far it is from the old.",
                lambda r, v, nv, x, g: td_errors(r, 0 * v, nv, x, g),
            ),
            Mistake(
                "too_much_masked",
                "At a termination, too much vanishes. The last step still pays, and its state "
                "still had a value: only the next value is 0.",
                lambda r, v, nv, x, g: td_errors(r, v, nv, x, g) * ~x,
                lambda r, v, nv, x, g: td_errors(r * ~x, v, nv, x, g),
                lambda r, v, nv, x, g: td_errors(r, v * ~x, nv, x, g),
            ),
        ],
    ),
    "gae": Exercise(
        gae,
        _gae_cases,
        [
            Mistake(
                "time_limit_is_terminal",
                "A time limit is treated as the end of the world. After a truncation "
                "the final observation still has a value.",
                lambda r, v, nv, x, cut, g, lam: gae(r, v, nv, x | cut, cut, g, lam),
            ),
            Mistake(
                "time_limit_does_not_cut",
                "The sum runs on past a time limit, into a different episode.",
                lambda r, v, nv, x, cut, g, lam: gae(r, v, nv, x, cut & False, g, lam),
            ),
            Mistake(
                "termination_does_not_cut",
                "The sum runs on past a termination, into a different episode.",
                lambda r, v, nv, x, cut, g, lam: reward_to_go(
                    td_errors(r, v, nv, x, g), cut, g * lam
                ),
            ),
            Mistake(
                "runs_into_next_episode",
                "The sum runs on into the next episode. Either flag must cut it.",
                lambda r, v, nv, x, cut, g, lam: reward_to_go(
                    td_errors(r, v, nv, x, g), x & False, g * lam
                ),
            ),
            Mistake(
                "flag_off_by_one",
                "The sum is cut one step early. The flags at t separate step t from step t + 1.",
                lambda r, v, nv, x, cut, g, lam: reward_to_go(
                    td_errors(r, v, nv, x, g), (x | cut).roll(-1, 0), g * lam
                ),
            ),
            Mistake(
                "bootstraps_after_termination",
                "The next value is used even after a termination, when nothing more can be earned.",
                lambda r, v, nv, x, cut, g, lam: gae(r, v, nv, x & False, x | cut, g, lam),
            ),
            Mistake(
                "own_error_masked",
                "An episode's last step loses its own TD error. The mask should cut off only "
                "what comes after it.",
                lambda r, v, nv, x, cut, g, lam: reward_to_go(
                    td_errors(r, v, nv, x, g) * ~(x | cut), x | cut, g * lam
                ),
            ),
            Mistake(
                "flags_misbracketed",
                "The sum does not stop at every flag, but either is enough. Check your brackets: "
                "neither ~a | ~b nor ~a | b is ~(a | b).",
                lambda r, v, nv, x, cut, g, lam: reward_to_go(
                    td_errors(r, v, nv, x, g), x & cut, g * lam
                ),
                lambda r, v, nv, x, cut, g, lam: reward_to_go(
                    td_errors(r, v, nv, x, g), x & ~cut, g * lam
                ),
            ),
            Mistake(
                "flags_subtracted",
                "Where both flags are set, 1 - terminated - truncated is -1, not 0. Combine "
                "them with a logical or.",
                lambda r, v, nv, x, cut, g, lam: _sum_with_mask(
                    td_errors(r, v, nv, x, g), 1 - x.float() - cut.float(), g * lam, 0 * nv[-1]
                ),
            ),
            Mistake(
                "bootstraps_twice",
                "The sum starts from the last next value, which the last TD error already "
                "contains. After the last row there is nothing to add.",
                lambda r, v, nv, x, cut, g, lam: _sum_with_mask(
                    td_errors(r, v, nv, x, g), ~(x | cut), g * lam, nv[-1]
                ),
            ),
            Mistake(
                "only_the_next_error",
                "Each step adds only the next TD error. It should add the next advantage, which "
                "holds all the later ones.",
                lambda r, v, nv, x, cut, g, lam: _two_terms(
                    td_errors(r, v, nv, x, g), x | cut, g * lam
                ),
            ),
            Mistake(
                "truncated_wins",
                "When both flags are set, the episode really ended: terminated wins.",
                lambda r, v, nv, x, cut, g, lam: gae(r, v, nv, x & ~cut, cut, g, lam),
            ),
            Mistake(
                "no_bootstrap_at_rollout_end",
                "The last step ignores its next value. The rollout stops there, "
                "but the episode does not.",
                lambda r, v, nv, x, cut, g, lam: gae(r, v, _without_last(nv), x, cut, g, lam),
            ),
            Mistake(
                "next_episodes_value",
                "The next value is read from values[t + 1]. After a time limit that belongs to "
                "another episode, which is why next_values is passed separately.",
                lambda r, v, nv, x, cut, g, lam: gae(
                    r, v, torch.cat([v[1:], nv[-1:]]), x, cut, g, lam
                ),
            ),
            Mistake(
                "decays_by_lambda_alone",
                "Later TD errors fade by lambda alone. They lie in the future, "
                "so they are discounted as well.",
                lambda r, v, nv, x, cut, g, lam: gae(r, v, nv, x, cut, g, lam / g),
            ),
            Mistake(
                "returns_not_advantages",
                "The values are added back in. That gives the critic's targets, not advantages.",
                lambda r, v, nv, x, cut, g, lam: gae(r, v, nv, x, cut, g, lam) + v,
            ),
        ],
    ),
    "critic_loss": Exercise(
        critic_loss,
        _critic_cases,
        gradients=["predictions", "old_values", "advantages"],
        mistakes=[
            Mistake(
                "broadcast",
                "[B, 1] minus [B] broadcasts to [B, B]: every prediction meets every target.",
                lambda p, old, adv: _half_mse(p, (adv + old).detach()),
            ),
            Mistake(
                "target_carries_gradient",
                "The value is right, but gradient flows into the target, which could then "
                "move towards the prediction. A target must be a constant.",
                lambda p, old, adv: _half_mse(p[:, 0], adv + old),
            ),
            Mistake(
                "advantage_as_target",
                "The target is the advantage alone. An advantage is a correction: to what?",
                lambda p, old, adv: critic_loss(p, 0 * old, adv),
            ),
        ],
    ),
    "normalize_advantages": Exercise(
        normalize_advantages,
        _normalize_cases,
        [
            Mistake(
                "sample_deviation",
                "By default torch's std divides by B - 1, which is NaN for a batch of one. "
                "Divide by B: see its `correction` argument.",
                lambda adv: (adv - adv.mean()) / (adv.std() + 1e-8),
            ),
            Mistake(
                "divides_by_zero",
                "When all advantages are equal their deviation is 0, and you divide by it.",
                lambda adv: (adv - adv.mean()) / adv.std(correction=0),
            ),
            Mistake(
                "variance_not_deviation",
                "You divide by the variance, not by the standard deviation.",
                lambda adv: (adv - adv.mean()) / (adv.var(correction=0) + 1e-8),
            ),
            Mistake(
                "epsilon_under_the_root",
                "The 1e-8 is under the square root, where it acts like 1e-4 and shrinks small "
                "advantages. Add it to the deviation.",
                lambda adv: (adv - adv.mean()) / (adv.var(correction=0) + 1e-8).sqrt(),
            ),
            Mistake(
                "not_centred",
                "The scale is right, but the mean is not 0.",
                lambda adv: adv / (adv.std(correction=0) + 1e-8),
            ),
        ],
        cautions=[Caution(EQUAL_NUMBERS, lambda: ({"advantages": row} for row in equal_rows()))],
    ),
}
