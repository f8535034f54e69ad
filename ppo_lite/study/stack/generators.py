"""Each run of a stack has random numbers of its own."""

import random
from types import TracebackType
from typing import Any

import numpy as np
import torch

from ...utils.seeding import generator_seeds

_np_random: Any = np.random  # its type stubs lack the calls that swap the global generator


class Generators:
    """A run's random numbers. Inside a `with` block they stand in for the global generators.

    So code of the user's that draws from those cannot disturb another run. An error that leaves the
    block is marked with the run's seed.
    """

    def __init__(self, seed: int, run_seed: int | None = None) -> None:
        self.seed, self.run_seed = seed, seed if run_seed is None else run_seed
        torch_seed, numpy_seed, python_seed = generator_seeds(seed, 3)
        self.torch = torch.Generator().manual_seed(torch_seed)
        self._numpy: Any = np.random.MT19937(numpy_seed)
        self._python = random.Random(python_seed).getstate()

    def __enter__(self) -> None:
        self._swap()

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._swap()
        if error is not None:
            vars(error)["run_seed"] = self.run_seed

    def _swap(self) -> None:
        states = torch.get_rng_state(), _np_random.get_bit_generator(), random.getstate()
        torch.set_rng_state(self.torch.get_state())
        _np_random.set_bit_generator(self._numpy)
        random.setstate(self._python)
        self.torch.set_state(states[0])
        self._numpy, self._python = states[1:]
