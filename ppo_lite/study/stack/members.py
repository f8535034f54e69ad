"""Keep the runs of a stack apart: each has its own random numbers and its own copy of any code."""

import io
import pickle
import random
from types import ModuleType, TracebackType
from typing import Any

import cloudpickle
import numpy as np
import torch

from ...plumbing.pickling import GLOBAL_GENERATORS
from ...utils.seeding import generator_seeds

_np_random: Any = np.random  # its type stubs lack the calls that swap the global generator


class Member:
    """A run's random numbers. Inside `with member:` they stand in for the global generators.

    So code of the user's that draws from those cannot disturb another run. An error that leaves the
    block is marked with the run's seed.
    """

    def __init__(self, seed: int, run_seed: int | None = None) -> None:
        self.seed, self.run_seed = seed, seed if run_seed is None else run_seed
        torch_seed, numpy_seed, python_seed = generator_seeds(seed, 3)
        self.generator = torch.Generator().manual_seed(torch_seed)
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
        torch.set_rng_state(self.generator.get_state())
        _np_random.set_bit_generator(self._numpy)
        random.setstate(self._python)
        self.generator.set_state(states[0])
        self._numpy, self._python = states[1:]


def own_copy(thing: Any) -> Any:
    """Unlike `copy.deepcopy`, this also copies what a function keeps in closures and globals.

    Classes, modules and the global generators are passed by reference.
    """
    shared: list[object] = []
    generators = set(map(id, GLOBAL_GENERATORS))

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if not isinstance(part, type | ModuleType) and id(part) not in generators:
                return None
            shared.append(part)
            return len(shared) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return shared[number]

    file = io.BytesIO()
    Pickler(file).dump(thing)
    return Unpickler(io.BytesIO(file.getvalue())).load()
