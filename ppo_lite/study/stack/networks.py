"""The policies of S runs as one, on tensors `[S, M, ...]`."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils import parameters_to_vector

from ...actions import BoxActions, MultiActions
from ...normalization import Normalizer
from ...policy import Policy
from .generators import Generators

PARTS = ("actor", "critic")
REGISTER = 16  # floats in the widest vector register


class _Tanh(torch.autograd.Function):
    """tanh(x) = 2 sigmoid(2x) - 1, in place. On a CPU that takes less than half of tanh's time."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        x.mul_(2).sigmoid_().mul_(2).sub_(1)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(*grads, *ctx.saved_tensors)


class StackedPolicy:
    """`weights` holds a row for each run. The runs' own policies become views of their rows."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self.policies, first = policies, policies[0]
        self.shapes = {part: [w.shape for w in first.parameters_of(part)] for part in PARTS}
        self.weights = {
            part: torch.stack([parameters_to_vector(p.parameters_of(part)) for p in policies])
            .detach()
            .requires_grad_()
            for part in PARTS
        }
        for part in PARTS:
            for run, policy in enumerate(policies):
                for weight, stacked in zip(policy.parameters_of(part), self._pieces(part)):
                    weight.data = stacked.data[run]
        self.actions = copy.deepcopy(first.actions)
        if isinstance(self.actions, BoxActions):
            del self.actions.log_std  # `params` puts every run's in its place
        self.normalizer = copy.deepcopy(first.normalizer)
        self.gather_normalizers()

    def gather_normalizers(self) -> None:
        """Call this whenever a run's own normaliser has learnt something."""
        if isinstance(self.normalizer, Normalizer):
            for name in ("mean", "var"):
                each = [getattr(policy.normalizer, name) for policy in self.policies]
                setattr(self.normalizer, name, torch.stack(each)[:, None])

    def release(self) -> None:
        """Give each policy weights of its own again."""
        for policy in self.policies:
            for weight in policy.parameters():
                weight.data = weight.data.clone()

    def scaled(self, obs: Tensor) -> Tensor:
        """Observations `[S, M, D]` -> the networks' inputs."""
        return obs if self.normalizer is None else self.normalizer(obs)

    def params(self, x: Tensor) -> Tensor:
        """Inputs `[S, M, D]` -> `[S, M, P]`."""
        pieces = self._pieces("actor")
        if isinstance(self.actions, BoxActions):
            log_std: Any = pieces.pop()  # as the bias of a layer that ignores its input
            log_std = _mlp(x[..., :1], [torch.zeros(*log_std.shape, 1), log_std])
            self.actions.log_std = log_std
        return self.actions(_mlp(x, pieces))

    def values(self, x: Tensor) -> Tensor:
        """Inputs `[S, M, D]` -> `[S, M]`."""
        return _mlp(x, self._pieces("critic")).squeeze(-1)

    def sample(
        self, obs: Tensor, generators: Sequence[Generators], playing: Any
    ) -> tuple[Tensor, Tensor]:
        """`[S, N, D]` -> params and actions. Only a run that is `playing` draws random numbers."""
        params, actions = self.params(self.scaled(obs)), self.actions

        def noise(like: Tensor, fill: Callable[..., Tensor]) -> Tensor:
            drawn = torch.ones(like.shape)
            for rows, rngs, plays in zip(drawn, generators, playing):
                if plays:
                    fill(rows, generator=rngs.torch)
            return drawn

        if isinstance(actions, BoxActions):
            mean, log_std = params.chunk(2, dim=-1)
            return params, mean + log_std.exp() * noise(mean, Tensor.normal_)
        # Each choice waits a random time, at a rate equal to its probability, and the first one
        # wins. That is how `torch.multinomial` draws, but it takes one generator for all rows.
        logits = actions.logits(params) if isinstance(actions, MultiActions) else params
        return params, (logits.softmax(-1) / noise(logits, Tensor.exponential_)).argmax(-1)

    def _pieces(self, part: str) -> list[Tensor]:
        shapes = self.shapes[part]
        pieces = self.weights[part].split([shape.numel() for shape in shapes], dim=1)
        return [piece.view(-1, *shape) for piece, shape in zip(pieces, shapes)]


def _mlp(x: Tensor, pieces: Sequence[Tensor]) -> Tensor:
    """What `mlp` computes, from its weights and biases in turn. `[S, M, in]` -> `[S, M, out]`.

    A run's rounding must not depend on its place in the stack, or its result would change with the
    number of cores. Libraries round otherwise for a lone matrix, and for numbers that do not fill
    whole vector registers. So a lone run gets a twin, the samples are padded, and the gradient
    always comes back in one layout.
    """
    if len(x) == 1:
        return _mlp(torch.cat([x, x]), [torch.cat([piece, piece]) for piece in pieces])[:1]
    samples = x.shape[1]
    if samples % REGISTER:
        return _mlp(pad(x, (0, 0, 0, -samples % REGISTER)), pieces)[:, :samples]
    h = x.mT  # with the samples last, operations over a few logits run along memory
    for layer, (weight, bias) in enumerate(zip(pieces[::2], pieces[1::2])):
        if layer:
            h = h.tanh_() if h[0].numel() % (4 * REGISTER) else _Tanh.apply(h)
        h = torch.baddbmm(bias.unsqueeze(-1), weight, h)
    if h.requires_grad:
        h.register_hook(lambda grad: grad.clone(memory_format=torch.contiguous_format))
    return h.mT
