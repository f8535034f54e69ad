"""Lesson 17's challenge: log-probabilities and their gradients, without the table of all logits."""

from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.autograd.graph import get_gradient_edge, saved_tensors_hooks
from torch.overrides import TorchFunctionMode

from ...checker.exercise import Answer, Failure, Judge, Unusable
from ...checker.matching import describe

TOKENS, WIDTH, WORDS, ALLOWED = 1001, 16, 4096, 0.25


class _MemoryMeter(TorchFunctionMode):
    """Finds the most bytes that are held at one time, by the results of PyTorch's functions."""

    def __init__(self) -> None:
        super().__init__()
        self.alive: WeakSet[torch.UntypedStorage] = WeakSet()
        self.peak = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for each in result if isinstance(result, tuple | list) else (result,):
            if isinstance(each, Tensor) and not each.is_sparse:
                self.count(each)
        return result

    def count(self, tensor: Tensor) -> Tensor:
        self.alive.add(tensor.untyped_storage())
        self.peak = max(self.peak, sum(storage.nbytes() for storage in self.alive))
        return tensor.detach()


def _plain(hidden: Tensor, weight: Tensor, tokens: Tensor) -> Tensor:
    return (hidden @ weight.T).log_softmax(1).gather(1, tokens[:, None])[:, 0]


def _run(answer: Answer, *inputs: Tensor, upstream: Tensor) -> tuple[dict[str, Tensor], float]:
    """The result and its gradients, and the peak memory as a share of one table of logits."""
    hidden, weight, tokens = (x.clone().requires_grad_(x.is_floating_point()) for x in inputs)
    # The hook also counts what a function such as cross_entropy keeps for backward, out of sight.
    with _MemoryMeter() as meter, saved_tensors_hooks(meter.count, lambda saved: saved):
        result = answer(hidden, weight, tokens)
        if not isinstance(result, Tensor) or result.shape != (TOKENS,):
            shown = list(result.shape) if isinstance(result, Tensor) else describe(result)
            raise Unusable(f"It must return a tensor of shape [{TOKENS}]. It returned {shown}.")
        if result.requires_grad:
            # Given a tensor, and not its edge in the graph, backward would pause the meter.
            torch.autograd.backward([get_gradient_edge(result)], [upstream.to(result.dtype)])
    found = {"result": result.detach().float()}
    for name, leaf in (("hidden", hidden), ("weight", weight)):
        found[f"gradient for {name}"] = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
    return found, meter.peak / (4 * TOKENS * WORDS)


def _judge(answer: Answer) -> Failure | str:
    inputs = torch.randn(TOKENS, WIDTH), torch.randn(WORDS, WIDTH), torch.randint(WORDS, (TOKENS,))
    upstream = torch.randn(TOKENS)
    expected, usual = _run(_plain, *inputs, upstream=upstream)
    found, share = _run(answer, *inputs, upstream=upstream)
    for name, wanted in expected.items():
        if not torch.allclose(found[name], wanted, rtol=1e-4, atol=1e-3):
            details = f"The largest difference is {(found[name] - wanted).abs().max():.3g}."
            mistake = "wrong_value" if name == "result" else "wrong_gradient"
            return Failure(mistake, f"Its {name} differs from the plain formula's.", details)
    held = f"it held {share:.0%} of one table of logits. The plain formula holds {usual:.0%}."
    if share >= ALLOWED:
        advice = f"The numbers are right, but it must stay below {ALLOWED:.0%} of a table."
        return Failure("too_much_memory", advice, f"At its peak, {held}")
    return f"The numbers are right, and at its peak {held}"


JUDGES: dict[str, Judge] = {"lean_log_probs": _judge}
