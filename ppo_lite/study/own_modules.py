"""A worker imports the user's own modules from their files. Is that what is loaded here?"""

import inspect
import random
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import joblib
import numpy as np
import torch

from .pickling import SCRIPTS

Checksums = dict[tuple[str, bool], str]
"""By the name of a module's or a class's member, and whether it is a function from that file."""
NEVER_OWN = {*SCRIPTS, "ppo_lite", "gymnasium", "numpy", "torch"}
GENERATORS = random.Random, np.random.Generator, np.random.RandomState, torch.Generator


def own_modules() -> dict[str, ModuleType]:
    """All that are loaded and not installed. A package with compiled parts counts as installed."""
    own, compiled = {}, set()
    for name, module in list(sys.modules.items()):
        top, spec = name.partition(".")[0], type(module) is ModuleType and module.__spec__
        if not spec or top in NEVER_OWN:
            continue
        if isinstance(spec.loader, ExtensionFileLoader):
            compiled.add(top)
        elif spec.origin is None or type(spec.loader) is SourceFileLoader:
            places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
            if places and not _is_installed(places[0]):
                own[name] = module
    return {name: module for name, module in own.items() if name.partition(".")[0] not in compiled}


@cache
def _is_installed(place: str) -> bool:
    in_packages = {"site-packages", "dist-packages"}.intersection(Path(place).parts)
    return bool(in_packages) or Path(place).is_relative_to(sysconfig.get_path("stdlib"))


def checksums(module: ModuleType) -> Checksums:
    """Of its functions and variables, and of those of its classes, as far as they can be hashed."""
    found: Checksums = {}
    for name, value in _members(module, module.__name__):
        with suppress(Exception):  # whatever cannot be pickled has its own way to say so
            inner: Any = (
                value.fget if isinstance(value, property) else getattr(value, "__func__", value)
            )
            if isinstance(inner := inspect.unwrap(inner), FunctionType):
                from_file = inner.__code__.co_filename == module.__file__
                found[name, from_file] = joblib.hash([_meaning(inner.__code__), inner.__defaults__])
            elif not (_is_generator(value) or name.endswith("__")):
                found[name, False] = joblib.hash(_plain(value))
    return found


def _members(holder: Any, path: str) -> Iterator[tuple[str, Any]]:
    for name, value in list(vars(holder).items()):
        if (
            isinstance(value, type)
            and f"{value.__module__}.{value.__qualname__}" == f"{path}.{name}"
        ):
            yield from _members(value, f"{path}.{name}")
        else:
            yield f"{path}.{name}", value


def _is_generator(value: Any) -> bool:
    """A generator of random numbers, or one of its methods. Its state is meant to differ."""
    return isinstance(getattr(value, "__self__", value), GENERATORS)


def _plain(value: Any) -> Any:
    """A space's generator and a tensor's address differ between processes, and do not matter."""
    if isinstance(value, gym.Space):
        return repr(value)
    if type(value) in (list, tuple, dict):
        return [_plain(each) for each in (value.items() if type(value) is dict else value)]
    return value.detach().numpy() if isinstance(value, torch.Tensor) else value


def _meaning(code: CodeType) -> list:
    """What it does, wherever in the file it stands."""
    constants = [_meaning(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return [
        code.co_code,
        code.co_names,
        [set(c) if isinstance(c, frozenset) else c for c in constants],
    ]
