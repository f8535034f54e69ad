"""Lesson 01: the policy gradient."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ...checker.exercise import Case, Exercise, Mistake
from ...checker.inputs import flags, floats, log_probs, logit_batches, numbers


def action_log_prob(logits: Tensor, actions: Tensor) -> Tensor:
    """`[B, A]`, `[B]` -> `[B]`."""
    return _pick(logits.log_softmax(-1), actions)


def softmax_score(logits: Tensor, actions: Tensor) -> Tensor:
    """`[B, A]`, `[B]` -> `[B, A]`."""
    return one_hot(actions, logits.shape[-1]) - logits.softmax(-1)


def reward_to_go(rewards: Tensor, done: Tensor, gamma: float) -> Tensor:
    """`[T, N]` twice -> `[T, N]`."""
    result = rewards.clone()
    for t in reversed(range(len(rewards) - 1)):
        result[t] += gamma * ~done[t] * result[t + 1]
    return result


def reinforce_loss(log_prob: Tensor, weights: Tensor) -> Tensor:
    """`[B]` twice -> scalar."""
    return -(log_prob * weights).mean()


def _pick(table: Tensor, actions: Tensor) -> Tensor:
    return table.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def _zero_row(table: Tensor, row: int) -> Tensor:
    return table.index_fill(0, torch.tensor(row), 0)


def _action_cases() -> Iterator[Case]:
    for logits in logit_batches():
        yield {"logits": logits, "actions": (torch.arange(len(logits)) + 1) % logits.shape[1]}
    yield {"logits": numbers(3, 5), "actions": torch.tensor([2, 0, 2])}  # the last is never taken


def _score_cases() -> Iterator[Case]:
    return (case for case in _action_cases() if case["logits"].abs().max() < 50)


def _reward_cases() -> Iterator[Case]:
    done = torch.tensor([[False], [True], [False]])
    yield {"rewards": floats([[1], [2], [4]]), "done": torch.zeros_like(done), "gamma": 0.5}
    yield {"rewards": floats([[1], [1], [1]]), "done": done, "gamma": 0.5}
    for steps, envs, gamma in ((1, 2, 0.9), (3, 2, 1.0), (4, 3, 0.0), (5, 7, 0.9), (40, 3, 0.99)):
        yield {"rewards": numbers(steps, envs), "done": flags(steps, envs), "gamma": gamma}


def _loss_cases() -> Iterator[Case]:
    yield {"log_prob": floats([-1, -2]), "weights": floats([3, 1])}
    for size in (1, 5, 18):
        yield {"log_prob": log_probs(size), "weights": numbers(size)}


EXERCISES = {
    "action_log_prob": Exercise(
        action_log_prob,
        _action_cases,
        gradients=["logits"],
        mistakes=[
            Mistake(
                "probability_not_log",
                "These are the probabilities of the actions, not their logarithms.",
                lambda logits, actions: _pick(logits.softmax(-1), actions),
            ),
            Mistake(
                "logits_not_normalised",
                "These are the raw logits. They become log-probabilities only once normalised.",
                _pick,
            ),
            Mistake(
                "probabilities_as_logits",
                "The softmax is applied twice: probabilities went in where logits were expected.",
                lambda logits, actions: action_log_prob(logits.softmax(-1), actions),
            ),
            Mistake(
                "every_action_for_every_row",
                "Each row gives the log-probabilities of all the rows' actions. "
                "Row i should give only that of action i.",
                lambda logits, actions: logits.log_softmax(-1)[:, actions],
            ),
            Mistake(
                "epsilon_in_log",
                "Adding a small number before the log makes very unlikely actions too likely. "
                "PyTorch can go from logits to log-probabilities without it.",
                lambda logits, actions: (_pick(logits.softmax(-1), actions) + 1e-8).log(),
            ),
        ],
    ),
    "softmax_score": Exercise(
        softmax_score,
        _score_cases,
        [
            Mistake(
                "normaliser_ignored",
                "Only the chosen logit has a gradient here. The other logits matter too, "
                "through the sum that normalises the softmax.",
                lambda logits, actions: one_hot(actions, logits.shape[-1]).float(),
            ),
            Mistake(
                "other_logits_ignored",
                "The chosen action's entry is right. But raising any other logit takes "
                "probability away from it, so those entries are not 0.",
                lambda logits, actions: (
                    softmax_score(logits, actions) * one_hot(actions, logits.shape[-1])
                ),
            ),
            Mistake(
                "logits_for_probabilities",
                "You subtract the logits. Differentiate the log of the sum once more: "
                "what comes out is not the logit itself.",
                lambda logits, actions: one_hot(actions, logits.shape[-1]) - logits,
            ),
            Mistake(
                "every_logit_chosen",
                "Every entry is treated as the chosen action's. The first term, z_a, depends on "
                "only one of the logits.",
                lambda logits, actions: 1 - logits.softmax(-1),
            ),
            Mistake(
                "log_probabilities_subtracted",
                "You subtract log-probabilities. The derivative of log(x) is 1 / x: no "
                "logarithm is left.",
                lambda logits, actions: one_hot(actions, logits.shape[-1]) - logits.log_softmax(-1),
            ),
            Mistake(
                "chosen_probability_subtracted",
                "The chosen action's probability is subtracted from every entry. The derivative "
                "of the sum by z_c keeps the term for c, whichever action was chosen.",
                lambda logits, actions: (
                    one_hot(actions, logits.shape[-1])
                    - action_log_prob(logits, actions).exp()[:, None]
                ),
            ),
            Mistake(
                "gradient_of_probability",
                "This is the gradient of the probability, not of its logarithm.",
                lambda logits, actions: (
                    softmax_score(logits, actions) * action_log_prob(logits, actions).exp()[:, None]
                ),
            ),
        ],
    ),
    "reward_to_go": Exercise(
        reward_to_go,
        _reward_cases,
        [
            Mistake(
                "runs_into_next_episode",
                "The sum runs on into the next episode. It must stop at a step that is done.",
                lambda rewards, done, gamma: reward_to_go(rewards, done & False, gamma),
            ),
            Mistake(
                "flag_off_by_one",
                "The sum stops one step early. done[t] says that step t was its episode's last: "
                "it separates t from t + 1.",
                lambda rewards, done, gamma: reward_to_go(rewards, done.roll(-1, 0), gamma),
            ),
            Mistake(
                "last_reward_dropped",
                "The reward of an episode's last step is lost. That step still pays; "
                "only what comes after it is cut off.",
                lambda rewards, done, gamma: reward_to_go(rewards * ~done, done, gamma),
            ),
            Mistake(
                "rows_reversed",
                "The numbers are right, but the rows are upside down. A loop that runs "
                "backwards appends the last step first.",
                lambda rewards, done, gamma: reward_to_go(rewards, done, gamma).flip(0),
            ),
            Mistake(
                "first_row_skipped",
                "Row 0 is never filled in. A range stops before its end: does your loop reach t "
                "= 0?",
                lambda rewards, done, gamma: _zero_row(reward_to_go(rewards, done, gamma), 0),
            ),
            Mistake(
                "last_row_skipped",
                "The last row's reward is lost. Nothing follows that step, but it still pays.",
                lambda rewards, done, gamma: reward_to_go(_zero_row(rewards, -1), done, gamma),
            ),
            Mistake(
                "sums_the_past",
                "This adds up the rewards before each step, not those after it. "
                "In which direction does your loop run?",
                lambda rewards, done, gamma: reward_to_go(
                    rewards.flip(0), done.flip(0), gamma
                ).flip(0),
            ),
        ],
    ),
    "reinforce_loss": Exercise(
        reinforce_loss,
        _loss_cases,
        gradients=["log_prob"],
        mistakes=[
            Mistake(
                "descends_the_return",
                "The sign is reversed. An optimiser goes downhill, "
                "so this would make well-rewarded actions less likely.",
                lambda log_prob, weights: -reinforce_loss(log_prob, weights),
            ),
            Mistake(
                "sum_not_mean",
                "This is a sum over the batch. Average, so that the batch size sets no scale.",
                lambda log_prob, weights: -(log_prob * weights).sum(),
            ),
            Mistake(
                "probability_not_log",
                "This weights the probabilities. The policy gradient needs their logarithms.",
                lambda log_prob, weights: reinforce_loss(log_prob.exp(), weights),
            ),
            Mistake(
                "averaged_before_multiplying",
                "Every action gets the average weight. Each should meet its own weight first.",
                lambda log_prob, weights: -log_prob.mean() * weights.mean(),
            ),
        ],
    ),
}
