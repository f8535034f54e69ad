"""Copy code and data with cloudpickle, while some objects stay what they are."""

import functools
import io
import pickle
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import cloudpickle

from ..utils.seeding import GLOBAL_GENERATORS

SCRIPTS = ("__main__", "__mp_main__")


class Pickler(cloudpickle.Pickler):
    """It writes only a number for each object in `kept`, and lists the `classes` that it meets.

    The global generators are always kept, so `from random import random` still obeys `seeded`.
    """

    def __init__(self, file: io.BytesIO, kept: Sequence[object] = ()) -> None:
        super().__init__(file)
        self.numbers = {id(each): n for n, each in enumerate([*GLOBAL_GENERATORS.values(), *kept])}
        self.classes: list[type] = []

    def persistent_id(self, thing: object) -> int | None:
        return self.numbers.get(id(thing))

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type):
            self.classes.append(thing)
        elif hasattr(type(thing), "cache_info") and thing.__module__ in SCRIPTS:
            return _cached, (thing.__wrapped__, thing.cache_parameters())  # else only its name goes
        return super().reducer_override(thing)


class Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, kept: Sequence[object] = ()) -> None:
        super().__init__(io.BytesIO(data))
        self.kept = [*GLOBAL_GENERATORS.values(), *kept]

    def persistent_load(self, number: int) -> object:
        return self.kept[number]


def dumps(thing: object, kept: Sequence[object] = ()) -> bytes:
    Pickler(file := io.BytesIO(), kept).dump(thing)
    return file.getvalue()


def loads(data: bytes, kept: Sequence[object] = ()) -> Any:
    return Unpickler(data, kept).load()


def dumps_with_classes(thing: object) -> tuple[bytes, list[type]]:
    """Two pickles in a row, of `thing` and of the classes in it; and those classes themselves."""
    pickler = Pickler(file := io.BytesIO())
    pickler.dump(thing)
    classes = list(pickler.classes)
    pickler.dump(classes)
    return file.getvalue(), classes


def own_copy(thing: Any) -> Any:
    """Unlike `copy.deepcopy`, this also copies what a function keeps in closures and globals."""
    kept: list[object] = list(GLOBAL_GENERATORS.values())

    class Keeper(Pickler):  # classes and modules are shared, as in a deep copy
        def persistent_id(self, part: object) -> int | None:
            if isinstance(part, type | ModuleType):
                kept.append(part)
                return len(kept) - 1
            return super().persistent_id(part)

    Keeper(file := io.BytesIO()).dump(thing)
    return loads(file.getvalue(), kept[len(GLOBAL_GENERATORS) :])


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
