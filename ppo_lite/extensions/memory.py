"""An LSTM that sums up the episode so far (lesson 11)."""

import torch
from torch import Tensor, nn

from .sequences import sequence_starts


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
        """K sequences `[L, K, D]`, from `[K, H]` twice -> every h `[L, K, H]`, and the last c."""
        outputs, (_, c) = self.lstm(inputs, (h[None].contiguous(), c[None].contiguous()))
        return outputs, c[0]

    def step(self, x: Tensor, state: Tensor) -> Tensor:
        """Acting. Inputs `[B, D]` and the states before them -> the states after them."""
        outputs, c = self.run(x[None], *state.unbind(1))
        return torch.stack([outputs[0], c], dim=1)

    def unroll(self, x: Tensor, state: Tensor, position: Tensor) -> Tensor:
        """Training. Inputs `[B, D]`, sequence after sequence -> the LSTM's outputs `[B, H]`.

        Only a sequence's first row reads its stored state. The others get theirs from the live
        weights, so that the gradient flows back through time.
        """
        starts = sequence_starts(position)
        column = starts.cumsum(0) - 1
        t = position - position[starts][column]
        padded = x.new_zeros(int(t.max()) + 1, int(starts.sum()), x.shape[1])
        padded[t, column] = x  # padding comes after a sequence, so it cannot affect it
        outputs, _ = self.run(padded, *state[starts].unbind(1))
        return outputs[t, column]

    def forward(self, x: Tensor, state: Tensor, position: Tensor | None = None) -> Tensor:
        """`[B, D]` -> `[B, D + H]`. Without `position` `[B]`, each row is a step on its own."""
        h = self.step(x, state)[:, 0] if position is None else self.unroll(x, state, position)
        return torch.cat([x, h], dim=1)
