"""Lesson 08: continuous actions, and the details that matter."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence

from .... import clipped_value_loss
from ...checker.exercise import Case, Exercise, Mistake
from ...checker.inputs import floats, numbers

SHAPES = ((2, 1), (1, 2), (3, 2), (5, 7))


def gaussian_log_prob(mean: Tensor, log_std: Tensor, actions: Tensor) -> Tensor:
    """`[B, n]` three times -> `[B]`."""
    return Normal(mean, log_std.exp()).log_prob(actions).sum(-1)


def gaussian_kl(old_mean: Tensor, old_log_std: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """`[B, n]` four times -> `[B]`."""
    return kl_divergence(Normal(old_mean, old_log_std.exp()), Normal(mean, log_std.exp())).sum(-1)


def merge_moments(
    count: int, mean: Tensor, var: Tensor, batch: Tensor
) -> tuple[int, Tensor, Tensor]:
    """`[D]`, `[D]`, `[B, D]` -> the new count, mean `[D]` and variance `[D]`."""
    share, shift = len(batch) / (count + len(batch)), batch.mean(0) - mean
    within = torch.lerp(var, batch.var(0, correction=0), share)
    return count + len(batch), mean + share * shift, within + share * (1 - share) * shift**2


def normc(weight: Tensor, gain: float) -> Tensor:
    """`[outputs, inputs]` -> the same shape."""
    return gain * weight / weight.norm(dim=1, keepdim=True)


def _log_prob_cases() -> Iterator[Case]:
    yield {"mean": floats([[1]]), "log_std": floats([[0.5]]), "actions": floats([[3]])}
    for shape in SHAPES:
        yield {
            "mean": numbers(*shape),
            "log_std": numbers(*shape, scale=0.6),
            "actions": numbers(*shape),
        }
    yield {"mean": floats([[0]]), "log_std": floats([[-2]]), "actions": floats([[4]])}


def _kl_cases() -> Iterator[Case]:
    names = ("old_mean", "old_log_std", "mean", "log_std")
    yield {name: floats([[value]]) for name, value in zip(names, (1, -0.5, 3, 1))}
    for shape in SHAPES:
        yield {name: numbers(*shape, scale=0.7) for name in names}


def _moment_cases() -> Iterator[Case]:
    yield {"count": 2, "mean": floats([0]), "var": floats([1]), "batch": floats([[3], [5]])}
    for count, size, features in ((0, 3, 2), (5, 1, 3), (40, 7, 4)):
        yield {
            "count": count,
            "mean": numbers(features),
            "var": numbers(features).abs() + 0.5,
            "batch": numbers(size, features) + 2,
        }


def _normc_cases() -> Iterator[Case]:
    yield {"weight": floats([[3, 4], [0, 2]]), "gain": 1.0}
    for shape, gain in (((1, 3), 0.01), ((2, 5), 0.5), ((6, 3), 2.0)):
        yield {"weight": numbers(*shape), "gain": gain}


def _value_cases() -> Iterator[Case]:
    yield {
        "values": floats([4, 3, 2]),
        "old_values": floats([3, 3, 3]),
        "returns": floats([5, 4, 4]),
        "epsilon": 0.2,
    }
    # Inside and outside the range on both sides, against targets on all sides; never on a corner.
    moves, targets = torch.cartesian_prod(
        floats([-2, -0.31, -0.05, 0.07, 0.33, 1.5]), floats([-3, -0.7, 0.1, 0.6, 4])
    ).T
    for epsilon in (0.1, 0.3, 1.0):
        old = numbers(len(moves))
        yield {
            "values": old + moves,
            "old_values": old,
            "returns": old + targets,
            "epsilon": epsilon,
        }


def _log_prob_from(z: Tensor, log_std: Tensor) -> Tensor:
    return (-(z**2) / 2 - log_std - math.log(2 * math.pi) / 2).sum(-1)


def _kl_from(log_term: Tensor, shift: Tensor, old_log_std: Tensor, divisor: Tensor) -> Tensor:
    return (log_term + ((2 * old_log_std).exp() + shift**2) / divisor - 0.5).sum(-1)


def _merge_with(
    count: int, mean: Tensor, var: Tensor, batch: Tensor, *, late: bool = False, pool: bool = False
) -> tuple[int, Tensor, Tensor]:
    """`late` measures the shift from the new mean. `pool` averages over the components too."""
    share, centre = len(batch) / (count + len(batch)), batch.mean() if pool else batch.mean(0)
    merged = mean + share * (centre - mean)
    between = share * (1 - share) * (centre - (merged if late else mean)) ** 2
    return count + len(batch), merged, torch.lerp(var, batch.var(0, correction=0), share) + between


def _held(values: Tensor, old: Tensor, epsilon: float) -> Tensor:
    return old + (values - old).clamp(-epsilon, epsilon)


def _half_mean_square(*errors: Tensor, pick: str = "amax") -> Tensor:
    return getattr(torch.stack(errors).square(), pick)(0).mean() / 2


EXERCISES = {
    "gaussian_log_prob": Exercise(
        gaussian_log_prob,
        _log_prob_cases,
        gradients=["mean", "log_std"],
        mistakes=[
            Mistake(
                "not_summed",
                "This is one number per component. An action is all of its components together, "
                "and has one ratio: add their log-densities up.",
                lambda mean, log_std, a: Normal(mean, log_std.exp()).log_prob(a),
            ),
            Mistake(
                "mean_over_components",
                "The components are averaged. Independent densities multiply, so their logs add.",
                lambda mean, log_std, a: gaussian_log_prob(mean, log_std, a) / a.shape[1],
            ),
            Mistake(
                "constant_once",
                "The constant is subtracted once. Each of the n components has its own.",
                lambda mean, log_std, a: (
                    gaussian_log_prob(mean, log_std, a)
                    + (a.shape[1] - 1) * math.log(2 * math.pi) / 2
                ),
            ),
            Mistake(
                "deviation_for_variance",
                "The squared distance is divided by the deviation. Divide first, and then square.",
                lambda mean, log_std, a: _log_prob_from((a - mean) / (log_std / 2).exp(), log_std),
            ),
            Mistake(
                "log_deviation_in_z",
                "z divides by log_std. It needs the deviation itself.",
                lambda mean, log_std, a: _log_prob_from((a - mean) / log_std, log_std),
            ),
            Mistake(
                "width_term_missing",
                "A wider bell must also be lower. The term that says so is missing.",
                lambda mean, log_std, a: gaussian_log_prob(mean, log_std, a) + log_std.sum(-1),
            ),
            Mistake(
                "constant_missing",
                "The constant is missing. It cancels in a ratio only if both sides leave it out.",
                lambda mean, log_std, a: (
                    gaussian_log_prob(mean, log_std, a) + a.shape[1] * math.log(2 * math.pi) / 2
                ),
            ),
        ],
    ),
    "gaussian_kl": Exercise(
        gaussian_kl,
        _kl_cases,
        gradients=["mean", "log_std"],
        mistakes=[
            Mistake(
                "direction_reversed",
                "This is KL(new || old). The average should be under the old policy.",
                lambda m0, s0, m, s: gaussian_kl(m, s, m0, s0),
            ),
            Mistake(
                "mean_over_components",
                "The components are averaged. Their KLs add.",
                lambda m0, s0, m, s: gaussian_kl(m0, s0, m, s) / m.shape[1],
            ),
            Mistake(
                "constant_missing",
                "This is not 0 for equal policies. The constant term is missing.",
                lambda m0, s0, m, s: gaussian_kl(m0, s0, m, s) + m.shape[1] / 2,
            ),
            Mistake(
                "constant_once",
                "The half is subtracted once. Each of the n components has its own.",
                lambda m0, s0, m, s: gaussian_kl(m0, s0, m, s) + (m.shape[1] - 1) / 2,
            ),
            Mistake(
                "deviation_for_variance",
                "The fraction has deviations where it needs variances. Square them.",
                lambda m0, s0, m, s: gaussian_kl(m0, s0 / 2, m, s / 2) + (s - s0).sum(-1) / 2,
            ),
            Mistake(
                "logs_divided",
                "The two log deviations are divided. The log of a ratio is a difference of logs.",
                lambda m0, s0, m, s: _kl_from(s / s0, m - m0, s0, 2 * (2 * s).exp()),
            ),
            Mistake(
                "multiplied_by_variance",
                "`x / 2 * var` multiplies by the variance. Put brackets around the denominator.",
                lambda m0, s0, m, s: _kl_from(s - s0, m - m0, s0, 2 / (2 * s).exp()),
            ),
            Mistake(
                "log_term_reversed",
                "The two log deviations are subtracted the wrong way round.",
                lambda m0, s0, m, s: gaussian_kl(m0, s0, m, s) + 2 * (s0 - s).sum(-1),
            ),
        ],
    ),
    "merge_moments": Exercise(
        merge_moments,
        _moment_cases,
        [
            Mistake(
                "spread_between_missing",
                "The variance is only the average of the two groups' own. "
                "The distance between their means adds spread too.",
                lambda n, mean, var, batch: (
                    *merge_moments(n, mean, var, batch)[:2],
                    merge_moments(n, batch.mean(0), var, batch)[2],
                ),
            ),
            Mistake(
                "sample_variance",
                "By default torch's var divides by one less than the number of samples.",
                lambda n, mean, var, batch: (
                    *merge_moments(n, mean, var, batch)[:2],
                    merge_moments(n, mean, var, batch)[2] + batch.var(0) / (n + len(batch)),
                ),
            ),
            Mistake(
                "shift_from_new_mean",
                "The variance uses the batch's distance from the new mean. Δ is from the old one.",
                partial(_merge_with, late=True),
            ),
            Mistake(
                "components_pooled",
                "The batch's mean is taken over all its entries. Each component has its own.",
                partial(_merge_with, pool=True),
            ),
            Mistake(
                "equal_weights",
                "The old data and the batch count equally. Weight each by its number of samples.",
                lambda n, mean, var, batch: (
                    n + len(batch),
                    *merge_moments(len(batch), mean, var, batch)[1:],
                ),
            ),
        ],
    ),
    "normc": Exercise(
        normc,
        _normc_cases,
        [
            Mistake(
                "wrong_axis",
                "The columns are normalised. In PyTorch's layout, a unit's weights are a row.",
                lambda weight, gain: normc(weight.T, gain).T,
            ),
            Mistake(
                "no_keepdim",
                "The rows' lengths are right, but broadcasting divides the columns by them.",
                lambda weight, gain: gain * weight / weight.norm(dim=1),
            ),
            Mistake(
                "whole_matrix",
                "The matrix is normalised as a whole. Each unit gets its own length.",
                lambda weight, gain: gain * weight / weight.norm(),
            ),
        ],
    ),
    "clipped_value_loss": Exercise(
        clipped_value_loss,
        _value_cases,
        gradients=["values"],
        mistakes=[
            Mistake(
                "minimum",
                "This keeps the smaller error. For a loss, the pessimistic choice is the larger.",
                lambda v, old, r, eps: _half_mean_square(
                    v - r, _held(v, old, eps) - r, pick="amin"
                ),
            ),
            Mistake(
                "no_maximum",
                "Only the clipped error is used, so a value that moved the wrong way is stuck.",
                lambda v, old, r, eps: _half_mean_square(_held(v, old, eps) - r),
            ),
            Mistake(
                "value_clipped_not_change",
                "The value itself is clipped. It is its change from the old value that should be.",
                lambda v, old, r, eps: _half_mean_square(v - r, v.clamp(-eps, eps) - r),
            ),
            Mistake(
                "old_value_not_added",
                "The clipped change is taken for the prediction. Add it to the old value.",
                lambda v, old, r, eps: _half_mean_square(v - r, _held(v, old, eps) - old - r),
            ),
            Mistake(
                "maximum_of_means",
                "The two errors are averaged before they are compared. Compare sample by sample.",
                lambda v, old, r, eps: torch.maximum(
                    _half_mean_square(v - r), _half_mean_square(_held(v, old, eps) - r)
                ),
            ),
        ],
    ),
}
