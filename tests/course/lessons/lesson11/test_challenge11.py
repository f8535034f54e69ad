"""Lesson 11's challenge: cells that hold the latest real sign pass, and no others."""

import pytest
import torch
from torch import nn

from ppo_lite.course import challenge

NAME = "wire_a_memory"


def cell_with(on_inputs, biases, on_h=0.0):
    cell = nn.LSTMCell(2, len(biases) // 4).requires_grad_(False)
    cell.weight_ih[:], cell.bias_ih[:] = torch.tensor(on_inputs), torch.tensor(biases)
    cell.weight_hh[:], cell.bias_hh[:] = torch.tensor(on_h), 0
    return cell


def gates():
    return cell_with([[0, 30], [0, -30], [3, 0], [0, 0]], [-15, 15, 0, 0])


def feedback():
    """No gate moves. Two entries spot the real signs, and flip a third that feeds itself."""
    on_inputs = [[0, 0]] * 6 + [[0, 0], [10, 10], [-10, 10]] + [[0, 0]] * 3
    on_h = [[0, 0, 0]] * 6 + [[5, 10, -10]] + [[0, 0, 0]] * 5
    return cell_with(on_inputs, [20] * 3 + [-20] * 3 + [0, -15, -15] + [20] * 3, on_h)


class Impostor(nn.LSTMCell):
    def forward(self, x, state=None):
        h = torch.where(x[:, 1:] > 0, x[:, :1], state[0] if state else 0)
        return h, h


@pytest.mark.parametrize("answer", [gates, feedback])
def test_good_answers_pass(answer):
    verdict = challenge(NAME, answer)
    assert verdict, verdict


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [
        (lambda: None, "wrong_form"),
        (lambda: nn.LSTMCell(3, 1), "wrong_form"),
        (lambda: nn.LSTMCell(2, 5), "wrong_form"),
        (lambda: cell_with(torch.nan, [0] * 4), "wrong_form"),
        (lambda: nn.LSTMCell(2, 4), "loses_the_sign"),
        (lambda: Impostor(2, 1), "loses_the_sign"),
        (lambda: cell_with(0, [0] * 4), "loses_the_sign"),
        (lambda: cell_with(0, [9] * 4), "loses_the_sign"),
        # The widget's fixed gates, and then an input gate alone, which never forgets an old sign.
        (lambda: cell_with([[0, 0], [0, 0], [3, 0], [0, 0]], [-6, 6, 0, 0]), "loses_the_sign"),
        (lambda: cell_with([[0, 30], [0, 0], [3, 0], [0, 0]], [-15, 15, 0, 0]), "loses_the_sign"),
    ],
)
def test_the_ways_out_fail(answer, mistake):
    assert challenge(NAME, answer).mistake == mistake
