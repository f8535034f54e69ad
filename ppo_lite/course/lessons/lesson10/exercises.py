"""Lesson 10: trust regions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Categorical, Normal, kl_divergence

from ...checker.exercise import RESULT, Answer, Case, Exercise, Extreme, Facts, Mistake
from ...checker.inputs import floats, numbers
from ...checker.matching import agree, describe

Product = Callable[[Tensor], Tensor]
"""Multiplies a vector `[n]` by a matrix `[n, n]`."""
Measure = Callable[[Tensor], tuple[float, float]]
"""The gain and the KL of a step `[n]`."""


def flat_grad(output: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """A scalar, and tensors with n entries in all -> `[n]`."""
    return _flat(torch.autograd.grad(output, parameters, create_graph=True))


def fisher_vector_product(kl: Tensor, parameters: Sequence[Tensor], vector: Tensor) -> Tensor:
    """A scalar, tensors with n entries in all, and `[n]` -> `[n]`."""
    return flat_grad(flat_grad(kl, parameters) @ vector, parameters)


def step_to_boundary(direction: Tensor, product: Product, delta: float) -> Tensor:
    """`[n]` -> `[n]`."""
    return direction * (2 * delta / (direction @ product(direction))).sqrt()


def conjugate_gradient(product: Product, g: Tensor, iterations: int) -> Tensor:
    """`[n]` -> `[n]`."""
    return _solve(product, g, iterations)


def line_search(measure: Measure, step: Tensor, delta: float) -> Tensor:
    """`[n]` -> `[n]`."""
    return _search(measure, step, delta)


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def _solve(product: Product, g: Tensor, iterations: int, slip: str = "") -> Tensor:
    x, error, direction = torch.zeros_like(g), g, g
    for done in range(iterations):
        before = error @ error
        unchecked = slip == "never_stops" or (slip == "tests_after" and done == 0)
        if (before.sqrt() if slip == "unsquared" else before) < 1e-10 and not unchecked:
            break
        bent = product(direction)
        length = before / (direction @ bent)
        x = x + length * (error if slip == "along_residual" else direction)
        error = error - length * (-bent if slip == "residual_sign" else bent)
        if slip == "one_tensor" and done == 0:
            direction = error
        factor = error @ error / before
        wrong: dict[str, Tensor | int] = {
            "steepest": 0,
            "overwritten": 1,
            "upside_down": 1 / factor,
        }
        direction = error + wrong.get(slip, factor) * direction
    return x


def _search(measure: Measure, step: Tensor, delta: float, slip: str = "") -> Tensor:
    first = int(slip == "shrinks_first")
    for tries in range(first, first + {"nine": 9, "eleven": 11}.get(slip, 10)):
        candidate = step * (0.5 if slip == "halves" else 0.8) ** tries
        gain, kl = measure(step if slip == "measures_first" else candidate)
        wrong = {
            "gain_ignored": kl < delta,
            "kl_ignored": gain > 0,
            "either": gain > 0 or kl < delta,
            "accepts_nan": not (gain <= 0 or kl > delta),
        }
        if wrong.get(slip, gain > 0 and kl < delta):
            return step if slip == "unshrunk" else candidate
    return {"keeps_last": candidate, "keeps_first": step}.get(slip, torch.zeros_like(step))


@dataclass(frozen=True, repr=False)
class _Matrix:
    """A `Product` that shows its matrix `[n, n]` in a failed check."""

    entries: Tensor

    def __call__(self, vector: Tensor) -> Tensor:
        return self.entries.to(vector.dtype) @ vector

    def __repr__(self) -> str:
        if len(self.entries) > 3:
            return f"multiplication by a {len(self.entries)} by {len(self.entries)} matrix"
        return f"multiplication by {describe(self.entries)}"


@dataclass(frozen=True, repr=False)
class _Landscape:
    """A `Measure` that shows its formulas in a failed check."""

    bend: float
    curvature: float
    nan_beyond: float = math.inf

    def __call__(self, step: Tensor) -> tuple[float, float]:
        x = float(step[0])
        if x > self.nan_beyond:
            return math.nan, math.nan
        return x - self.bend * x**2, self.curvature * x**2

    def __repr__(self) -> str:
        text = f"gain x - {self.bend:g} x^2 and KL {self.curvature:g} x^2, for the first entry x"
        if math.isfinite(self.nan_beyond):
            text += f", but both NaN if x > {self.nan_beyond:g}"
        return text


def _positive_definite(size: int) -> _Matrix:
    """Well conditioned, so that the order of an answer's operations does not show."""
    rotation = torch.linalg.qr(torch.randn(size, size)).Q
    return _Matrix(rotation * torch.linspace(0.5, 4, size) @ rotation.T)


def _leaves(case: Case) -> list[Tensor]:
    return [tensor.requires_grad_() for tensor in case["parameters"]]


def _gradient_cases() -> Iterator[Case]:
    for parameters in (
        (floats([1, 2]), floats([-3])),
        (floats([[1, 2, 3], [4, 5, 6]]),),
        (numbers(3, 2), numbers(3), floats(0.5), numbers(2, 1, 4)),
    ):
        yield {"output": "the sum of the fourth powers of all entries", "parameters": parameters}


def _observe_gradient(answer: Answer, case: Case) -> Facts:
    parameters = _leaves(case)
    output = (_flat(parameters) ** 4).sum()
    result = answer(output, parameters)
    differentiable = getattr(result, "requires_grad", False)
    left_alone = all(p.grad is None for p in parameters)
    facts = {
        RESULT: result,
        "whether the result can be differentiated": differentiable,
        "whether .grad is left alone": left_alone,
    }
    # Stop at the first flaw, so that every way of writing a mistake shows the same facts.
    if differentiable and left_alone:
        second = _flat(
            torch.autograd.grad(result.sum(), parameters, retain_graph=True, materialize_grads=True)
        )
        facts["the gradient of the result's sum"] = second
        if second.any():
            repeats = _repeats(answer, (output, parameters), result)
            facts["whether a second call with the same output gives the same"] = repeats
    return facts


def _repeats(answer: Answer, arguments: Sequence[object], result: object) -> bool:
    try:
        return agree(answer(*arguments), result)
    except RuntimeError:  # the first call freed the graph
        return False


def _by_backward(output: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    output.backward(create_graph=True)
    return _flat([p.grad for p in parameters if p.grad is not None])


SOFTMAX = "that of a softmax policy, whose logits are the parameters"
GAUSSIAN = "that of a Gaussian policy, whose mean and log deviation are the parameters"
NETWORK = "the mean over four states for a tanh network, whose weights are the parameters"


def _fisher_cases() -> Iterator[Case]:
    for kl, parameters in (
        (SOFTMAX, (floats([0, 0]),)),
        (GAUSSIAN, (floats([1]), floats([-0.5]))),
        (NETWORK, (numbers(2, 3, scale=0.5), numbers(3, 4, scale=0.5))),
    ):
        yield {"kl": kl, "parameters": parameters, "vector": numbers(len(_flat(parameters)))}


def _kl(kind: str, parameters: Sequence[Tensor]) -> Tensor:
    """The KL from the policy with these parameters, held constant, to itself."""

    def policy(first: Tensor, *rest: Tensor) -> Categorical | Normal:
        if kind == GAUSSIAN:
            return Normal(first, rest[0].exp())
        if kind == NETWORK:
            states = floats([[1, 0], [0, 1], [-1, 2], [0.5, 0.5]])
            return Categorical(logits=(states @ first).tanh() @ rest[0])
        return Categorical(logits=first)

    return kl_divergence(policy(*(p.detach() for p in parameters)), policy(*parameters)).mean()


def _observe_fisher(answer: Answer, case: Case) -> Facts:
    parameters = _leaves(case)
    arguments = _kl(case["kl"], parameters), parameters, case["vector"]
    result = answer(*arguments)
    repeats = _repeats(answer, arguments, result)
    return {RESULT: result, "whether a second call with the same kl gives the same": repeats}


def _boundary_cases() -> Iterator[Case]:
    yield {"direction": floats([1, 1]), "product": _Matrix(floats([[1, 0], [0, 3]])), "delta": 0.5}
    for size, scale, delta in ((1, 5, 0.02), (3, 0.3, 0.01), (7, 30, 0.1)):
        direction = scale * (numbers(size) + 0.05)
        yield {"direction": direction, "product": _positive_definite(size), "delta": delta}


def _solver_cases() -> Iterator[Case]:
    small = _Matrix(floats([[1, 0], [0, 3]]))
    for iterations in (1, 2):
        yield {"product": small, "g": floats([1, 1]), "iterations": iterations}
    for size, iterations, scale in ((3, 3, 1), (7, 3, 1), (6, 4, 0.02), (5, 10, 1)):
        g = scale * numbers(size)
        yield {"product": _positive_definite(size), "g": g, "iterations": iterations}
    # Solved exactly by the first iteration, so that a second would divide 0 by 0.
    singular = _Matrix(floats([[1, -1], [-1, 1]]))
    yield Extreme(product=singular, g=floats([2, -2]), iterations=3)
    yield Extreme(product=small, g=floats([0, 0]), iterations=2)
    # The first iteration leaves a residual just small enough to stop, which a second would blow up.
    nearly_singular = _Matrix(floats([[1, 0], [0, 0.001]]))
    yield Extreme(product=nearly_singular, g=floats([1, 4e-6]), iterations=2)


def _search_cases() -> Iterator[Case]:
    # Never on a boundary. The last three pass at the tenth try, at the eleventh, and never.
    for bend, curvature, delta, step in (
        (0, 0.005, 0.01, [1, 2]),
        (0, 0.012, 0.01, [1, 2]),
        (2, 0.005, 0.01, [1, 2]),
        (0.4, 0.1, 0.05, [3, -1, 0.5]),
        (0, 0.5, 0.01, [1, 2]),
        (0, 0.7, 0.01, [1, 2]),
        (0, 0.005, 0.01, [-1]),
    ):
        yield {"measure": _Landscape(bend, curvature), "step": floats(step), "delta": delta}
    yield Extreme(measure=_Landscape(0, 0.005, nan_beyond=0.7), step=floats([1, 2]), delta=0.01)


def _slip(function: Answer, slip: str) -> Answer:
    return lambda *arguments: function(*arguments, slip)


EXERCISES = {
    "flat_grad": Exercise(
        flat_grad,
        _gradient_cases,
        observe=_observe_gradient,
        mistakes=[
            Mistake(
                "no_graph",
                "The numbers are right, but they are constants, so no second derivative can be "
                "taken. Ask autograd to record how it computed them.",
                lambda output, parameters: flat_grad(output, parameters).detach(),
            ),
            Mistake(
                "graph_not_recorded",
                "The result asks for a gradient, but nothing links it to the parameters. "
                "requires_grad_() cannot add that link afterwards: autograd must record it.",
                lambda output, parameters: flat_grad(output, parameters).detach().requires_grad_(),
            ),
            Mistake(
                "graph_freed",
                "The first call is right, but it frees the graph of output, which we need again. "
                "Leave retain_graph out: create_graph then keeps the graph.",
                lambda output, parameters: _flat(
                    torch.autograd.grad(output, parameters, create_graph=True, retain_graph=False)
                ),
            ),
            Mistake(
                "uses_backward",
                "backward() adds to each parameter's .grad, so a second call would return the "
                "sum of two gradients. torch.autograd.grad returns them and stores nothing.",
                _by_backward,
            ),
        ],
    ),
    "fisher_vector_product": Exercise(
        fisher_vector_product,
        _fisher_cases,
        observe=_observe_fisher,
        mistakes=[
            Mistake(
                "differentiated_once",
                "This is 0, as the KL's gradient is at the old policy. Differentiate twice.",
                lambda kl, parameters, vector: flat_grad(kl, parameters) * vector,
            ),
            Mistake(
                "vector_applied_last",
                "The vector comes in too late. Take its dot product with the first gradient, "
                "and differentiate that.",
                lambda kl, parameters, vector: (
                    vector * fisher_vector_product(kl, parameters, torch.ones_like(vector))
                ),
            ),
            Mistake(
                "graph_freed",
                "The first call is right, but it frees the graph of kl, and the solver needs "
                "many products. Your flat_grad keeps the graph.",
                lambda kl, parameters, vector: _flat(
                    torch.autograd.grad(flat_grad(kl, parameters) @ vector, parameters)
                ),
            ),
        ],
    ),
    "step_to_boundary": Exercise(
        step_to_boundary,
        _boundary_cases,
        [
            Mistake(
                "half_forgotten",
                "This step has half the KL that is allowed. The model of the KL has a factor 1/2.",
                lambda direction, product, delta: step_to_boundary(direction, product, delta / 2),
            ),
            Mistake(
                "no_square_root",
                "The KL grows with the square of the step's length, so the factor needs a root.",
                lambda u, product, delta: u * 2 * delta / (u @ product(u)),
            ),
            Mistake(
                "length_in_weights",
                "This measures the step by the change in the weights. F plays no part.",
                lambda direction, product, delta: step_to_boundary(direction, torch.clone, delta),
            ),
        ],
    ),
    "conjugate_gradient": Exercise(
        conjugate_gradient,
        _solver_cases,
        [
            Mistake(
                "steepest_ascent",
                "Each direction is just the residual, so later moves undo earlier ones. "
                "Add the multiple of the previous direction.",
                _slip(_solve, "steepest"),
            ),
            Mistake(
                "residual_overwritten",
                "The previous direction is added with a factor of 1. Is the old residual "
                "overwritten before you divide by its squared length?",
                _slip(_solve, "overwritten"),
            ),
            Mistake(
                "factor_upside_down",
                "In the factor for the previous direction, the new residual goes on top.",
                _slip(_solve, "upside_down"),
            ),
            Mistake(
                "moves_along_residual",
                "u moves along the residual e. It should move along the direction p.",
                _slip(_solve, "along_residual"),
            ),
            Mistake(
                "residual_grows",
                "The residual is g - F u, so when u gains alpha p, it loses alpha F p. Subtract.",
                _slip(_solve, "residual_sign"),
            ),
            Mistake(
                "never_stops",
                "Once the residual is 0, another iteration divides 0 by 0. Stop before that.",
                _slip(_solve, "never_stops"),
            ),
            Mistake(
                "length_not_squared",
                "This stops too late, and would go on to magnify rounding errors. Compare the "
                "residual's squared length with 1e-10, and not its length.",
                _slip(_solve, "unsquared"),
            ),
            Mistake(
                "residual_is_direction",
                "e and p start as one tensor, so changing e in place changes p too. "
                "Write e = e - ..., or give each its own copy.",
                _slip(_solve, "one_tensor"),
            ),
            Mistake(
                "tested_too_late",
                "If g is 0, the very first iteration divides 0 by 0. Test the residual before "
                "each iteration, and not after it.",
                _slip(_solve, "tests_after"),
            ),
            Mistake(
                "one_iteration_short",
                "This makes one iteration too few.",
                lambda product, g, iterations: _solve(product, g, iterations - 1),
            ),
        ],
    ),
    "line_search": Exercise(
        line_search,
        _search_cases,
        [
            Mistake(
                "gain_ignored",
                "This accepts a step that lowers the surrogate. Both tests must pass.",
                _slip(_search, "gain_ignored"),
            ),
            Mistake(
                "kl_ignored",
                "This accepts a step whose KL is over the limit. Both tests must pass.",
                _slip(_search, "kl_ignored"),
            ),
            Mistake(
                "full_step_skipped",
                "The step is shrunk before it has been tried. Try it at full length first.",
                _slip(_search, "shrinks_first"),
            ),
            Mistake(
                "failed_step_returned",
                "When all ten tries fail, this still takes a step. Return a step of zeros.",
                _slip(_search, "keeps_last"),
                _slip(_search, "keeps_first"),
            ),
            Mistake(
                "halved",
                "Each try is half the one before. The task asks for 0.8 times.",
                _slip(_search, "halves"),
            ),
            Mistake(
                "tries_miscounted",
                "The count of tries is off by one. Make ten: the full step, and nine shorter ones.",
                _slip(_search, "nine"),
                _slip(_search, "eleven"),
            ),
            Mistake(
                "either_test",
                "This accepts a step that passes just one of the two tests. Both must pass.",
                _slip(_search, "either"),
            ),
            Mistake(
                "unshrunk_step_returned",
                "A shorter try passes, but the full step is returned. Return the one you measured.",
                _slip(_search, "unshrunk"),
            ),
            Mistake(
                "full_step_measured",
                "If the full step fails, no shorter one is ever taken. Is each try measured?",
                _slip(_search, "measures_first"),
            ),
            Mistake(
                "nan_accepted",
                "This accepts a try that measures NaN, for which both < and > are false. "
                "Ask whether a try passes, and not whether it fails.",
                _slip(_search, "accepts_nan"),
            ),
        ],
    ),
}
