"""An LSTM that sums up the episode so far (lesson 11)."""

import torch
from torch import Tensor, nn

from ..sequences import sequence_starts


class Memory(nn.Module):
    """Adds H = `size` numbers to each observation of D = `inputs` numbers.

    Its state is the LSTM's h and c, `[..., 2, H]`.

    For a cell of your own, override `run`, and give the class to `train` as `memory=`. Its
    outputs must be the very h that the next step starts from.
    """

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, size)

    def run(self, inputs: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """`inputs` `[L, K, D]`, from `h` and `c` `[K, H]` -> every h `[L, K, H]`, and last c."""
        outputs, (_, c) = self.lstm(inputs, (h[None].contiguous(), c[None].contiguous()))
        return outputs, c[0]

    def step(self, x: Tensor, state: Tensor) -> Tensor:
        """Acting. Inputs `x` `[B, D]`, and the `state` before them -> the state after them."""
        outputs, c = self.run(x[None], *state.unbind(1))
        return torch.stack([outputs[0], c], dim=1)

    def unroll(self, x: Tensor, state: Tensor, position: Tensor) -> Tensor:
        """Training. Inputs `x` `[B, D]`, sequence after sequence -> the LSTM's outputs `[B, H]`.

        A sequence goes on while `position` `[B]` rises by 1. Only its first row reads its stored
        `state`. The others get theirs from the live weights, so the gradient flows back in time.
        """
        starts = sequence_starts(position)
        column = starts.cumsum(0) - 1
        t = position - position[starts][column]
        padded = x.new_zeros(int(t.max()) + 1, int(starts.sum()), x.shape[1])
        padded[t, column] = x  # padding comes after a sequence, so it cannot affect it
        outputs, _ = self.run(padded, *state[starts].unbind(1))
        return outputs[t, column]

    def forward(self, x: Tensor, state: Tensor, position: Tensor | None = None) -> Tensor:
        """`x` `[B, D]` and its `state` -> `[B, D + H]`. It unrolls if given a `position` `[B]`."""
        h = self.step(x, state)[:, 0] if position is None else self.unroll(x, state, position)
        return torch.cat([x, h], dim=1)
