"""Makes a block of code repeatable without disturbing the code around it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from .validation import require_integer

SEED_LIMIT = 2**30  # many simulators take a signed 32-bit seed, and some add to it
GLOBAL_GENERATORS: dict[str, Any] = {  # the objects behind random.random() and np.random.rand()
    "Python's generator": random.seed.__self__,  # type: ignore[attr-defined]
    "NumPy's generator": np.random.rand.__self__,  # type: ignore[attr-defined]
}


def derive_seeds(seed: int, count: int) -> list[int]:
    """`count` unrelated seeds from one. With `seed + i`, runs 0 and 1 would share all but one."""
    return [each % SEED_LIMIT for each in generator_seeds(seed, count)]


def generator_seeds(seed: int, count: int) -> list[int]:
    """Like `derive_seeds`, with all 32 bits, for generators that never leave the package."""
    require_integer("seed", seed, low=0)
    return np.random.SeedSequence(seed).generate_state(count).tolist()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Start torch's, NumPy's and Python's generators from `seed`, and restore them afterwards.

    The block also runs on one torch thread. Networks this small gain nothing from more, and the
    number of threads changes how sums are rounded, which would change the run.
    """
    torch_seed, numpy_seed, python_seed = generator_seeds(seed, 3)
    torch_state, threads = torch.get_rng_state(), torch.get_num_threads()
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        torch.default_generator.manual_seed(torch_seed)
        np.random.seed(numpy_seed)
        random.seed(python_seed)
        torch.set_num_threads(1)
        yield
    finally:
        torch.set_rng_state(torch_state)
        np.random.set_state(numpy_state)
        random.setstate(python_state)
        torch.set_num_threads(threads)
