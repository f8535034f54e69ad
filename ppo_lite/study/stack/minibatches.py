"""A minibatch of every run at once, and the two ways in which an objective can be shown it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...batch import Batch, Minibatch
from .networks import StackedPolicy


class StackedBatch:
    """The batches of S runs end to end, from which minibatches are picked."""

    def __init__(self, policy: StackedPolicy, batches: Sequence[Batch]) -> None:
        self.policy, self.starts = policy, np.cumsum([0, *map(len, batches)])
        names = [name for name, field in vars(batches[0]).items() if field is not None]
        self.fields = {name: torch.cat([getattr(b, name) for b in batches]) for name in names}
        inputs = [
            batch.obs if own.normalizer is None else own.normalizer(batch.obs)
            for batch, own in zip(batches, policy.policies)
        ]
        self.fields["inputs"] = torch.cat(inputs)

    def pick(self, chosen: Sequence[np.ndarray], width: int) -> "PaddedMinibatch":
        """Each run's `chosen` rows, padded to `width` with repeats of the first."""
        index = np.empty((len(chosen), width), np.int64)
        for row, own, start in zip(index, chosen, self.starts):
            row[: len(own)] = start + own
            row[len(own) :] = row[0] if len(own) else 0
        return PaddedMinibatch(self, torch.from_numpy(index), [len(own) for own in chosen])


class PaddedMinibatch:
    """A padded minibatch for each run. Each field is `[S * M, ...]`, and made when first needed."""

    def __init__(self, rows: StackedBatch, index: Tensor, sizes: list[int]) -> None:
        self.rows, self.index, self.sizes = rows, index.flatten(), sizes
        self.shape, self.distributions = index.shape, rows.policy.actions
        self._split: dict[str, Sequence[Tensor]] = {}
        inputs = self.inputs.unflatten(0, self.shape)
        self.stacked_params = rows.policy.params(inputs)  # [S, M, P]
        self.stacked_values = rows.policy.values(inputs)  # [S, M]

    def __getattr__(self, name: str) -> Any:
        if name not in self.rows.fields:
            raise AttributeError(name)
        vars(self)[name] = self.rows.fields[name].index_select(0, self.index)
        return vars(self)[name]

    @cached_property
    def params(self) -> Tensor:
        return self.stacked_params.flatten(0, 1)

    @cached_property
    def values(self) -> Tensor:
        return self.stacked_values.flatten()

    @cached_property
    def log_prob(self) -> Tensor:
        return self.distributions.log_prob(self.stacked_params, self.stacked("actions")).flatten()

    @cached_property
    def kl(self) -> Tensor:
        return self.distributions.kl(self.old_params, self.params)

    @cached_property
    def shares(self) -> Tensor:
        """`[S, M]`: each row's weight in the mean over its own run. 0 in the padding."""
        sizes = torch.tensor(self.sizes)[:, None]
        return (torch.arange(self.shape[1]) < sizes) / sizes.clamp(min=1)

    def stacked(self, name: str) -> Tensor:
        """A field as `[S, M, ...]`."""
        return getattr(self, name).unflatten(0, self.shape)

    def of_run(self, name: str, run: int) -> Tensor:
        """One run's rows of a field. A copy, which an objective may change in place."""
        if name not in self._split:
            lengths = [n for size in self.sizes for n in (size, self.shape[1] - size)]
            self._split[name] = getattr(self, name).split(lengths)[::2]
        return self._split[name][run].clone()


class OneRun(Minibatch):
    """One run's rows without the padding: the very minibatch that `update` would show."""

    FIELDS = (*Batch.__match_args__[:7], "params", "log_prob", "values")

    def __init__(
        self, picked: PaddedMinibatch, run: int, progress: float, clip_scale: float
    ) -> None:
        self._picked, self._run, self._actions = picked, run, picked.distributions
        self.progress, self.clip_scale = progress, clip_scale

    def __getattr__(self, name: str) -> Tensor:
        if name not in self.FIELDS:
            raise AttributeError(f"'Minibatch' object has no attribute {name!r}")
        vars(self)[name] = self._picked.of_run(name, self._run)
        return vars(self)[name]

    @property
    def kl(self) -> Tensor:
        touched = vars(self).keys() & {"params", "old_params"}  # and so perhaps changed
        return super().kl if touched else self._picked.of_run("kl", self._run)


class AllRuns(Minibatch):
    """Every run's rows as one minibatch `[S, M]`, for a formula that is a mean of a term per row.

    The mean would give every row the same weight, padding too. But a row's term depends only on
    that row's outputs, so the gradient can be given the right weights on its way back from those.
    """

    def __init__(self, picked: PaddedMinibatch, clip_scale: Any, kl_scale: Tensor | None) -> None:
        self._picked, self._actions = picked, picked.distributions
        self.clip_scale, self._kl_scale = clip_scale, kl_scale  # [S, 1] where runs differ
        self.params = _reweighted(picked.stacked_params, picked.shares[..., None])
        self.values = _reweighted(picked.stacked_values, picked.shares)

    def __getattr__(self, name: str) -> Tensor:
        if name == "log_prob":
            return self._actions.log_prob(self.params, self.actions)
        return self._picked.stacked(name)

    @property
    def kl(self) -> Tensor:
        return super().kl if self._kl_scale is None else self._kl_scale * super().kl


def _reweighted(outputs: Tensor, weights: Tensor) -> Tensor:
    alias = outputs.view_as(outputs)
    alias.register_hook(lambda grad: grad * weights)
    return alias


def shuffled_parts(size: int, parts: int, epochs: int, generator: Any) -> Iterator[np.ndarray]:
    """The rows that `minibatches` would deal out."""
    for _ in range(epochs):
        order = torch.randperm(size, generator=generator)
        yield from (part.numpy() for part in order.tensor_split(parts))
