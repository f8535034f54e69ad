"""Sequences: the stretches of a batch that an LSTM can unroll in one go (lesson 11)."""

import torch
from torch import Tensor


def positions(valid: Tensor, sequence_length: int | None) -> Tensor:
    """A number `[B]` for each `valid` step `[T, N]` of a rollout, by which to sort them.

    It rises by exactly 1 within a sequence, and by more than 1 wherever a sequence has to end.
    """
    (t, env), horizon = valid.nonzero().T, len(valid)
    # Counting by t leaves a gap at an episode's end by itself, because the autoreset step has been
    # dropped. The second term skips one more number after every `sequence_length` steps.
    within = t + t // (sequence_length or horizon)
    # `within` stays below 2 * horizon - 1. So if the environments start that far apart, one's last
    # step never runs on into the next one's first.
    return env * 2 * horizon + within


def sequence_starts(position: Tensor) -> Tensor:
    """`[B]` -> `[B]`: True at each row whose position does not follow that of the row before."""
    return position.diff(prepend=position[:1]) != 1


def shuffle_sequences(position: Tensor, parts: int) -> list[Tensor]:
    """Shuffle whole sequences into nearly equal `parts`. Returns a mask `[B]` for each part."""
    sequence = sequence_starts(position).cumsum(0) - 1  # of each row
    lengths = sequence.bincount()
    order, part = torch.randperm(len(lengths)), torch.empty_like(lengths)
    # Lay the shuffled sequences end to end, and cut that line into equal parts. Each sequence goes
    # to the part that its middle falls in.
    middles = lengths[order].cumsum(0) - lengths[order] / 2
    part[order] = (middles * parts / len(position)).long()
    return [part[sequence] == index for index in part.unique()]
