"""End training and drawing at once, except while an answer is being judged."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any, NoReturn

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import ppo_lite as ppo

from .....study.stack.training import train_stack
from .... import explore, playground, show, watch
from ....display.figures import render
from ....lessons.lesson17.pretrained import load_models


class Stopped(BaseException):
    """Not an Exception, so that the notebook's own `except Exception` lets it through."""


class AskedForInput(BaseException):
    """Not an Exception, so that a loop which asks again after any error still ends."""


def refuse_input(*_arguments: object, **_keywords: object) -> NoReturn:
    raise AskedForInput


def _stop(*_arguments: object, **_keywords: object) -> None:
    # This runs with the globals of the function that it replaces.
    from ppo_lite.course.classroom.grading.replay.stopping import Stopped

    raise Stopped


def _skip(*_arguments: object, **_keywords: object) -> None:
    pass


def _before_torch_steps(*_arguments: object) -> None:
    pass


Codes = dict[FunctionType, CodeType]


def in_place_of(functions: Iterable[Any], other: Callable[..., None]) -> Codes:
    """The code of `other`, fitted to each of `functions`."""
    return {f: other.__code__.replace(co_freevars=f.__code__.co_freevars) for f in functions}


@contextlib.contextmanager
def swapped(codes: Codes) -> Iterator[None]:
    """Give these functions other code for a while.

    Their code is swapped, not their names, which reaches every alias and every indirect call. A
    profiler hook would too, but it slows down the checks that train.
    """
    originals = {function: function.__code__ for function in codes}
    for function, code in codes.items():
        function.__code__ = code
    try:
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code


_TRAINING = (
    *(ppo.train, ppo.compare, ppo.compare_trainers, ppo.map_seeds, ppo.evaluate, train_stack),
    *(ppo.Envs.step, ppo.Optimizer.step, _before_torch_steps, load_models, render),
)
_SKIPPED = (show, explore, playground, watch, torch.set_default_device)  # checks run on the CPU
_STOPPED = in_place_of(_TRAINING, _stop) | in_place_of(_SKIPPED, _skip)
_RUNNING = {function: function.__code__ for function in _STOPPED}


@contextlib.contextmanager
def training_stopped() -> Iterator[None]:
    """A loop that the student wrote ends at its first optimiser step."""
    with register_optimizer_step_pre_hook(_before_torch_steps), swapped(_STOPPED):
        yield


def training_allowed() -> contextlib.AbstractContextManager[None]:
    return swapped(_RUNNING)
