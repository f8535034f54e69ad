"""A module's checksums change with all that a run could read, and with nothing else."""

import pickle
import subprocess
import sys
from types import ModuleType

import pytest

from ppo_lite.study.own_modules import checksums

MODULE = """
import dataclasses, enum, functools, logging, threading, types
import gymnasium as gym, numpy as np, torch
from random import random
SETTINGS = {"bonus": 1, "shape": lambda r: r}
HELD = types.SimpleNamespace(lock=threading.Lock(), level=2)
NAMES, SPACES = frozenset("abcdef"), [gym.spaces.Discrete(3)]
RNG, LOG, TABLE = np.random.default_rng(), logging.getLogger("mine"), torch.ones(4)
NET = torch.nn.Linear(1, 1, bias=False)
NET.weight.data.fill_(5)
def make(k): return lambda: k
def pay(*, tip=6): return tip
made, tipped = make(7), functools.partial(lambda x: x, 8)
class Move(enum.Enum):
    UP = 13
@dataclasses.dataclass
class World:
    size: int = 9
    @functools.cached_property
    def area(self): return 10
    @staticmethod
    @functools.cache
    def fixed(): return 11
    @property
    def edge(self): return 12
"""
LOAD = (
    "m = ModuleType('mine'); exec(compile(text, 'mine.py', 'exec'), vars(m)); sums = checksums(m)"
)


def sums(text):
    names = {"ModuleType": ModuleType, "checksums": checksums, "text": text}
    exec(LOAD, names)
    return names["sums"]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", ModuleType("mine"))  # dataclasses look it up


@pytest.mark.parametrize(
    "old",
    [": 1,", "=2", "(3)", "(4)", "(5)", "=6", "(7)", " 8)", "= 9", " 10", " 11", " 12", " 13"],
)
def test_every_number_counts(old):
    new = "".join("99" if letter.isdigit() else letter for letter in old)
    assert MODULE.count(old) == 1 and sums(MODULE.replace(old, new)) != sums(MODULE)


def test_choosing_another_function_is_no_edit():
    plain, changed = sums(MODULE), sums(MODULE + "pay = make")
    assert [key for key in changed if changed[key] != plain.get(key)] == [("mine.pay", False)]


def test_another_process_gets_the_same():
    code = "import pickle, sys; from types import ModuleType; text = sys.argv[1]\n"
    code += "from ppo_lite.study.own_modules import checksums; sys.modules['mine'] = sys\n"
    code += f"{LOAD}; sys.stdout.buffer.write(pickle.dumps(sums))"
    assert pickle.loads(subprocess.check_output([sys.executable, "-c", code, MODULE])) == sums(
        MODULE
    )
