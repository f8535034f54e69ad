"""Lesson 11's challenge: weights with which an LSTM holds the latest real sign among fakes."""

import torch
from torch import Tensor, nn

from ...checker.exercise import Answer, Failure, Judge, Unusable

CORRIDORS, LENGTH, LARGEST, NEEDED = 1000, 200, 4, 0.99


def _corridors() -> tuple[Tensor, Tensor]:
    """Inputs `[LENGTH, CORRIDORS, 2]`, and the step of each one's last real sign, `[CORRIDORS]`."""
    generator = torch.Generator().manual_seed(0)
    arrows, draws = torch.rand(2, LENGTH, CORRIDORS, generator=generator)
    real = draws < 0.02
    real[0], real[-5:] = True, False
    last = (real * torch.arange(LENGTH)[:, None]).amax(0)
    return torch.stack([torch.where(arrows < 0.5, -1.0, 1.0), real.float()], dim=-1), last


def _plain_copy(cell: object) -> nn.LSTMCell:
    """Only the weights count, so that a subclass cannot remember in some other way."""
    if not isinstance(cell, nn.LSTMCell):
        raise Unusable(f"Return a torch.nn.LSTMCell. This is of type {type(cell).__name__}.")
    if cell.input_size != 2 or cell.hidden_size > LARGEST:
        raise Unusable(f"The cell needs 2 inputs, and an H of at most {LARGEST}. Got {cell}.")
    if not all(weight.isfinite().all() for weight in cell.parameters()):
        raise Unusable("Some of the cell's weights are NaN or infinite.")
    plain = nn.LSTMCell(2, cell.hidden_size, cell.bias)
    plain.load_state_dict(cell.state_dict(), strict=False)
    return plain.requires_grad_(False)


def judge(answer: Answer) -> Failure | str:
    cell, state = _plain_copy(answer()), None
    inputs, last = _corridors()
    for x in inputs:
        h, _ = state = cell(x, state)
    right = (h[:, 0] * inputs[last, torch.arange(CORRIDORS), 0] > 0).float()
    summary = f"It is right in {right.mean():.1%} of the corridors, and {NEEDED:.0%} is needed."
    if right.mean() >= NEEDED:
        return summary
    ago = LENGTH - 1 - last
    lines = [
        f"Last real sign {a} to {b} steps ago: {right[(a <= ago) & (ago <= b)].mean():.0%} right"
        for a, b in ((5, 14), (15, 59), (60, LENGTH - 1))
    ]
    return Failure("loses_the_sign", summary, "\n".join(lines))


JUDGES: dict[str, Judge] = {"wire_a_memory": judge}
