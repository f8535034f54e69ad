"""Batches for a policy with memory, whose rows have to stay in order (lesson 11)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from ..batch import Batch
    from ..config import Config
    from ..rollout import Rollout


def in_sequences(batch: Batch, rollout: Rollout, config: Config) -> Batch:
    """Give each row its memory and a position, and sort the rows by position.

    A sequence is a stretch of steps that an LSTM can unroll in one go. Positions are chosen so that
    they rise by exactly 1 within a sequence, and by more than 1 wherever a sequence has to end.
    """
    assert rollout.memory is not None
    t, env = rollout.valid.nonzero().T  # where each row of the batch came from
    horizon = len(rollout.valid)
    # Counting by t leaves a gap at an episode's end by itself, because the autoreset step has been
    # dropped. The second term skips one more number after every `sequence_length` steps.
    within = t + t // (config.sequence_length or horizon)
    # `within` stays below 2 * horizon - 1. So if the environments start that far apart, one's last
    # step never runs on into the next one's first.
    position = env * 2 * horizon + within
    batch = replace(batch, memory=rollout.memory[rollout.valid], position=position)
    return batch[position.argsort()]


def sequence_starts(position: Tensor) -> Tensor:
    """`[B]` -> `[B]`: True at each row whose position does not follow that of the row before."""
    return position.diff(prepend=position[:1]) != 1


def deal_sequences(batch: Batch, parts: int) -> Iterator[Batch]:
    """Shuffle whole sequences into nearly equal parts. One may exceed M by up to a sequence."""
    assert batch.position is not None
    sequence = sequence_starts(batch.position).cumsum(0) - 1  # of each row
    lengths = sequence.bincount()
    order, part = torch.randperm(len(lengths)), torch.empty_like(lengths)
    # Lay the shuffled sequences end to end, and cut that line into equal parts. Each sequence goes
    # to the part that its middle falls in.
    middles = lengths[order].cumsum(0) - lengths[order] / 2
    part[order] = (middles * parts / len(batch)).long()
    yield from (batch[part[sequence] == index] for index in part.unique())
