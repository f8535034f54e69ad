"""A public function or class of the algorithm names each of its arguments in its docstring."""

import dataclasses
import inspect
import re

import pytest

import ppo_lite as ppo


def documented():
    for name in ppo.__all__:
        thing = getattr(ppo, name)
        if inspect.isfunction(thing):
            yield thing
        elif inspect.isclass(thing):
            if not (dataclasses.is_dataclass(thing) or issubclass(thing, tuple)):
                yield thing  # the others describe their fields where they list them
            members = (getattr(thing, member) for member in vars(thing) if member[0] != "_")
            yield from filter(lambda m: inspect.isfunction(m) or inspect.ismethod(m), members)


@pytest.mark.parametrize("thing", list(documented()), ids=lambda thing: thing.__qualname__)
def test_a_docstring_gives_every_argument(thing):
    words = set(re.findall(r"\w+", thing.__doc__ or ""))
    assert words and not set(inspect.signature(thing).parameters) - words - {"self"}
